"""Derive the shortest selector expressions that distinguish variants and platforms."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import combinations

from toolkit.model.platforms import (
    LINUX_PLATFORMS,
    MACOS_PLATFORMS,
    OPERATING_SYSTEMS,
    PLATFORMS,
    list_platforms,
)
from toolkit.model.variant import Variant
from toolkit.recipe.schema import Conditional

RUNTIME_KEY, BLAS_KEY = "onednn_runtime", "onednn_blas"
# The platforms that each selector matches, broadest selector first.
_PLATFORM_SELECTORS = {
    "unix": (*LINUX_PLATFORMS, *MACOS_PLATFORMS),
    **{system.name: list_platforms(system) for system in OPERATING_SYSTEMS},
    **{
        f"{platform.system.name} and {platform.architecture}": (name,)
        for name, platform in PLATFORMS.items()
    },
}
_AXES: dict[str, Callable[[Variant], str]] = {
    RUNTIME_KEY: lambda variant: variant.runtime.name,
    BLAS_KEY: lambda variant: variant.blas.name,
    "platform": lambda variant: variant.platform,
}


def format_platform_selector(
    platforms: Collection[str], all_platforms: Collection[str] = PLATFORMS
) -> str | None:
    """Return the selector that matches `platforms`, or None if they are all of `all_platforms`."""
    remaining, terms = set(platforms), []
    if remaining == set(all_platforms):
        return None
    for selector, selector_platforms in _PLATFORM_SELECTORS.items():
        matched = set(selector_platforms) & set(all_platforms)
        if matched and matched <= remaining:
            terms.append(selector)
            remaining -= matched
    return _join_with_or(terms)


def format_skip_selector(variants: Sequence[Variant]) -> str | None:
    """Return the selector for the platforms that have none of `variants`, or None if all have."""
    selector = format_platform_selector({variant.platform for variant in variants})
    return selector and (f"not ({selector})" if " " in selector else f"not {selector}")


def merge_variant_items(
    variants: Sequence[Variant], get_items: Callable[[Variant], Iterable[str]]
) -> list[str | Conditional]:
    """Return the items of all `variants`, each once: conditional unless every variant has it."""
    variants_by_item: dict[str, list[Variant]] = {}
    for variant in variants:
        for item in get_items(variant):
            variants_by_item.setdefault(item, []).append(variant)
    items_by_condition: dict[str, list[str]] = {}
    for item, item_variants in variants_by_item.items():
        items_by_condition.setdefault(_format_condition(item_variants, variants), []).append(item)
    common_items = items_by_condition.pop("", [])
    return [*common_items, *(Conditional(*entry) for entry in items_by_condition.items())]


def _format_condition(selected: Sequence[Variant], all_variants: Sequence[Variant]) -> str:
    """Return a selector that matches exactly `selected`, or "" if that is `all_variants`."""
    values = {axis: list(dict.fromkeys(map(getter, selected))) for axis, getter in _AXES.items()}
    for axis_count in range(len(_AXES) + 1):
        for axes in combinations(_AXES, axis_count):
            matched = {v for v in all_variants if all(_AXES[a](v) in values[a] for a in axes)}
            if matched == set(selected):
                return " and ".join(_format_term(axis, values[axis], all_variants) for axis in axes)
    return _join_with_or([_format_condition([variant], all_variants) for variant in selected])


def _format_term(axis: str, values: Sequence[str], all_variants: Sequence[Variant]) -> str:
    if axis == "platform":
        selector = str(format_platform_selector(values, {v.platform for v in all_variants}))
        return f"({selector})" if " or " in selector else selector
    literals = ", ".join(f'"{value}"' for value in values)
    return f"{axis} in ({literals})" if len(values) > 1 else f"{axis} == {literals}"


def _join_with_or(terms: Sequence[str]) -> str:
    return " or ".join(f"({t})" if " and " in t and len(terms) > 1 else t for t in terms)
