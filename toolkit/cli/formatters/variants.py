"""Format the result of `variants`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from toolkit.cli.formatters.output import format_table, wrap_to_terminal
from toolkit.model.blas import BLAS_LIBRARIES
from toolkit.model.runtimes import RUNTIMES, Runtime
from toolkit.model.variant import Variant, list_variants

if TYPE_CHECKING:
    from toolkit.model.variant_list import VariantListResult


def format_variant_list(result: VariantListResult) -> str:
    defaults = (variant for variant in result.variants if variant.default)
    return "\n\n".join(_format_platform(variant.platform, variant.name) for variant in defaults)


def _format_platform(platform: str, default_name: str) -> str:
    rows = [("variant", "flags", "match spec")]
    rows += [
        (variant.name, variant.flags, variant.match_spec) for variant in list_variants(platform)
    ]
    runtimes = [runtime for runtime in RUNTIMES if platform in runtime.platforms]
    other_runtimes = [runtime for runtime in runtimes if not runtime.family]
    other_names = ", ".join(runtime.name for runtime in other_runtimes)
    sections = [
        f"On {platform}; the default is {default_name}.",
        format_table(rows),
        *(_format_openmp_runtime(runtime, platform) for runtime in runtimes if runtime.family),
        f"{other_names}: compatible with {other_runtimes[0].compatible_with}",
    ]
    return wrap_to_terminal("\n\n".join(sections))


def _format_openmp_runtime(runtime: Runtime, platform: str) -> str:
    pins = runtime.get_pins(platform)
    rows = [
        (runtime.name, "depends", ", ".join(pins.depends)),
        ("", "constrains", ", ".join(pins.constrains)),
        ("", "compatible", runtime.compatible_with),
    ]
    for blas in BLAS_LIBRARIES:
        if reason := Variant(runtime, blas, platform).unsupported_reason:
            rows.append(("", f"no {blas.name}", reason))
    return format_table(rows)
