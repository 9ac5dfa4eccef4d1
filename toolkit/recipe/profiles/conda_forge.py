"""oneDNN's recipe in the conda-forge profile.

As in conda-forge's own recipe, each CI job builds `onednn`, which contains all files, and a
selector package.
"""

from collections.abc import Sequence
from functools import partial

from toolkit.model.blas import NOBLAS
from toolkit.model.build_spec import SPEC_FILE, BuildPlan
from toolkit.model.build_string import BuildString, format_build_pattern
from toolkit.model.platforms import LINUX_PLATFORMS, MIN_GLIBC
from toolkit.model.profiles import CONDA_FORGE_PROFILE, get_default_runtime
from toolkit.model.variant import ONEDNN_PACKAGE, Variant
from toolkit.recipe import patches
from toolkit.recipe.conditions import (
    RUNTIME_KEY,
    format_platform_selector,
    format_skip_selector,
    merge_variant_items,
)
from toolkit.recipe.metadata import format_json
from toolkit.recipe.profiles import common
from toolkit.recipe.schema import (
    BUILD_EXPRESSION,
    HASH_EXPRESSION,
    Conditional,
    Output,
    Recipe,
    RecipeFiles,
    format_expression,
)
from toolkit.recipe.scripts import read_scripts, render_template
from toolkit.recipe.variant_config import (
    COMPILERS,
    PYTHON_REQUIREMENT,
    VariantConfig,
    create_matrix,
    create_pins,
)

GLIBC_KEY = "c_stdlib_version"
_SELECTOR_KEY = "onednn_selector"
_CMAKE_CPU_RUNTIME = format_expression(f"{common.CPU_RUNTIME_KEY} | upper")
# The upper bound is computed from the version, because a version bot changes nothing else.
_VERSION_RANGE = ">=${{ version }},<${{ version[0] | int + 1 }}.0a0"
_RUN_EXPORT = f"{ONEDNN_PACKAGE} {_VERSION_RANGE} {format_build_pattern(common.RUNTIME_EXPRESSION)}"
# The paths, or their prefixes, that this profile shares with the full one.
_HEADER_SCRIPTS = ("cmake/include-roots.cmake", "cmake/config.cmake.in", "cmake/pkg-config.pc.in")
_FAST_BUILD_SCRIPTS = ("cmake/fast-build.cmake", "fast_build/")
_DESCRIPTION = """\
oneDNN is a library of kernels for deep learning. Each build uses one threading runtime, which
starts its build string. `onednn` defaults to OpenMP; a selector package chooses another runtime.
"""


def render_scripts(plan: BuildPlan) -> RecipeFiles:
    """Return the recipe's scripts. An option that `plan` does not use adds no file and no line."""
    options = plan.options
    hook_features = {
        # These releases rely on <string> to include <cstdint>.
        "needs_cstdint": (3, 0) <= _get_minor_version(plan) <= (3, 1),
        "has_cmake_args": bool(options.cmake_args),
        "fast_build": options.fast_build,
    }
    variables = hook_features | {
        "has_hook": any(hook_features.values()),
        "applies_patches": patches.requires_git(options.patches),
    }
    templates = ["build.sh", "build.bat", *(["cmake/hook.cmake"] if variables["has_hook"] else [])]
    scripts = read_scripts(CONDA_FORGE_PROFILE) | {
        name: render_template(f"{CONDA_FORGE_PROFILE}/{name}", **variables) for name in templates
    }
    if options.cmake_args or options.fast_build:
        scripts[SPEC_FILE] = format_json({"cmake_args": options.cmake_args})
    shared_paths = (
        *_HEADER_SCRIPTS,
        *(["cmake/options.cmake"] if options.cmake_args else []),
        *(_FAST_BUILD_SCRIPTS if options.fast_build else []),
    )
    full_scripts = read_scripts(ONEDNN_PACKAGE).items()
    return scripts | {name: text for name, text in full_scripts if name.startswith(shared_paths)}


def create_recipe(plan: BuildPlan) -> Recipe:
    variants = plan.variants
    matrix = create_matrix({variant: _get_matrix_values(variant) for variant in variants})
    context, env = {}, {"RUNTIME": common.RUNTIME_EXPRESSION, "CPU_RUNTIME": _CMAKE_CPU_RUNTIME}
    build_requirements = merge_variant_items(variants, _list_build_requirements)
    if plan.options.fast_build:
        context["fast_build"], env["ONEDNN_FAST_BUILD"] = "ON", "${{ fast_build }}"
        build_requirements.append(PYTHON_REQUIREMENT)
    if _get_minor_version(plan) < (3, 7):  # these releases require CMake 2.8.12
        env["CMAKE_POLICY_VERSION_MINIMUM"] = "3.5"
    variant_name = f"{common.RUNTIME_EXPRESSION}_{NOBLAS.name}"
    return Recipe(
        name=ONEDNN_PACKAGE,
        version=plan.release.version,
        build_number=plan.build_number,
        context=context,
        source=common.create_source_section(plan),
        skip=format_skip_selector(variants),
        build_string=str(BuildString.from_parts(variant_name, HASH_EXPRESSION, BUILD_EXPRESSION)),
        rank=common.RANK_KEY,
        env=env,
        build=[*build_requirements, *patches.list_build_requirements(plan.options.patches)],
        host=merge_variant_items(variants, _list_host_requirements),
        outputs=_create_outputs(variants),
        about=common.create_about_section(_DESCRIPTION),
        extra={"feedstock-name": ONEDNN_PACKAGE, **common.create_maintainers_section(plan)},
        variant_config=matrix | _create_profile_pins(plan),
        zip_keys=list(matrix),
    )


