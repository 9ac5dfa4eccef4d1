"""The pins that constrain a solve: `conda-meta/pinned`, and conda's `pinned_packages` setting."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from toolkit.conda.match_spec import parse_match_spec
from toolkit.conda.prefix_layout import PINNED_PATH
from toolkit.conda.records import MatchSpec, PackageRecord
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.core.filesystem import read_text
from toolkit.model.build_string import format_build_pattern
from toolkit.model.runtime_requirements import parse_package_name
from toolkit.model.runtimes import MUTEX_PACKAGE
from toolkit.model.variant import LIBRARY_PACKAGE, ONEDNN_PACKAGE, Variant, list_variants
from toolkit.network.client_config import get_client_config


def read_user_pins(
    context: Context, prefix: Path, platform: str, installed_records: Mapping[str, PackageRecord]
) -> tuple[MatchSpec, ...]:
    """Return the environment's pins, except those that `install` wrote for its variant."""
    lines = (line.partition("#")[0].strip() for line in _read_user_lines(prefix, platform))
    pins = (*read_configured_pins(context), *_parse_pins(lines, str(prefix / PINNED_PATH)))
    return tuple(_resolve_pin(pin, installed_records) for pin in pins)


def read_configured_pins(context: Context) -> tuple[MatchSpec, ...]:
    """Return conda's `pinned_packages`, from its configuration files and its variable."""
    lines = get_client_config(context).conda.get("pinned_packages", ())
    return _parse_pins(lines, "conda's pinned_packages")


def get_variant_pins(variant: Variant) -> list[str]:
    """Return the pins that fix the variant's runtime and BLAS, but not oneDNN's version.

    The packages' own constraints are repeated as pins. Otherwise micromamba would remove oneDNN to
    install a package that conflicts with it.
    """
    build_pattern = format_build_pattern(variant.name)
    return [
        f"{ONEDNN_PACKAGE} * {build_pattern}",
        f"{LIBRARY_PACKAGE} * {build_pattern}",
        *(spec for spec in variant.pins.depends if spec.startswith(MUTEX_PACKAGE)),
        *variant.pins.constrains,
        *variant.runtime.extra_constraints,
    ]


def render_pinned_file(
    prefix: Path, variant: Variant, solution: Mapping[str, PackageRecord]
) -> bytes:
    """Return the new content of `conda-meta/pinned`: the user's lines, then the variant's pins."""
    # A build from an earlier recipe revision has fewer constraints, so `solution` may violate one.
    violated_pins = {
        pin
        for pin in variant.runtime.extra_constraints
        if (record := solution.get(parse_package_name(pin))) and not MatchSpec(pin).matches(record)
    }
    lines = _read_user_lines(prefix, variant.platform)
    lines += [pin for pin in get_variant_pins(variant) if pin not in violated_pins]
    return "".join(f"{line}\n" for line in lines).encode()


def _read_user_lines(prefix: Path, platform: str) -> list[str]:
    pinned_file = prefix / PINNED_PATH
    lines = read_text(pinned_file).splitlines() if pinned_file.exists() else []
    for variant_pins in map(get_variant_pins, list_variants(platform)):
        if variant_pins[0] in lines:
            for pin in variant_pins:  # `install` wrote one copy, so a duplicate is the user's
                if pin in lines:
                    lines.remove(pin)
    return lines


def _parse_pins(lines: Iterable[str], source_name: str) -> tuple[MatchSpec, ...]:
    """As in conda, a pin whose name is a pattern has no effect."""
    try:
        specs = [parse_match_spec(line) for line in lines if line]
    except InputError as error:
        raise InputError(f"{source_name}: {error}") from None
    return tuple(spec for spec in specs if not spec.has_name_pattern)


def _resolve_pin(pin: MatchSpec, installed_records: Mapping[str, PackageRecord]) -> MatchSpec:
    """As in conda, a pin that is only a name locks the installed build."""
    record = installed_records.get(str(pin))
    return parse_match_spec(f"{pin} =={record.version} {record.build}") if record else pin
