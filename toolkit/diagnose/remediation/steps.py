"""The remediation steps that a finding can have. `plan.py` merges those of all findings.

No step uninstalls a package, exports a variable or writes outside the input.
"""

import posixpath
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from toolkit.binary.metadata import Binary, Format
from toolkit.diagnose.analysis.input_analysis import Analysis
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.diagnose.remediation.commands import quote_native_command
from toolkit.diagnose.remediation.preload_commands import format_scoped_command
from toolkit.findings.finding import Finding

BACKUP_SUFFIX = ".unused"  # appended to the name of a file that a link replaces
# A finding's fix until the steps are merged, after which it is the merged command line.
PENDING_FIX = ""


class RunCommand(NamedTuple):
    command_line: str


class InstallCondaSpec(NamedTuple):
    match_spec: str


class PreloadLibrary(NamedTuple):
    """Load `library` from the startup file of the environment's Python."""

    library: Binary
    is_global: bool = True  # whether it is loaded with RTLD_GLOBAL


class SelectRuntime(NamedTuple):
    """Report the OpenMP runtime that the other steps make the only active one."""

    family: str
    location: str | None  # its absolute path, or its name if the file is unknown


Step = RunCommand | InstallCondaSpec | PreloadLibrary | SelectRuntime
Fix = str | list[Step]  # advice for the user, or the steps that resolve a finding


@dataclass(frozen=True)
class RemediableFinding(Finding):
    """A finding with steps. Its `fix` is PENDING_FIX if they resolve it, and otherwise advice."""

    steps: tuple[Step, ...] = ()


def create_finding(code: str, severity: str, message: str, fix: Fix, path: str) -> Finding:
    if isinstance(fix, str):
        return Finding(code, severity, message, fix, path)
    return RemediableFinding(code, severity, message, PENDING_FIX, path, steps=tuple(fix))


def plan_owner_update(inventory: Inventory, library: Binary) -> list[Step]:
    """Return the step that updates the conda package of `library`.

    Return no step unless `library` is in lib/, which all conda packages share.
    """
    owner = inventory.file_tree.get_owner(library.path)
    if owner and owner.package_type == "conda" and posixpath.dirname(library.path) == "lib":
        return [InstallCondaSpec(f"{owner.name}>{owner.version}")]
    return []


def plan_preload(analysis: Analysis, library: Binary, *, is_for_executable: bool) -> Fix:
    """Return the fix that loads `library` first.

    The startup file affects only Python, so for another executable the fix is a command prefix.
    """
    if is_for_executable or not analysis.supports_startup_file:
        return format_scoped_command([str(get_absolute_path(analysis.inventory, library.path))])
    return [PreloadLibrary(library)]


def plan_link(inventory: Inventory, path: str, target: Binary) -> list[Step]:
    """Return the steps that make `path` a link to `target`, and back up a binary at `path`.

    On Windows it is a hard link, because a symbolic link needs privileges.
    """
    link_path = get_absolute_path(inventory, path)
    target_path = get_absolute_path(inventory, target.path)
    is_windows = inventory.format is Format.PE
    commands: list[tuple[object, ...]] = []
    if path in inventory.binaries:
        move_args = ("move", "/Y") if is_windows else ("mv",)
        commands.append((*move_args, link_path, Path(f"{link_path}{BACKUP_SUFFIX}")))
    if is_windows:
        commands.append(("mklink", "/H", link_path, target_path))
    else:
        commands.append(("ln", "-s", target_path, link_path))
    return [RunCommand(quote_native_command(inventory, *args)) for args in commands]


def get_absolute_path(inventory: Inventory, path: str) -> Path:
    return Path(inventory.file_tree.get_install_path(path))
