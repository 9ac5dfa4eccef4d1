"""The validated arguments of `toolkit install`."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from toolkit.conda.channels import get_host_subdir
from toolkit.conda.match_spec import parse_match_spec
from toolkit.conda.records import MatchSpec
from toolkit.core.errors import InputError, format_suggestion
from toolkit.model.build_string import format_build_pattern
from toolkit.model.command_settings import InstallSettings
from toolkit.model.packages import is_onednn_package
from toolkit.model.platforms import LINUX_PLATFORMS
from toolkit.model.release import parse_version
from toolkit.model.runtimes import RUNTIMES
from toolkit.model.selection import select_variants
from toolkit.model.settings import VARIANT_KEYS
from toolkit.model.variant import ONEDNN_PACKAGE, Variant


@dataclass(frozen=True)
class InstallRequest:
    variants: tuple[Variant, ...]  # the acceptable ones, in order of preference
    specs: tuple[MatchSpec, ...] = ()
    version: str | None = None  # of oneDNN
    is_blas_explicit: bool = False
    is_runtime_explicit: bool = False
    is_onednn_explicit: bool = False  # this command names oneDNN, which ends an earlier rollback

    @property
    def platform(self) -> str:
        return self.variants[0].platform

    @property
    def package_names(self) -> list[str]:
        return [spec.name.normalized for spec in self.specs]

    @property
    def is_variant_explicit(self) -> bool:
        return self.is_runtime_explicit or self.is_blas_explicit

    def get_onednn_spec(self, variant: Variant) -> MatchSpec:
        version = f"{self.version}.*" if self.version else "*"
        return MatchSpec(f"{ONEDNN_PACKAGE} {version} {format_build_pattern(variant.name)}")


def create_install_request(
    settings: InstallSettings, specs: Sequence[str], explicit_keys: Collection[str] = ()
) -> InstallRequest:
    """`explicit_keys` names the settings that come from flags rather than from toolkit.toml."""
    for key in VARIANT_KEYS:
        if key in explicit_keys and len(set(values := getattr(settings, key))) > 1:
            raise InputError(
                f"--{key} is {','.join(values)}, expected one value: an environment contains one "
                "variant."
            )
    platform = _select_platform(settings.platform, is_explicit="platform" in explicit_keys)
    settings = replace(settings, platform=(platform,))
    is_runtime_explicit = bool(settings.omp) or "omp" not in (settings.threading or ("omp",))
    variants = select_variants(settings) if is_runtime_explicit else _list_openmp_variants(settings)
    match_specs = tuple(map(parse_match_spec, specs))
    if pattern_spec := next((spec for spec in match_specs if spec.has_name_pattern), None):
        raise InputError(f"a SPEC to install must have one package name, got {pattern_spec}.")
    has_onednn_spec = any(is_onednn_package(spec.name.normalized) for spec in match_specs)
    return InstallRequest(
        variants=tuple(sorted(variants, key=lambda variant: variant.rank)),
        specs=match_specs,
        version=_parse_onednn_version(settings.onednn),
        is_blas_explicit=bool(settings.blas),
        is_runtime_explicit=is_runtime_explicit,
        is_onednn_explicit="onednn" in explicit_keys or has_onednn_spec,
    )


def _select_platform(platforms: Sequence[str], *, is_explicit: bool) -> str:
    """toolkit.toml may list every platform that is built, and then the host's is preferred."""
    host_platform = get_host_subdir()
    if host_platform not in LINUX_PLATFORMS:
        raise InputError(f"install requires a Linux host, and this host is {host_platform}.")
    if not is_explicit:
        if host_platform in platforms:
            return host_platform
        return next((name for name in platforms if name in LINUX_PLATFORMS), host_platform)
    if len(set(platforms)) > 1:
        raise InputError(
            f"--platform is {','.join(platforms)}, expected one value: an environment is for one "
            "platform."
        )
    platform = platforms[0] if platforms else host_platform
    if platform not in LINUX_PLATFORMS:
        suggestion = format_suggestion(platform, LINUX_PLATFORMS)
        raise InputError(f"install has no --platform {platform!r}. {suggestion}")
    return platform


def _parse_onednn_version(raw_value: str | None) -> str | None:
    """`3.7` means any release of that series, and `3.7.0` only its first. None means the newest."""
    if not raw_value or raw_value.strip().lower() == "latest":
        return None
    version = parse_version(raw_value)  # as in upstream's tags, which have no trailing `.0`
    return f"{version}.0" if raw_value.count(".") > version.count(".") else version


def _list_openmp_variants(settings: InstallSettings) -> list[Variant]:
    """Return the variants that `settings` selects with any of the OpenMP runtimes."""
    variants: list[Variant] = []
    for family in (runtime.family for runtime in RUNTIMES if runtime.family):
        with contextlib.suppress(InputError):
            variants += select_variants(replace(settings, omp=(family,)))
    # If there is none, this call raises the error that explains why.
    return list(dict.fromkeys(variants)) or select_variants(settings)
