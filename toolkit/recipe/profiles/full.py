"""oneDNN's recipe in the full profile: every variant, from source or prebuilt."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from toolkit.model.build_spec import BUILD_METADATA_DIRECTORY, MAX_BUILD_NUMBER, BuildPlan
from toolkit.model.build_string import BuildString, format_build_pattern
from toolkit.model.platforms import LINUX_64, LINUX_PLATFORMS, PLATFORMS
from toolkit.model.release_series import ReleaseSeries
from toolkit.model.variant import (
    LIBRARY_PACKAGE,
    ONEDNN_PACKAGE,
    QUICK_BUILD_KEY,
    RECIPE_REVISION,
    Variant,
    list_variants,
)
from toolkit.recipe import patches
from toolkit.recipe.conditions import (
    BLAS_KEY,
    RUNTIME_KEY,
    format_skip_selector,
    merge_variant_items,
)
from toolkit.recipe.metadata import CXX_COMPAT_LIBRARY
from toolkit.recipe.profiles import common
from toolkit.recipe.schema import (
    BUILD_EXPRESSION,
    HASH_EXPRESSION,
    CrossTest,
    Output,
    Recipe,
    Verbatim,
    format_expression,
)
from toolkit.recipe.variant_config import (
    C_COMPILER,
    COMPILERS,
    PYTHON_REQUIREMENT,
    STDLIB,
    create_matrix,
    create_pins,
)

EMULATOR_VARIABLE = "CROSSCOMPILING_EMULATOR"  # conda-forge's name
PREBUILT_ARCHIVE_NAME = "onednn.package"  # with this suffix, neither builder extracts it
SPEC_KEY = "onednn_spec"
_VARIANT_NAME = f"{common.RUNTIME_EXPRESSION}_{format_expression(BLAS_KEY)}"
_SELECTOR_PACKAGE = f"{ONEDNN_PACKAGE}-cpu-{common.CPU_RUNTIME_EXPRESSION}"
_TEST_REQUIREMENTS = (*COMPILERS, *common.TEST_TOOLS, PYTHON_REQUIREMENT)
_CCACHE_VARIABLES = (
    "CMAKE_C_COMPILER_LAUNCHER",
    "CMAKE_CXX_COMPILER_LAUNCHER",
    "CCACHE_CONFIGPATH",
)
_PREBUILT_KEYS = ("prebuilt_file", "prebuilt_sha256", "openmp_soname")
_QUICK_RANK_OFFSET = 8  # ranks a quick build below every release build
# Solvers compare track_features, then the version, then the build number. So track_features encodes
# only the variant's rank: a penalty there for --prebuilt would outweigh a newer version.
# rattler's solver tests only whether a build has track_features, not how many. So the index's build
# number orders by variant too, then source before prebuilt, and then by the user's build number.
_PRIORITY = f"(20 - {common.RANK_KEY} | default(0) | int) % 20"
_SOURCE_BUILD_NUMBER = format_expression(f"build + ({_PRIORITY} * 2 + 1) * {MAX_BUILD_NUMBER + 1}")
_PREBUILT_BUILD_NUMBER = format_expression(f"build + ({_PRIORITY} * 2) * {MAX_BUILD_NUMBER + 1}")
_QUICK_BUILD_NUMBER = format_expression(f"(build if build < 100 else 99) + {_PRIORITY} * 100")
_DESCRIPTION = """\
oneDNN is a library of CPU kernels for deep learning. Each build uses one threading runtime
and at most one BLAS, both named in its build string, and conflicts with other OpenMP runtimes.
"""
_PREBUILT_DESCRIPTION = """\
The library is the one in conda-forge's onednn package, relinked to that runtime. Unlike a build
from source, it has no ukernel API and needs the shared C++ runtime.
"""


def create_recipe(plan: BuildPlan) -> Recipe:
    recipe = _create_source_recipe(plan)
    return _convert_to_prebuilt(recipe, plan) if plan.prebuilt_packages else recipe


def _create_source_recipe(plan: BuildPlan) -> Recipe:
    variants = plan.variants
    merge_items = partial(merge_variant_items, variants)
    matrix = create_matrix({variant: _get_matrix_values(plan, variant) for variant in variants})
    host_requirements = {spec for variant in variants for spec in variant.pins.host}
    env = {
        "ONEDNN_VARIANT": _VARIANT_NAME,
        "ONEDNN_VERSION": "${{ version }}",
        "ONEDNN_BUILD_NUMBER": BUILD_EXPRESSION,
        "ONEDNN_FAST_BUILD": "${{ fast_build }}",
    }
    extra = {"feedstock-name": ONEDNN_PACKAGE, **common.create_maintainers_section(plan)}
    if plan.quick:
        env["ONEDNN_QUICK"] = "ON"
        extra[QUICK_BUILD_KEY] = True
    emulator_variables = [EMULATOR_VARIABLE] if _create_cross_test(variants) else []
    return Recipe(
        name=ONEDNN_PACKAGE,
        version=plan.release.version,
        build_number=plan.build_number,
        index_build_number=_QUICK_BUILD_NUMBER if plan.quick else _SOURCE_BUILD_NUMBER,
        context={"fast_build": "ON" if plan.options.fast_build else "OFF"},
        source=common.create_source_section(plan),
        skip=format_skip_selector(variants),
        build_string=_format_build_string(prebuilt=False),
        rank=common.RANK_KEY,
        env=env,
        passthrough_env=[*_CCACHE_VARIABLES, *emulator_variables],
        build=[
            *(*COMPILERS, "cmake", "ninja", PYTHON_REQUIREMENT),
            *merge_items(common.list_openmp_header_packages),
            *patches.list_build_requirements(plan.options.patches),
        ],
        host=merge_items(lambda variant: variant.pins.host),
        # The C++ runtime is linked statically on Linux.
        ignore_run_exports=merge_items(
            lambda variant: ["libstdcxx"] if variant.platform in LINUX_PLATFORMS else []
        ),
        outputs=_create_outputs(plan),
        about=common.create_about_section(_DESCRIPTION),
        extra=extra,
        variant_config=matrix | create_pins(plan, variants, host_requirements),
        zip_keys=list(matrix),
    )


def _convert_to_prebuilt(recipe: Recipe, plan: BuildPlan) -> Recipe:
    dependencies = merge_variant_items(plan.variants, lambda v: plan.prebuilt_packages[v].depends)
    library, development, selector = recipe.outputs
    compat_library = f"lib/{CXX_COMPAT_LIBRARY}*"  # a glob, because a release may not need it
    run_requirements = [*library.run, *dependencies, f"__glibc >={plan.glibc},<3.0.a0"]
    prebuilt_env = {f"ONEDNN_{key.upper()}": format_expression(key) for key in _PREBUILT_KEYS}
    return replace(
        recipe,
        source=_create_prebuilt_source_section(plan),
        index_build_number=_PREBUILT_BUILD_NUMBER,
        build_string=_format_build_string(prebuilt=True),
        env={**recipe.env, **prebuilt_env, "ONEDNN_GLIBC": "${{ c_stdlib_version }}"},
        build=[C_COMPILER, STDLIB, "cmake", "patchelf >=0.18", PYTHON_REQUIREMENT],
        host=[*recipe.host, *dependencies],
        ignore_run_exports=(),
        outputs=[
            replace(library, run=run_requirements, include=[*library.include, compat_library]),
            replace(development, exclude=[*development.exclude, compat_library]),
            selector,
        ],
        about=common.create_about_section(_DESCRIPTION + _PREBUILT_DESCRIPTION),
    )


def _create_prebuilt_source_section(plan: BuildPlan) -> dict[str, object]:
    if plan.release.directory:
        return {"path": Verbatim(plan.release.directory)}
    # The packages' URLs differ only in the subdir and the file name.
    channel_url = plan.prebuilt_packages[plan.variants[0]].url.rsplit("/", 2)[0]
    return {
        "url": channel_url + "/${{ target_platform }}/${{ prebuilt_file }}",
        "sha256": "${{ prebuilt_sha256 }}",
        "file_name": PREBUILT_ARCHIVE_NAME,
    }


def _format_build_string(*, prebuilt: bool) -> str:
    parts = _VARIANT_NAME, HASH_EXPRESSION, BUILD_EXPRESSION
    return str(BuildString.from_parts(*parts, prebuilt=prebuilt))


def _get_matrix_values(plan: BuildPlan, variant: Variant) -> dict[str, str]:
    """The builders hash these values into the build string."""
    build_spec = replace(plan.get_build_spec(variant), glibc=plan.glibc)  # equal on all platforms
    rank = variant.rank - min(other.rank for other in list_variants(variant.platform))
    values = {
        RUNTIME_KEY: variant.runtime.name,
        BLAS_KEY: variant.blas.name,
        common.CPU_RUNTIME_KEY: variant.runtime.threading,
        common.RANK_KEY: str(rank + _QUICK_RANK_OFFSET if plan.quick else rank),
        SPEC_KEY: f"s{build_spec.digest}r{RECIPE_REVISION}",  # "s" keeps it a string
    }
    if package := plan.prebuilt_packages.get(variant):
        prebuilt_values = package.file_name, package.sha256, variant.runtime.soname or "none"
        values |= dict(zip(_PREBUILT_KEYS, prebuilt_values, strict=True))
    return values


def _create_outputs(plan: BuildPlan) -> list[Output]:
    series, merge_items = plan.release.series, partial(merge_variant_items, plan.variants)
    summary_prefix = "Unoptimized test build: " if plan.quick else ""
    library_globs = merge_items(lambda variant: _list_library_globs(variant, series))
    selector_globs = merge_items(
        lambda variant: [_format_metadata_glob(variant, _SELECTOR_PACKAGE)]
    )
    runtime_pattern = format_build_pattern(common.RUNTIME_EXPRESSION)
    run_export = f"{LIBRARY_PACKAGE} >=${{{{ version }}}},{series.upper_bound} {runtime_pattern}"
    extra_constraints = merge_items(lambda variant: variant.runtime.extra_constraints)

    def list_library_tests(variant: Variant) -> list[str]:
        library_path = variant.system.library_path_template.format(major=series.major)
        return [common.format_exists_test(variant, library_path)]

    library = Output(
        LIBRARY_PACKAGE,
        f"{summary_prefix}{common.SUMMARY}, the shared library alone",
        include=library_globs,
        inherits_run_exports=True,
        run=merge_items(lambda variant: variant.pins.depends),
        # Any other onednn package, including conda-forge's, has its own copy of these files.
        constrains=[
            f"{ONEDNN_PACKAGE} ==${{{{ version }}}} {format_build_pattern(_VARIANT_NAME)}",
            *merge_items(lambda variant: variant.pins.constrains),
            *extra_constraints,
        ],
        test_commands=merge_items(list_library_tests),
    )
    development = Output(
        ONEDNN_PACKAGE,
        summary_prefix + common.SUMMARY,
        include=["**"],
        exclude=[*library_globs, *selector_globs],
        run=[
            common.format_exact_pin(LIBRARY_PACKAGE),
            *merge_items(lambda variant: variant.runtime.development_requirements),
        ],
        constrains=extra_constraints,
        run_exports=[run_export],
        # `run_export` also matches a libonednn of recipe revision 1, which has no such constraints.
        exported_constraints=extra_constraints,
        test_requires=_TEST_REQUIREMENTS,
        cross_test=_create_cross_test(plan.variants),
        test_commands=merge_items(lambda variant: [_format_post_build_command(variant)]),
    )
    selector = Output(
        _SELECTOR_PACKAGE,
        f"{summary_prefix}Selects oneDNN on the {common.CPU_RUNTIME_EXPRESSION} CPU runtime",
        include=selector_globs,
        run=[common.format_exact_pin(ONEDNN_PACKAGE)],
        run_exports=[run_export],
        exported_constraints=extra_constraints,
        test_commands=merge_items(
            lambda variant: [common.format_exists_test(variant, "include/onednn/dnnl.h")]
        ),
    )
    return [library, development, selector]


def _list_library_globs(variant: Variant, series: ReleaseSeries) -> list[str]:
    root = variant.system.install_root
    return [
        root + variant.system.library_path_template.format(major=f"{series.major}*"),
        f"{root}share/doc/dnnl/*",
        _format_metadata_glob(variant, LIBRARY_PACKAGE),
    ]


def _format_metadata_glob(variant: Variant, package_name: str) -> str:
    return f"{variant.system.install_root}{BUILD_METADATA_DIRECTORY}/{package_name}/*"


def _format_test_script_path(variant: Variant, file_name: str) -> str:
    return common.format_installed_path(variant, f"{common.INSTALLED_TESTS_DIRECTORY}/{file_name}")


def _format_post_build_command(variant: Variant) -> str:
    command = f"python -B {_format_test_script_path(variant, 'run.py')} --variant {_VARIANT_NAME}"
    if variant.platform in LINUX_PLATFORMS:
        command += " --glibc ${{ c_stdlib_version }}"
    if (platform := PLATFORMS[variant.platform]).emulator:
        command += f" --machine {platform.architecture}"
    return command


def _create_cross_test(variants: Sequence[Variant]) -> CrossTest | None:
    """Return the test setup of the first variant that has an emulator."""
    for variant in variants:
        if emulator := PLATFORMS[variant.platform].emulator:
            return CrossTest(
                f'target_platform == "{variant.platform}" and build_platform == "{LINUX_64}"',
                build_platform=LINUX_64,
                # The emulator depends on a sysroot that conflicts with the oldest one.
                tools=[*(spec for spec in _TEST_REQUIREMENTS if spec != STDLIB), emulator],
                install_script=_format_test_script_path(variant, "cross-tools.sh"),
            )
    return None
