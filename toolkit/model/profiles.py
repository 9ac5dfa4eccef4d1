"""The two recipe profiles.

`full` has every variant, and is for a private channel. `conda-forge` is a short recipe in that
project's style, which conflicts with none of its packages.
"""

from dataclasses import replace

from toolkit.model.blas import NOBLAS
from toolkit.model.platforms import GLIBC_VERSIONS, WINDOWS_PLATFORMS
from toolkit.model.runtimes import OPENMP_RUNTIMES, SEQ, Pins, Runtime
from toolkit.model.variant import Variant

FULL_PROFILE = "full"
CONDA_FORGE_PROFILE = "conda-forge"
# Only the conda-forge profile has this file, in its recipe and in its `onednn` package.
CONDA_FORGE_MARKER_FILE = "tests/consumer.cpp"


def get_default_runtime(platform: str, profile: str) -> Runtime:
    """Return the runtime of an unqualified `onednn`.

    In the conda-forge profile, it must be installable with mkl and PyTorch.
    """
    runtimes = [runtime for runtime in OPENMP_RUNTIMES if platform in runtime.platforms]
    if profile == CONDA_FORGE_PROFILE:
        runtimes = [runtime for runtime in runtimes if not runtime.conflicting_packages]
        runtimes.sort(key=lambda runtime: not runtime.is_compiler_default)
    return runtimes[0]


def get_profile_pins(variant: Variant, profile: str) -> Pins:
    return replace(variant.pins, constrains=()) if profile == CONDA_FORGE_PROFILE else variant.pins


def get_unsupported_reason(variant: Variant, profile: str, glibc: str | None = None) -> str | None:
    """Return why the recipe of `profile` cannot build `variant`, or None if it can."""
    min_glibc = variant.runtime.min_glibc
    if glibc and GLIBC_VERSIONS.index(glibc) < GLIBC_VERSIONS.index(min_glibc):
        return f"its compiler requires glibc {min_glibc} or later, and --glibc is {glibc}"
    if profile == FULL_PROFILE:
        if variant.runtime.compiler:
            return f"only the {CONDA_FORGE_PROFILE} profile builds it"
    elif variant.runtime.dependency_recipes:
        return "it requires the toolkit's _openmp_mutex build and a repackaged Intel runtime"
    elif variant.blas.dependency_recipes:
        return "it requires the toolkit's mklml package, linked from Intel's binaries"
    elif variant.blas is not NOBLAS:
        return "it requires changes to the source, and upstream supports a BLAS for analysis only"
    elif variant.platform in WINDOWS_PLATFORMS and variant.runtime.link_libraries:
        return "on Windows, the build script links the compiler's default OpenMP runtime"
    return None


def should_create_ci_job(variant: Variant) -> bool:
    """On conda-forge, each selector gets one build on each platform, and seq gets none."""
    if variant.runtime.family:
        return variant.runtime is get_default_runtime(variant.platform, CONDA_FORGE_PROFILE)
    return variant.runtime is not SEQ
