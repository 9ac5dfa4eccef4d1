"""Read the two settings that load a library before all others on Linux.

The startup file, a `.pth` file in site-packages, applies to one environment's Python however it is
started. LD_PRELOAD applies to every process that inherits it.
"""

import ast
import contextlib
import os
import re
from pathlib import Path

from toolkit.diagnose.analysis.inventory import Inventory

STARTUP_FILE_NAME = "00-load-first.pth"  # Python reads `.pth` files in name order
LD_PRELOAD_SEPARATOR_PATTERN = re.compile(r"[:\s]")  # there is no way to quote these
_STARTUP_LINE_PATTERN = re.compile(
    r'(?m)^import ctypes, os; p = ("(?:[^"\\\n]|\\.)*");.*RTLD_(\w+)'
)


def get_ld_preload_entries() -> list[str]:
    return list(filter(None, LD_PRELOAD_SEPARATOR_PATTERN.split(os.environ.get("LD_PRELOAD", ""))))


def get_startup_file(inventory: Inventory) -> Path | None:
    """Return the startup file's path, whether or not it exists.

    Return None unless the input is an environment with its own Python and site-packages.
    """
    if inventory.is_archive:
        return None
    prefix = inventory.file_tree.path.resolve()
    directories = {path.resolve() for path in prefix.glob("lib/python3*/site-packages")}
    if not ((prefix / "bin/python").exists() and len(directories) == 1):
        return None
    site_packages = directories.pop()
    return site_packages / STARTUP_FILE_NAME if site_packages.is_relative_to(prefix) else None


def read_startup_file(inventory: Inventory) -> dict[str, bool]:
    """Map the path of each library in the startup file to whether it uses RTLD_GLOBAL."""
    if startup_file := get_startup_file(inventory):
        with contextlib.suppress(OSError, ValueError, SyntaxError):
            entries = _STARTUP_LINE_PATTERN.findall(startup_file.read_text("ascii"))
            return {ast.literal_eval(literal): mode == "GLOBAL" for literal, mode in entries}
    return {}


def format_startup_line(library_path: str, *, is_global: bool) -> str:
    """Return the line of the startup file that loads `library_path`."""
    # The line is ASCII, because Python reads a `.pth` file in the locale's encoding.
    escaped_path = library_path.encode("unicode_escape").decode().replace('"', '\\"')
    mode = "GLOBAL" if is_global else "LOCAL"
    return (
        f'import ctypes, os; p = "{escaped_path}";'
        f" os.path.exists(p) and ctypes.CDLL(p, ctypes.RTLD_{mode})"
    )
