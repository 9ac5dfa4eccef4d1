"""What the Linux host adds to an input: its glibc, system libraries and loader variables."""

import contextlib
import os
import posixpath
import re
import sys
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from toolkit.artifacts import CondaPackage, Directory, Wheel
from toolkit.artifacts.binaries import read_binary
from toolkit.binary.loaded_binary import is_absolute
from toolkit.binary.metadata import Binary, Format
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.diagnose.analysis.loader import Process
from toolkit.diagnose.analysis.preloads import get_ld_preload_entries, read_startup_file

_LDCONFIG_CACHE_PATH = Path("/etc/ld.so.cache")
_DEFAULT_LIBRARY_DIRECTORIES = ("/lib64", "/usr/lib64", "/lib", "/usr/lib")
_PYINSTALLER_MARKER_FILE = "base_library.zip"


class Host:
    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._binaries_by_path: dict[str, Binary | None] = {}
        self._system_libraries: dict[object, Binary | None] = {}
        # A package must work on any host, so the libraries of this one do not count for it.
        self._is_package = isinstance(inventory.file_tree, CondaPackage | Wheel)

    @cached_property
    def glibc_version(self) -> tuple[int, ...] | None:
        if sys.platform == "linux":
            with contextlib.suppress(ValueError, OSError):  # as with musl
                version_text = os.confstr("CS_GNU_LIBC_VERSION") or ""
                return tuple(map(int, re.findall(r"\d+", version_text)[:2])) or None
        return None

    @cached_property
    def python_preloads(self) -> list[Binary]:
        """The libraries that the environment's Python loads first, in lookup order."""
        return [*self.ld_preload_libraries.values(), *self._startup_file_libraries]

    @cached_property
    def ld_preload_libraries(self) -> dict[str, Binary]:
        """The library that each entry of LD_PRELOAD resolves to."""
        libraries = {}
        for entry in get_ld_preload_entries():
            paths = [entry]
            if "/" not in entry:
                paths = [f"{directory}/{entry}" for directory in self._library_path]
                paths += self._ldconfig_paths.get(entry, ())
            if library := next(filter(None, map(self._read_binary, paths)), None):
                libraries[entry] = library
        return libraries

    def is_target_of(self, binary: Binary) -> bool:
        """Return whether `binary` is checked against this host.

        That is so if the input is not a package, and the host has a glibc for its architecture.
        """
        return not self._is_package and bool(self.find_system_library("libc.so.6", binary))

    def find_system_library(self, name: str, dependent: Binary) -> Binary | None:
        """Return the library `name` for `dependent`, from ldconfig's cache or a default path."""
        if dependent.format is not Format.ELF or not self.glibc_version:
            return None
        if (key := (name, dependent.elf_machine)) not in self._system_libraries:
            libc_directories = map(posixpath.dirname, self._ldconfig_paths.get("libc.so.6", ()))
            directories = (*libc_directories, *_DEFAULT_LIBRARY_DIRECTORIES)
            default_paths = (f"{directory}/{name}" for directory in directories)
            paths = (*self._ldconfig_paths.get(name, ()), *default_paths)
            self._system_libraries[key] = self._find_compatible_library(paths, dependent)
        return self._system_libraries[key]

    def find_on_library_path(self, name: str, dependent: Binary) -> Binary | None:
        paths = (f"{directory}/{name}" for directory in self._library_path)
        return self._find_compatible_library(paths, dependent)

    def find_library(self, name: str, dependent: Binary) -> Binary | None:
        """Return the library that the loader uses for `name` if the input has none."""
        library = self.find_on_library_path(name, dependent)
        return library or self.find_system_library(name, dependent)

    def get_preloads(self, process: Process) -> list[Binary]:
        """Return the libraries that `process` loads before all others, in lookup order."""
        if self._inventory.is_archive or process.format is not Format.ELF:
            return []
        first_node = next(iter(process.loaded.values()), None)
        if first_node and first_node.binary.is_executable:
            return list(self.ld_preload_libraries.values())
        return self.python_preloads

    def is_external_preload(self, library: Binary) -> bool:
        """Return whether only LD_PRELOAD loads `library`, from neither the input nor the system."""
        return (
            is_absolute(library.path)
            and library in self.ld_preload_libraries.values()
            and library is not self.find_system_library(library.soname or library.name, library)
            and library not in self._startup_file_libraries
        )

    @cached_property
    def _startup_file_libraries(self) -> list[Binary]:
        return list(filter(None, map(self._read_binary, read_startup_file(self._inventory))))

    @cached_property
    def _library_path(self) -> list[str]:
        """LD_LIBRARY_PATH, to which a PyInstaller application prepends its directory at startup."""
        application_directories = [
            posixpath.dirname(self._inventory.file_tree.get_install_path(path))
            for path in self._inventory.nested_archives
            if posixpath.basename(path) == _PYINSTALLER_MARKER_FILE
        ]
        entries = re.split("[:;]", os.environ.get("LD_LIBRARY_PATH", ""))
        return [*application_directories, *filter(None, entries)]

    @cached_property
    def _ldconfig_paths(self) -> dict[str, list[str]]:
        """The paths in ldconfig's cache, by file name."""
        paths: dict[str, list[str]] = {}
        with contextlib.suppress(OSError):
            for encoded_path in re.findall(rb"(?<=\0)/[^\0]+", _LDCONFIG_CACHE_PATH.read_bytes()):
                path = os.fsdecode(encoded_path)
                paths.setdefault(posixpath.basename(path), []).append(path)
        return paths

    def _find_compatible_library(self, paths: Iterable[str], dependent: Binary) -> Binary | None:
        for library in map(self._read_binary, paths):
            if library and library.elf_machine == dependent.elf_machine:
                return library
        return None

    def _read_binary(self, path: str) -> Binary | None:
        if path not in self._binaries_by_path:
            binary = self._inventory.find_binary(path)
            if not binary and self._inventory.is_archive and os.path.isfile(path):  # noqa: PTH113
                root_directory = Directory(Path("/"))
                member = root_directory.get_external_member(path)
                binary = read_binary(root_directory, member) if member else None
            self._binaries_by_path[path] = binary
        return self._binaries_by_path[path]
