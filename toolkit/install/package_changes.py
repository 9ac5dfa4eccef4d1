"""The difference between an installed environment and a solution."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from toolkit.conda.prefix_layout import CLOBBERS_DIRECTORY
from toolkit.conda.records import RepoDataRecord
from toolkit.install.environment import InstalledEnvironment
from toolkit.install.solver import Solution, collect_dependencies
from toolkit.install.unowned_files import get_site_packages
from toolkit.model.packages import is_managed_package

_CLOBBER_PREFIX_PATTERN = re.compile(rf"^{CLOBBERS_DIRECTORY}/[^/]+/")


@dataclass(frozen=True)
class PackageChanges:
    """A replaced package is in both `added` and `removed`."""

    added: list[RepoDataRecord]
    removed: list[RepoDataRecord]
    unchanged: list[RepoDataRecord]
    incomplete_names: list[str]  # of the unchanged packages that have missing files


def compute_changes(
    prefix: Path, environment: InstalledEnvironment, solution: Solution
) -> PackageChanges:
    old_records = environment.records
    unchanged_names = {
        name
        for name in old_records.keys() & solution
        if _get_identity(old_records[name]) == _get_identity(solution[name])
    }
    managed_names = [
        name for name, record in solution.items() if is_managed_package(name, str(record.build))
    ]
    # Only oneDNN and its dependencies are checked: pip deletes other packages' files on purpose.
    incomplete_names = [
        name
        for name in sorted(unchanged_names & collect_dependencies(managed_names, solution))
        if not all(os.path.lexists(f"{prefix}/{path}") for path in environment.list_files(name))
    ]
    return PackageChanges(
        added=[solution[name] for name in sorted(solution.keys() - unchanged_names)],
        removed=[old_records[name] for name in sorted(old_records.keys() - unchanged_names)],
        unchanged=[old_records[name] for name in sorted(unchanged_names)],
        incomplete_names=incomplete_names,
    )


def find_packages_to_relink(
    environment: InstalledEnvironment, solution: Solution, changes: PackageChanges
) -> list[str]:
    """Return the names of the unchanged packages that must be linked again.

    Such a package has missing files, shares a path with a removed package, or is a noarch Python
    package whose site-packages directory changes.
    """
    names = set(changes.incomplete_names)
    if not changes.removed:
        return sorted(names)
    removed_names = {record.name.normalized for record in changes.removed}
    removed_paths = {path for name in removed_names for path in environment.list_files(name)}
    old_python, new_python = environment.records.get("python"), solution.get("python")
    is_site_packages_moved = get_site_packages(old_python) != get_site_packages(new_python)
    for name in environment.records.keys() - removed_names:
        paths = (_CLOBBER_PREFIX_PATTERN.sub("", path) for path in environment.list_files(name))
        is_moved = is_site_packages_moved and solution[name].noarch.python
        if is_moved or not removed_paths.isdisjoint(paths):
            names.add(name)
    return sorted(names)


def _get_identity(record: RepoDataRecord) -> tuple[object, ...]:
    return str(record.version), record.build, record.sha256
