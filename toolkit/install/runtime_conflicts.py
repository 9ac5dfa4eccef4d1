"""Find the packages that require a different OpenMP runtime than a variant."""

from collections.abc import Collection

from toolkit.core.formatting import format_truncated_list
from toolkit.install.solver import Solution
from toolkit.model.packages import RUNTIME_PACKAGES, is_managed_package
from toolkit.model.runtime_requirements import find_forced_runtime
from toolkit.model.variant import Variant

_MAX_LISTED_NAMES = 4


def find_runtime_conflicts(variant: Variant, solution: Solution) -> dict[str, str]:
    """Map each conflicting package's name to the family of the runtime that it requires."""
    if not variant.runtime.family:
        return {}
    return {
        name: str(runtime.family)
        for name, record in solution.items()
        if not is_managed_package(name) and name not in RUNTIME_PACKAGES
        for dependency in record.depends
        if (runtime := find_forced_runtime(dependency, variant.platform))
        and runtime is not variant.runtime
    }


def describe_runtime_conflict(
    variant: Variant, solution: Solution, requested_names: Collection[str]
) -> str | None:
    """Return a message that lists `requested_names` first, or None if there is no conflict."""
    if not (conflicts := find_runtime_conflicts(variant, solution)):
        return None
    names = sorted(conflicts, key=lambda name: (name not in requested_names, name))
    verb = "require" if len(names) > 1 else "requires"
    return (
        f"{variant.name} uses the {variant.runtime.family} OpenMP runtime, but "
        f"{format_truncated_list(names, _MAX_LISTED_NAMES)} {verb} the {conflicts[names[0]]} "
        "runtime, and a process must load only one"
    )
