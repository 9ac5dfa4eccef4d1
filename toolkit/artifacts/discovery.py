"""Select the file tree class for a path, and find the packages and wheels in a directory."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from toolkit.artifacts.archive import Archive
from toolkit.artifacts.conda_package import CondaPackage
from toolkit.artifacts.directory import Directory, SingleBinary
from toolkit.artifacts.file_tree import CorruptArtifactError, FileTree
from toolkit.artifacts.generic_archive import (
    GenericArchive,
    UnsupportedArchiveError,
    open_generic_archive,
)
from toolkit.artifacts.wheel import Wheel
from toolkit.core.errors import InputError

_ARCHIVE_CLASSES: dict[str, type[Archive]] = {
    ".conda": CondaPackage,
    ".tar.bz2": CondaPackage,
    ".whl": Wheel,
}
# Other archives that can contain libraries. A directory scan does not open them.
OTHER_ARCHIVE_PATTERN = re.compile(
    r"(?is).*\.(zip|egg|jar|7z|rar|deb|rpm|nupkg|tar|t[gbx]z2?|tar\.(gz|xz|zst|lzma))"
)
_BUILDER_DIRECTORIES = ("bld", "broken", "src_cache", "build_cache")  # in an output channel


@dataclass
class DirectoryScan:
    """The packages and wheels in a directory, and the paths that may contain more."""

    archives: list[Path] = field(default_factory=list)
    read_errors: dict[Path, str] = field(default_factory=dict)  # the reason for each skipped path
    other_archives: list[Path] = field(default_factory=list)  # such as a .zip file
    other_files: list[Path] = field(default_factory=list)  # such as an index
    builder_directories: list[Path] = field(default_factory=list)  # not scanned


def get_archive_class(name: str) -> type[Archive] | None:
    """Return `CondaPackage`, `Wheel` or None, according to the suffix of the file name."""
    name = name.lower()
    for suffix, archive_class in _ARCHIVE_CLASSES.items():
        if name.endswith(suffix):
            return archive_class
    return None


def open_file_tree(path: Path) -> FileTree:
    """Return the file tree for a directory, package, archive or binary. Nothing is extracted."""
    if path.is_dir():
        return Directory(path)
    if not path.is_file():
        raise InputError(f"{path} {'is not a regular file' if path.exists() else 'does not exist'}")
    archive_class = get_archive_class(path.name)
    if archive_class and not path.name.lower().endswith(".tar.bz2"):
        return archive_class(path)
    generic_archive = open_generic_archive(path)
    if archive_class and (not generic_archive or _is_possible_conda_package(generic_archive)):
        return archive_class(path)
    if generic_archive:
        return generic_archive
    if OTHER_ARCHIVE_PATTERN.fullmatch(path.name):
        raise UnsupportedArchiveError(path)
    return SingleBinary(path)


def _is_possible_conda_package(archive: GenericArchive) -> bool:
    """A .tar.bz2 file is a generic archive only if it is readable to its end and has no info/."""
    try:
        return any(member.path.startswith("info/") for member in archive.iter_members())
    except CorruptArtifactError:
        return True


def open_archive(path: Path) -> Archive:
    """Return a conda package or a wheel. Raise `InputError` for any other path."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not (path.is_file() and (archive_class := get_archive_class(path.name))):
        raise InputError(f"{path} is not a .conda, .tar.bz2 or .whl file")
    return archive_class(path)


def scan_directory(root: Path, *, recursive: bool = False) -> DirectoryScan:
    """Scan a channel's layout: `root`, its subdirectories and `simple/NAME/`.

    With `recursive`, scan every deeper directory too, but follow no symlink outside that layout.
    """
    scan, directories = DirectoryScan(), [root]
    for directory in directories:  # the loop appends to the list
        try:
            entries = list(os.scandir(directory))
        except OSError as error:
            scan.read_errors[directory] = str(error.strerror)
            continue
        has_channel_subdirectories = directory in (root, root / "simple")
        for entry in entries:
            path = directory / entry.name
            if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises PermissionError)
                _add_file(scan, path)
            elif directory == root and entry.name in _BUILDER_DIRECTORIES:
                scan.builder_directories.append(path)
            elif has_channel_subdirectories or (recursive and not entry.is_symlink()):
                directories.append(path)
            elif recursive and not path.resolve().is_relative_to(root.resolve()):
                scan.read_errors[path] = "it is a link to an external directory"
    scan.archives.sort()
    return scan


def _add_file(scan: DirectoryScan, path: Path) -> None:
    is_regular_file = os.path.isfile(path)  # noqa: PTH113 (Path.is_file raises PermissionError)
    if get_archive_class(path.name):
        if is_regular_file:
            scan.archives.append(path)
        else:
            scan.read_errors[path] = "it is not an accessible regular file"
    elif OTHER_ARCHIVE_PATTERN.fullmatch(path.name):
        scan.other_archives.append(path)
    elif is_regular_file:
        scan.other_files.append(path)
