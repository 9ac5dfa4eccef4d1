"""The content of a variant configuration file: the build matrix, and the pinned versions."""

from collections.abc import Collection, Mapping, Sequence

from toolkit.model.build_spec import BuildPlan
from toolkit.model.platforms import (
    LINUX_AARCH64,
    LINUX_SYSTEM,
    OPERATING_SYSTEMS,
    OperatingSystem,
    list_platforms,
)
from toolkit.model.variant import Variant
from toolkit.recipe.conditions import format_platform_selector
from toolkit.recipe.schema import Conditional

C_COMPILER, STDLIB = "${{ compiler('c') }}", "${{ stdlib('c') }}"
COMPILERS = (C_COMPILER, "${{ compiler('cxx') }}", STDLIB)
PYTHON_REQUIREMENT = "python >=3.10"  # for the scripts in files/
_LIBRARY_PINS = {"libcblas": "3.9.* *netlib", "mkl-devel": "2025", "tbb-devel": "2022"}
_AARCH64_LIBRARY_PINS = {"libcblas": "3.11"}  # the tested version; see blas.cmake
VariantConfig = dict[str, list[str | Conditional]]


def create_matrix(values_by_variant: Mapping[Variant, Mapping[str, str]]) -> VariantConfig:
    """Transpose each variant's values into lists to zip. Platforms with equal values share one."""
    platforms_by_row: dict[tuple[str, ...], list[str]] = {}
    for variant, values in values_by_variant.items():
        platforms_by_row.setdefault(tuple(values.values()), []).append(variant.platform)
    all_platforms = {variant.platform for variant in values_by_variant}
    return {
        key: [
            _restrict_to_platforms(row[index], platforms, all_platforms)
            for row, platforms in platforms_by_row.items()
        ]
        for index, key in enumerate(next(iter(values_by_variant.values())))
    }


def create_pins(
    plan: BuildPlan, variants: Sequence[Variant], host_requirements: Collection[str] = ()
) -> VariantConfig:
    """Return the keys of conda-forge's global pinning that a recipe needs outside a feedstock."""
    all_platforms = {variant.platform for variant in variants}
    config: VariantConfig = {}
    for system in OPERATING_SYSTEMS:
        platforms = all_platforms.intersection(list_platforms(system))
        for key, value in _get_toolchain_pins(plan, system).items():
            if platforms and value:
                item = _restrict_to_platforms(value, platforms, all_platforms)
                config.setdefault(key, []).append(item)
    for name in _LIBRARY_PINS:
        if name in host_requirements and not plan.is_feedstock:
            config[name.replace("-", "_")] = _list_library_pins(name, all_platforms)
    return config


def _list_library_pins(name: str, all_platforms: set[str]) -> list[str | Conditional]:
    platforms_by_pin: dict[str, list[str]] = {}
    for platform in sorted(all_platforms):
        overrides = _AARCH64_LIBRARY_PINS if platform == LINUX_AARCH64 else {}
        platforms_by_pin.setdefault(overrides.get(name, _LIBRARY_PINS[name]), []).append(platform)
    return [
        _restrict_to_platforms(pin, platforms, all_platforms)
        for pin, platforms in platforms_by_pin.items()
    ]


def _get_toolchain_pins(plan: BuildPlan, system: OperatingSystem) -> dict[str, str | None]:
    glibc = plan.glibc if system is LINUX_SYSTEM else None
    if plan.is_feedstock:
        return {"c_stdlib_version": glibc}
    return {
        "c_compiler": system.c_compiler,
        "cxx_compiler": system.cxx_compiler,
        "c_compiler_version": system.compiler_version,
        "cxx_compiler_version": system.compiler_version,
        "c_stdlib": system.stdlib,
        "c_stdlib_version": glibc or system.stdlib_version,
    }


def _restrict_to_platforms(
    value: str, platforms: Collection[str], all_platforms: Collection[str]
) -> str | Conditional:
    selector = format_platform_selector(platforms, all_platforms)
    return Conditional(selector, [value]) if selector else value
