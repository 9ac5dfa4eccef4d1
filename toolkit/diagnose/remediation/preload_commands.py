"""Commands that load a library before all others on Linux.

They set LD_PRELOAD for one command only: an exported variable would affect other environments.
"""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from toolkit.core.formatting import quote_shell_command
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.diagnose.analysis.preloads import (
    LD_PRELOAD_SEPARATOR_PATTERN,
    format_startup_line,
    get_ld_preload_entries,
    get_startup_file,
    read_startup_file,
)


def format_startup_file_command(inventory: Inventory, libraries: Mapping[str, bool]) -> str:
    """Return a command that puts `libraries` first in the startup file.

    `libraries` maps each path to whether the library is loaded with RTLD_GLOBAL.
    """
    entries = {**libraries, **read_startup_file(inventory), **libraries}
    lines = (format_startup_line(path, is_global=is_global) for path, is_global in entries.items())
    startup_file = get_startup_file(inventory)
    # Renaming does not modify a startup file that a cloned environment shares through a link.
    temp_file = f"{startup_file}.new"
    print_command = quote_shell_command("printf", r"%s\n", *lines)
    rename_command = quote_shell_command("mv", temp_file, startup_file)
    return f"{print_command} > {quote_shell_command(temp_file)} && {rename_command}"


def format_scoped_command(
    libraries: Sequence[str] = (),
    *,
    library_directories: Iterable[str] = (),
    command: str | None = None,
) -> str:
    """Return `command`, prefixed to preload `libraries` and to search `library_directories`.

    Without `command`, the result has a placeholder for it.
    """
    directories = list(library_directories)
    if any(map(LD_PRELOAD_SEPARATOR_PATTERN.search, libraries)):
        directories += [str(Path(library).parent) for library in libraries]
        libraries = [Path(library).name for library in libraries]
    args = ["env"]
    if directories:
        inherited_path = '"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"'
        args.append(f"LD_LIBRARY_PATH={_quote_path_list(*directories)}{inherited_path}")
    if libraries:
        args.append(f"LD_PRELOAD={_quote_path_list(*libraries, *get_ld_preload_entries())}")
    return " ".join((*args, command or "PROGRAM  # start your program this way"))


def format_ld_preload_reset(removed_entries: Iterable[str]) -> str:
    """Return a command that removes `removed_entries` from the current shell's LD_PRELOAD."""
    removed = set(removed_entries)
    remaining = [entry for entry in get_ld_preload_entries() if entry not in removed]
    return f"LD_PRELOAD={_quote_path_list(*remaining)}" if remaining else "unset LD_PRELOAD"


def _quote_path_list(*entries: str) -> str:
    return shlex.quote(":".join(dict.fromkeys(entries)))
