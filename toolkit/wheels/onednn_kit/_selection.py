"""Select one of the installed variants. This module loads no library."""

import os
import re
import warnings

from . import _installed, _process
from ._installed import InstalledVariant, LoadError, format_install_command, get_metadata

VARIANT_VARIABLE = "ONEDNN_KIT_VARIANT"


def select_variant(request: str | None) -> InstalledVariant:
    """Return the best variant that matches `request`, ONEDNN_KIT_VARIANT and this process.

    If `request` is "" instead of None, the variable is ignored.
    """
    variable_value = os.environ.get(VARIANT_VARIABLE, "")
    origin = "load()" if request else VARIANT_VARIABLE
    request = variable_value if request is None else request
    names = _parse_request(request, origin)
    installed = _list_ranked_variants()
    loaded = next(filter(_is_loaded, installed), None)
    if origin != VARIANT_VARIABLE and not loaded:
        combined_names = names | _parse_request(variable_value, VARIANT_VARIABLE)
        if combined_names != names and not _is_contradictory(combined_names):
            origin = f"load() with {VARIANT_VARIABLE}"
            request, names = f"{request}, {variable_value}", combined_names
    description = f"{origin} requests {request.strip()}"
    candidates = [variant for variant in installed if variant.info.matches(names)]
    if not candidates:
        raise LoadError(_format_not_installed_error(names, description))
    if loaded:
        if loaded not in candidates:
            raise LoadError(
                f"{description}, but this process has already loaded {loaded.name}. Select the "
                "variant before the first load."
            )
        return loaded
    selected = _select_compatible_variant(candidates, installed, origin)
    _installed.validate_version(selected.library_path.parent.parent, selected.info.extras)
    if not names and selected.info.blas == "noblas":
        _warn_about_unused_blas(selected, installed)
    return selected


def _parse_request(request: str, origin: str) -> set[str]:
    """Return the runtime and BLAS names in `request`. `origin` is for the error message."""
    aliases = get_metadata().aliases
    tokens = re.findall(r"[^\s,_-]+", request.lower())
    if unknown_tokens := [token for token in tokens if token not in aliases]:
        choices = ", ".join(dict.fromkeys(aliases.values()))
        raise LoadError(f"{origin}: invalid value {unknown_tokens[0]!r}. Choose from: {choices}.")
    return {aliases[token] for token in tokens}


def _is_loaded(variant: InstalledVariant) -> bool:
    return _process.find_loaded_onednn(str(variant.library_path)) is not None


def _is_contradictory(names: set[str]) -> bool:
    """Return whether `names` has two runtimes or two BLAS libraries."""
    runtime_count = len(names & set(get_metadata().runtime_names))
    return runtime_count > 1 or len(names) - runtime_count > 1


def _list_ranked_variants() -> list[InstalledVariant]:
    """Return the installed variants, best first."""
    installed = _installed.find_installed_variants()
    names = (
        name
        for name, prerequisite in get_metadata().selection_order
        if name in installed and prerequisite in installed
    )
    return [installed[name] for name in dict.fromkeys(names)]


def _format_not_installed_error(names: set[str], description: str) -> str:
    metadata = get_metadata()
    matches = [info for info in metadata.variants if info.matches(names)]
    if not matches:
        available = ", ".join(info.name for info in metadata.variants)
        return f"{description}, but {metadata.name} has only {available}."
    command = format_install_command(matches[0].extras)
    if names:
        return f"{description}, which is not installed. Run: {command}"
    extras = dict.fromkeys(extra for info in matches for extra in info.extras)
    return (
        f"{metadata.name} is installed without a library. Add one of the extras "
        f"{', '.join(extras)}. For the default, run: {command}"
    )


def _select_compatible_variant(
    candidates: list[InstalledVariant], installed: list[InstalledVariant], origin: str
) -> InstalledVariant:
    """Return the first of `candidates` that can use the OpenMP runtime of this process, if any."""
    runtimes = _process.list_loaded_runtimes()
    if not runtimes:
        return candidates[0]

    def is_compatible(variant: InstalledVariant) -> bool:
        if any(runtime.family == variant.info.runtime_family for runtime in runtimes):
            return True
        # In a conda environment, a runtime can be loaded under another family's soname.
        return _process.find_loaded_runtime(variant.info.runtime_soname) is not None

    if selected := next(filter(is_compatible, candidates), None):
        return selected
    info, alternative = candidates[0].info, next(filter(is_compatible, installed), None)
    raise LoadError(
        f"this process has already loaded {runtimes[0]}, but {info.name} requires "
        f"{_process.describe_family(info.runtime_family)} ({info.runtime_soname}). Two runtimes in "
        "one process can abort it or give wrong results. "
        + _format_conflict_advice(runtimes[0].family, alternative, origin)
    )


def _format_conflict_advice(
    loaded_family: str, alternative: InstalledVariant | None, origin: str
) -> str:
    if alternative:
        return f"{alternative.name} is installed and compatible: request it with {origin}."
    for info in get_metadata().variants:
        if info.runtime_family == loaded_family:
            return f"Run: {format_install_command(info.extras)}"
    if extra := get_metadata().aliases.get(loaded_family):
        return f"These wheels were built without the extra [{extra}], which would be compatible."
    return "No extra supports that runtime: use the conda packages, which have a variant for it."


def _warn_about_unused_blas(selected: InstalledVariant, installed: list[InstalledVariant]) -> None:
    unused = [variant.info for variant in installed if variant.info.blas != selected.info.blas]
    if unused:
        warnings.warn(
            f"{unused[0].blas} is installed for {unused[0].runtime} only, so {selected.name} is "
            f"used. Set {VARIANT_VARIABLE} to select a variant.",
            RuntimeWarning,
            stacklevel=4,
        )