def _get_minor_version(plan: BuildPlan) -> tuple[int, ...]:
    return tuple(map(int, plan.release.version.split(".")[:2]))


def _get_matrix_values(variant: Variant) -> dict[str, str]:
    is_default = variant.runtime is get_default_runtime(variant.platform, CONDA_FORGE_PROFILE)
    return {
        RUNTIME_KEY: variant.runtime.name,
        common.CPU_RUNTIME_KEY: variant.runtime.threading,
        _SELECTOR_KEY: variant.selector_package.removeprefix(f"{ONEDNN_PACKAGE}-"),
        common.RANK_KEY: "0" if is_default else "1",
    }


def _create_profile_pins(plan: BuildPlan) -> VariantConfig:
    """Return the standalone pins, with a glibc baseline for each Linux platform."""
    host_requirements = {spec for variant in plan.variants for spec in variant.pins.host}
    pins = {} if plan.is_feedstock else create_pins(plan, plan.variants, host_requirements)
    non_linux_versions = [
        item
        for item in pins.get(GLIBC_KEY, ())
        if plan.glibc not in (item.items if isinstance(item, Conditional) else [item])
    ]
    pins[GLIBC_KEY] = [*_list_glibc_baselines(plan), *non_linux_versions]
    return pins


def _list_glibc_baselines(plan: BuildPlan) -> list[Conditional]:
    """In a feedstock, the default baseline is left to conda-forge's global pinning."""
    platforms_by_glibc: dict[str, list[str]] = {}
    for platform in dict.fromkeys(variant.platform for variant in plan.variants):
        if platform in LINUX_PLATFORMS:
            platforms_by_glibc.setdefault(plan.get_glibc_baseline(platform), []).append(platform)
    if plan.is_feedstock:
        platforms_by_glibc.pop(MIN_GLIBC, None)
    return [
        Conditional(str(format_platform_selector(platforms)), [glibc])
        for glibc, platforms in platforms_by_glibc.items()
    ]


def _list_build_requirements(variant: Variant) -> list[str]:
    requirements = [*COMPILERS, "cmake", "ninja"]
    if variant.runtime.compiler:
        requirements.append(format_expression(f"compiler('{variant.runtime.compiler}')"))
    return [*requirements, *common.list_openmp_header_packages(variant)]


def _list_host_requirements(variant: Variant) -> list[str]:
    """The mutex is included, so that upstream's tests use the runtime that users get."""
    mutex_specs = [spec for spec in variant.pins.depends if spec == variant.runtime.mutex_spec]
    return [*variant.pins.host, *mutex_specs]


def _create_outputs(variants: Sequence[Variant]) -> list[Output]:
    merge_items = partial(merge_variant_items, variants)
    library = Output(
        ONEDNN_PACKAGE,
        common.SUMMARY,
        include=["**"],
        inherits_run_exports=True,
        run=merge_items(lambda variant: variant.pins.depends),
        run_exports=[_RUN_EXPORT],
        test_requires=[
            *merge_items(lambda variant: [*COMPILERS, *variant.runtime.development_requirements]),
            *common.TEST_TOOLS,
        ],
        test_commands=[
            *merge_items(lambda variant: [_format_configure_command(variant)]),
            "cmake --build consumers",
            "ctest --test-dir consumers --output-on-failure",
        ],
    )
    selector = Output(
        f"{ONEDNN_PACKAGE}-{format_expression(_SELECTOR_KEY)}",
        f"Selects oneDNN on the {common.CPU_RUNTIME_EXPRESSION} runtime",
        run=[common.format_exact_pin(ONEDNN_PACKAGE)],
        run_exports=[_RUN_EXPORT],
        test_commands=merge_items(
            lambda variant: [common.format_exists_test(variant, "include/dnnl.h")]
        ),
    )
    return [library, selector]


def _format_configure_command(variant: Variant) -> str:
    source_directory = common.format_installed_path(variant, common.INSTALLED_TESTS_DIRECTORY)
    flags = f"-DRUNTIME={common.RUNTIME_EXPRESSION} -DCPU_RUNTIME={_CMAKE_CPU_RUNTIME}"
    return f"cmake -S {source_directory} -B consumers -G Ninja {flags}"
