"""The result of `toolkit variants`."""

from dataclasses import dataclass

from toolkit.core.results import Result
from toolkit.model.command_settings import VariantSettings
from toolkit.model.selection import select_variants
from toolkit.model.variant import Variant, list_variants


@dataclass(frozen=True)
class VariantInfo:
    """The field names are JSON keys."""

    name: str
    platform: str
    runtime: str
    blas: str
    flags: str
    spec: str  # the match spec that installs the variant
    depends: tuple[str, ...]
    constrains: tuple[str, ...]
    beside: str  # the packages that it is compatible with, as prose
    default: bool


@dataclass(frozen=True)
class VariantListResult(Result):
    variants: list[VariantInfo]


def describe_variants(platforms: tuple[str, ...]) -> VariantListResult:
    """Describe every variant on `platforms`, or on linux-64 if that is empty."""
    return VariantListResult(
        [
            _describe_variant(variant, is_default=variant == default_variant)
            for default_variant in select_variants(VariantSettings(platform=platforms))
            for variant in list_variants(default_variant.platform)
        ]
    )


def _describe_variant(variant: Variant, *, is_default: bool) -> VariantInfo:
    pins = variant.pins
    return VariantInfo(
        name=variant.name,
        platform=variant.platform,
        runtime=variant.runtime.name,
        blas=variant.blas.name,
        flags=variant.flags,
        spec=variant.match_spec,
        depends=pins.depends,
        constrains=pins.constrains,
        beside=variant.runtime.compatible_with,
        default=is_default,
    )
