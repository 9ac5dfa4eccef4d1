"""Select the variants and the profile that a command's settings request."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from toolkit.core.errors import InputError, format_suggestion
from toolkit.model.blas import BLAS_LIBRARIES, NOBLAS
from toolkit.model.command_settings import RecipeSettings, VariantSettings
from toolkit.model.platforms import LINUX_64, PLATFORMS
from toolkit.model.profiles import (
    CONDA_FORGE_PROFILE,
    FULL_PROFILE,
    get_default_runtime,
    get_unsupported_reason,
)
from toolkit.model.runtimes import OPENMP_RUNTIMES, RUNTIMES, RUNTIMES_BY_FAMILY, Runtime
from toolkit.model.variant import Variant, list_variants

_Choice = TypeVar("_Choice")
_OMP_CHOICES = {
    value: runtime
    for family, runtime in RUNTIMES_BY_FAMILY.items()
    for value in (family, runtime.name)
}
_BLAS_CHOICES = {value: blas for blas in BLAS_LIBRARIES for value in (blas.flag_value, blas.name)}
_THREADING_CHOICES = {runtime.threading: runtime.threading for runtime in RUNTIMES}
_PLATFORM_CHOICES = {name: name for name in PLATFORMS}


def select_variants(settings: VariantSettings, profile: str = FULL_PROFILE) -> list[Variant]:
    """Return the requested variants, ordered by platform and then as in the tables.

    Lists select every supported combination. A value that selects no variant raises `InputError`.
    """
    platforms = _resolve_choices("--platform", settings.platform or [LINUX_64], _PLATFORM_CHOICES)
    omp_runtimes = _resolve_choices("--omp", settings.omp, _OMP_CHOICES)
    blas_libraries = _resolve_choices("--blas", settings.blas, _BLAS_CHOICES)
    threading = _resolve_choices("--threading", settings.threading, _THREADING_CHOICES) or ["omp"]
    if omp_runtimes and "omp" not in threading:
        raise InputError(
            f"--omp cannot be combined with --threading={threading[0]}, which uses no OpenMP "
            f"runtime. Use --threading={threading[0]} alone, or --omp={omp_runtimes[0].family} "
            "alone."
        )
    other_runtimes = [
        runtime for runtime in RUNTIMES if not runtime.family and runtime.threading in threading
    ]
    requested = []
    for platform in platforms:
        runtimes = other_runtimes
        if "omp" in threading:
            runtimes = (omp_runtimes or _get_default_omp(settings, platform, profile)) + runtimes
        for blas in blas_libraries or (BLAS_LIBRARIES if settings.all else [NOBLAS]):
            requested += [Variant(runtime, blas, platform) for runtime in runtimes]
    for choice in [*omp_runtimes, *other_runtimes, *blas_libraries, *platforms]:
        candidates = [
            variant
            for variant in requested
            if choice in (variant.runtime, variant.blas, variant.platform)
        ]
        if all(variant.unsupported_reason for variant in candidates):
            raise InputError(_format_unsupported_message(candidates[0]))
    return [
        variant
        for platform in PLATFORMS
        if platform in platforms
        for variant in list_variants(platform)
        if variant in requested
    ]


def select_profile(settings: RecipeSettings) -> str:
    """Return --profile. The default is `full`, unless only `conda-forge` builds the runtime."""
    requires_conda_forge = any(
        runtime.compiler and runtime.threading in settings.threading for runtime in RUNTIMES
    )
    profile = settings.profile or (CONDA_FORGE_PROFILE if requires_conda_forge else FULL_PROFILE)
    if profile == CONDA_FORGE_PROFILE and (settings.prebuilt or settings.quick):
        flag = "--prebuilt" if settings.prebuilt else "--quick"
        raise InputError(
            f"the {profile} profile, which sycl requires, cannot be combined with {flag}."
        )
    return profile


def should_use_fast_build(profile: str, settings: RecipeSettings) -> bool:
    if settings.fast_build and settings.no_fast_build:
        raise InputError("--fast-build contradicts --no-fast-build. Keep one.")
    return settings.fast_build if profile == CONDA_FORGE_PROFILE else not settings.no_fast_build


def select_buildable_variants(profile: str, settings: RecipeSettings) -> list[Variant]:
    """Like `select_variants`, but raise `InputError` for a variant that `profile` cannot build.

    With --all, such a variant is skipped, provided that another remains.
    """
    reasons = {
        variant: get_unsupported_reason(variant, profile, settings.glibc)
        for variant in select_variants(settings, profile)
    }
    buildable = [variant for variant, reason in reasons.items() if not reason]
    for variant, reason in reasons.items():
        if reason and not (settings.all and buildable):
            raise InputError(f"the {profile} profile cannot build {variant.name}: {reason}.")
    return buildable


def _resolve_choices(
    flag: str, values: Sequence[str], choices: Mapping[str, _Choice]
) -> list[_Choice]:
    """Return the distinct entries of `choices` that `values` name."""
    for value in values:
        if value not in choices:
            suggestion = format_suggestion(value, choices)
            raise InputError(f"{flag}: invalid value {value!r}. {suggestion}")
    return list(dict.fromkeys(choices[value] for value in values))


def _get_default_omp(settings: VariantSettings, platform: str, profile: str) -> list[Runtime]:
    if settings.all:
        return [runtime for runtime in OPENMP_RUNTIMES if platform in runtime.platforms]
    return [get_default_runtime(platform, profile)]


def _format_unsupported_message(variant: Variant) -> str:
    def compute_similarity(other: Variant) -> tuple[bool, bool, int]:
        """The same BLAS, or its alternative, counts for more than the same runtime."""
        has_same_runtime = other.runtime is variant.runtime
        has_alternative_blas = has_same_runtime and other.blas.name == variant.blas.alternative
        return has_alternative_blas or other.blas is variant.blas, has_same_runtime, -other.rank

    supported = sorted(list_variants(variant.platform), key=compute_similarity, reverse=True)
    nearest = supported[: 2 if supported[0].blas.name == variant.blas.alternative else 1]
    suggestions = " or ".join(f"{other.name} ({other.flags})" for other in nearest)
    return (
        f"{variant.name} is not supported on {variant.platform}: {variant.unsupported_reason}. "
        f"Nearest supported variant: {suggestions}."
    )
