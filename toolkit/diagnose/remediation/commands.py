"""Format fix commands for the input's operating system and package manager."""

import contextlib
import posixpath
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from toolkit.artifacts import Package
from toolkit.artifacts.wheel import KIT_DIRECTORY_PREFIX
from toolkit.binary.metadata import Format
from toolkit.conda.prefix_layout import HISTORY_PATH
from toolkit.core.formatting import quote_shell_command
from toolkit.diagnose.analysis.inventory import Inventory

_CONDA_EXECUTABLES = ("conda", "mamba", "micromamba")
_HISTORY_COMMAND_PATTERN = re.compile(
    rb"(?m)^# cmd: .*?\b(micromamba|mamba|conda)\b\S* (?:create|install|env)"
)
_PYTHON_PATHS = ("bin/python", "Scripts/python.exe", "python.exe")


def quote_native_command(inventory: Inventory, *args: object) -> str:
    """Return a command line for the input's shell: cmd.exe on Windows, and sh elsewhere."""
    if inventory.format is not Format.PE:
        return quote_shell_command(*args)
    return " ".join(map(_quote_windows_arg, args))


def format_conda_install(inventory: Inventory, *match_specs: object) -> str:
    """Return the command that installs `match_specs` from conda-forge.

    A solver may remove a conflicting package. micromamba has a flag that forbids it; conda and
    mamba show their plan and ask for confirmation.
    """
    is_micromamba = _detect_conda_executable(inventory) == "micromamba"
    flags = ("-y", "--no-allow-uninstall") if is_micromamba else ()
    return _format_conda_command(inventory, *flags, "-c", "conda-forge", *match_specs)


def find_recorded_owner(inventory: Inventory, install_paths: Iterable[str]) -> Package | None:
    """Return the installed package whose RECORD or conda-meta file lists one of `install_paths`."""
    if inventory.is_archive:
        return None
    root = inventory.file_tree.get_install_path("")
    paths = (posixpath.normpath(path).removeprefix(root) for path in install_paths)
    return next(filter(None, map(inventory.file_tree.get_owner, paths)), None)


def format_reinstall(inventory: Inventory, package: Package) -> str:
    """Return the fix that restores the files of `package`, and changes no other package."""
    flags = ("--force-reinstall", "--no-deps")
    if package.package_type == "conda":
        match_spec = f"{package.name}=={package.version}={package.build}"
        return _format_conda_command(inventory, *flags, match_spec)
    prefix = inventory.file_tree.path.absolute()
    python = next((prefix / path for path in _PYTHON_PATHS if (prefix / path).exists()), None)
    # Without the input's own Python, pip would change the active environment. The toolkit's wheels
    # are private, so pip's default index could supply another project of the same name.
    if not python or _is_toolkit_wheel(inventory, package):
        return f"install {package} into {prefix} again, from its original source"
    return _format_pip_command(inventory, python, *flags, f"{package.name}=={package.version}")


def format_file_edit(inventory: Inventory, path: str, *commands: Sequence[object]) -> str:
    """Return a command that runs `commands` on a copy of `path`, and then replaces `path` with it.

    conda and uv link one file into many environments, and an in-place edit would change them all.
    """
    original_path = Path(inventory.file_tree.get_install_path(path))
    copy_path = Path(f"{original_path}.edited")
    all_commands = [
        ("cp", "-p", original_path, copy_path),
        *((*args, copy_path) for args in commands),
        ("mv", copy_path, original_path),
    ]
    return " && ".join(quote_shell_command(*args) for args in all_commands)


def format_retag(inventory: Inventory, platform_tag: str) -> str:
    """Return the command that sets the `platform_tag` of the input, which is a wheel."""
    return quote_shell_command(
        "python", "-m", "wheel", "tags", "--platform-tag", platform_tag, inventory.file_tree.path
    )


def _quote_windows_arg(arg: object) -> str:
    text = str(arg).replace("/", "\\") if isinstance(arg, Path) else str(arg)
    return text if re.fullmatch(r"[\w./-]+", text) else '"' + text.replace('"', "") + '"'


def _is_toolkit_wheel(inventory: Inventory, package: Package) -> bool:
    file_tree = inventory.file_tree
    return any(
        KIT_DIRECTORY_PREFIX in path and file_tree.get_owner(path) is package
        for path in (*inventory.binaries, *inventory.headers, *file_tree.read_errors)
    )


def _format_pip_command(inventory: Inventory, python: Path, *install_args: object) -> str:
    args: tuple[object, ...]
    if re.search(rb"(?m)^uv *=", _read_file(inventory, "pyvenv.cfg") or b""):
        args = ("uv", "pip", "install", "--python", python)
    elif any(package.name == "pip" for package in inventory.file_tree.packages):
        args = (python, "-m", "pip", "install")
    else:
        args = ("pip", "--python", python, "install")
    return quote_native_command(inventory, *args, *install_args)


def _format_conda_command(inventory: Inventory, *install_args: object) -> str:
    executable, prefix = _detect_conda_executable(inventory), inventory.file_tree.path.absolute()
    return quote_native_command(inventory, executable, "install", "-p", prefix, *install_args)


def _detect_conda_executable(inventory: Inventory) -> str:
    """Return the client that last changed the environment, or else one that is on PATH."""
    history = _read_file(inventory, HISTORY_PATH)
    if history is None:
        return "conda"
    if executables := _HISTORY_COMMAND_PATTERN.findall(history):
        return str(executables[-1].decode())
    return next(filter(shutil.which, _CONDA_EXECUTABLES), "conda")


def _read_file(inventory: Inventory, path: str) -> bytes | None:
    with contextlib.suppress(OSError):
        return (inventory.file_tree.path / path).read_bytes()
    return None
