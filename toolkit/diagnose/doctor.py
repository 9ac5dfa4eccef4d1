"""`doctor`: report what an environment, package or library contains, and whether it will load."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from toolkit.artifacts import Directory, PackageSet, open_file_tree
from toolkit.artifacts.discovery import scan_directory
from toolkit.core.context import Context
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.diagnose.checks.imports import add_import_findings
from toolkit.diagnose.checks.runner import create_report
from toolkit.diagnose.defaults import DEFAULT_IMPORT_TIMEOUT
from toolkit.findings.report import Report


def doctor(
    path: Path | str,
    *,
    imports: Sequence[str] = (),
    timeout: float = DEFAULT_IMPORT_TIMEOUT,
    context: Context | None = None,
) -> Report:
    """Return the report on the environment, directory, archive or library at `path`.

    No code from `path` runs unless `imports` names modules. Those are imported in order by the
    environment's own Python, in a child process that is killed after `timeout` seconds.
    """
    if context is None:
        with Context() as context:
            return doctor(path, imports=imports, timeout=timeout, context=context)
    file_tree = open_file_tree(Path(path))
    if not imports:
        return create_report(Inventory(file_tree))
    from toolkit.diagnose.analysis.imports import create_import_request, run_imports

    request = create_import_request(file_tree, imports, timeout)
    inventory = Inventory(file_tree)
    report = create_report(inventory)
    return add_import_findings(report, inventory, run_imports(context, request, inventory))


def create_reports(path: Path | str) -> list[Report]:
    """Like `doctor`, but with a separate report for each package or wheel in a plain directory."""
    file_tree = open_file_tree(Path(path))
    inventory = Inventory(file_tree)
    if not isinstance(file_tree, Directory) or file_tree.artifact_type != "folder":
        return [create_report(inventory)]
    unowned_archives = {
        relative_path: archive_path
        for archive_path in scan_directory(file_tree.path, recursive=True).archives
        if not file_tree.get_owner(
            relative_path := archive_path.relative_to(file_tree.path).as_posix()
        )
    }
    packages = PackageSet(unowned_archives.values())
    reports = [create_report(Inventory(archive), packages) for archive in packages.archives]
    directory_report = create_report(inventory, reported_archives=unowned_archives)
    if inventory.binaries or directory_report.headers or directory_report.findings or not reports:
        reports.insert(0, directory_report)
    return reports


def get_active_environment() -> Path:
    """Return the active virtual or conda environment, or else the prefix of this Python.

    If both are active, the one that was activated last comes first on PATH.
    """
    prefixes = [
        Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name)
    ]
    for directory in os.get_exec_path():
        if Path(directory).parent in prefixes:
            return Path(directory).parent
    return prefixes[0] if prefixes else Path(sys.prefix)
