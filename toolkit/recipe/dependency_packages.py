"""The recipes of the dependency packages: Intel's OpenMP runtime, its mutex, and MKLML."""

from collections.abc import Callable
from functools import partial

from toolkit.model.blas import MKLML
from toolkit.model.build_spec import BuildPlan
from toolkit.model.build_string import BuildString, format_build_pattern
from toolkit.model.platforms import LINUX_64
from toolkit.model.runtimes import MUTEX_PACKAGE, RUNTIMES, Runtime
from toolkit.model.variant import Variant, list_variants
from toolkit.recipe import variant_config
from toolkit.recipe.conditions import format_skip_selector
from toolkit.recipe.profiles.common import create_maintainers_section
from toolkit.recipe.schema import BUILD_EXPRESSION, HASH_EXPRESSION, Output, Recipe

MUTEX_RECIPE_NAME = "openmp-mutex"
INTEL_OPENMP_VERSION = "2026.3.1"
INTEL_OPENMP_WHEEL_SHA256 = "f9cffbf3d5c3eef6402699df57195b4e54a5c8735dda1ab9267e1500b64409ab"
MKL_VERSION = "2025.3.1"  # mkl-static of 2024 depends on llvm-openmp
MKL_LICENSE = "LicenseRef-IntelSimplifiedSoftwareOct2022"
_OPENMP_LICENSE = "LicenseRef-IntelEndUserLicenseAgreementForDeveloperTools"
_ONEAPI_URL = "https://www.intel.com/content/www/us/en/developer/tools/oneapi"
_SKIP_UNLESS_LINUX_64 = format_skip_selector(list_variants(LINUX_64))
_PIP_VARIABLES = (
    "PIP_CONFIG_FILE",
    "PIP_INDEX_URL",
    "PIP_EXTRA_INDEX_URL",
    "PIP_FIND_LINKS",
    "PIP_CERT",
    "PIP_CLIENT_CERT",
    "PIP_PROXY",
    "PIP_TRUSTED_HOST",
)


def _create_intel_openmp_recipe(plan: BuildPlan) -> Recipe:
    summary = "Intel's OpenMP runtime, libiomp5.so, unchanged from Intel's wheel"
    output = Output(
        "intel-openmp",
        summary,
        run=["__glibc >=2.17,<3.0.a0"],
        constrains=["llvm-openmp <0a0"],  # its libiomp5.so is a link to LLVM's runtime
        run_exports=["intel-openmp >=${{ version }}"],
        test_commands=["grep -q 'Intel(R) OMP version' $PREFIX/lib/libiomp5.so"],
    )
    return Recipe(
        name=output.name,
        version=INTEL_OPENMP_VERSION,
        build_number=plan.build_number,
        skip=_SKIP_UNLESS_LINUX_64,
        build_string=str(BuildString.from_parts("", HASH_EXPRESSION, BUILD_EXPRESSION)),
        env={"WHEEL_SHA256": INTEL_OPENMP_WHEEL_SHA256, "LICENSE_ID": _OPENMP_LICENSE},
        passthrough_env=_PIP_VARIABLES,
        build=["python", "pip", "unzip"],
        binary_relocation=False,  # Intel's license forbids modifying the binary
        outputs=[output],
        about={
            "homepage": f"{_ONEAPI_URL}/overview.html",
            "license": _OPENMP_LICENSE,
            "license_file": ["LICENSE.txt", "third-party-programs.txt", "redist.txt"],
            "summary": summary,
        },
        extra=create_maintainers_section(plan),
    )


def _create_mutex_recipe(plan: BuildPlan) -> Recipe:
    summary = "Makes every gcc-built package in an environment use Intel's OpenMP runtime"
    output = Output(
        MUTEX_PACKAGE,
        summary,
        run=["intel-openmp"],
        constrains=["openmp_impl <0a0"],
        test_commands=["test $PREFIX/lib/libgomp.so.1 -ef $PREFIX/lib/libiomp5.so"],
    )
    return Recipe(
        name=MUTEX_PACKAGE,
        version="4.5",
        build_number=plan.build_number,
        skip=_SKIP_UNLESS_LINUX_64,
        build_string=f"{BUILD_EXPRESSION}_intel",
        rank=1,  # solvers select it only if a package requires it
        # No build requirement: Python depends on this package, and conda-build rejects a cycle.
        host=["intel-openmp"],
        binary_relocation=False,
        outputs=[output],
        about={
            "homepage": "https://www.openmp.org",
            "license": "Apache-2.0",
            "license_file": ["LICENSE"],
            "summary": summary,
        },
        extra=create_maintainers_section(plan),
    )


def _create_mklml_recipe(plan: BuildPlan, runtime: Runtime) -> Recipe:
    pins = runtime.get_pins(LINUX_64)
    c_compiler = [variant_config.C_COMPILER, variant_config.STDLIB]
    build_pattern = format_build_pattern(runtime.name)
    next_year = int(MKL_VERSION.partition(".")[0]) + 1
    summary = "MKLML: the part of Intel MKL that deep learning uses, as one shared library"
    output = Output(
        MKLML.name,
        summary,
        run=pins.depends,
        constrains=pins.constrains,
        run_exports=[f"mklml >=${{{{ version }}}},<{next_year}.0a0 {build_pattern}"],
        test_files=["tests/"],
        test_requires=c_compiler,
        test_commands=[f"bash tests/run.sh {runtime.family} {runtime.name}"],
    )
    return Recipe(
        name=output.name,
        version=MKL_VERSION,
        build_number=plan.build_number,
        skip=_SKIP_UNLESS_LINUX_64,
        build_string=str(BuildString.from_parts(runtime.name, HASH_EXPRESSION, BUILD_EXPRESSION)),
        rank=runtime.rank,
        env={
            "MKLML_FLAVOR": str(runtime.family),
            "MKLML_RUNTIME": runtime.name,
            "LICENSE_ID": MKL_LICENSE,
        },
        build=[*c_compiler, variant_config.PYTHON_REQUIREMENT, "mkl-static ==${{ version }}"],
        host=pins.host,
        outputs=[output],
        about={
            "homepage": f"{_ONEAPI_URL}/onemkl.html",
            "license": MKL_LICENSE,
            "license_file": ["license.txt", "tpp.txt"],
            "summary": summary,
        },
        extra=create_maintainers_section(plan),
        variant_config=variant_config.create_pins(plan, [Variant(runtime, MKLML)]),
    )


# By directory name, in build order.
RECIPE_FACTORIES: dict[str, Callable[[BuildPlan], Recipe]] = {
    "intel-openmp": _create_intel_openmp_recipe,
    MUTEX_RECIPE_NAME: _create_mutex_recipe,
    **{
        f"mklml-{runtime.family}": partial(_create_mklml_recipe, runtime=runtime)
        for runtime in RUNTIMES
        if runtime.name in MKLML.libraries
    },
}


def list_required_recipes(plan: BuildPlan) -> list[str]:
    """Return the names of the recipes that the variants of `plan` depend on, in build order."""
    return [
        name
        for name in RECIPE_FACTORIES
        if any(name in variant.dependency_recipes for variant in plan.variants)
    ]
