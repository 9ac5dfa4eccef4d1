"""The library search rules of dyld, the macOS loader."""

import posixpath
from collections.abc import Iterable

from toolkit.binary.loaded_binary import MAX_SEARCH_DIRECTORIES, LoadedBinary, is_absolute
from toolkit.binary.metadata import Binary

_RPATH_PREFIX = "@rpath/"
_SYSTEM_DIRECTORIES = ("/usr/lib/", "/System/")  # in dyld's shared cache, not on disk
_FALLBACK_DIRECTORY = "/usr/local/lib"


class LoadedMachO(LoadedBinary):
    @property
    def rpath(self) -> tuple[str, ...]:
        """The binary's LC_RPATH entries, then those of each binary in its load chain."""
        directories = (*self._expand(self.binary.rpath), *self.inherited)
        return tuple(dict.fromkeys(directories))[:MAX_SEARCH_DIRECTORIES]

    def list_candidate_paths(self, name: str) -> tuple[str, ...]:
        if name.startswith(_RPATH_PREFIX):
            relative_path = name.removeprefix(_RPATH_PREFIX)
            return tuple(f"{directory}/{relative_path}" for directory in self.rpath)
        if name.startswith(_SYSTEM_DIRECTORIES):
            return ()
        return (*self._expand([name]), f"{_FALLBACK_DIRECTORY}/{posixpath.basename(name)}")

    def is_system_library(self, name: str) -> bool:
        if name.startswith(_RPATH_PREFIX):  # dyld tries /usr/lib last, which has the C++ runtime
            return name.removeprefix(_RPATH_PREFIX) in ("libc++.1.dylib", "libc++abi.dylib")
        return name.startswith(_SYSTEM_DIRECTORIES)

    def get_load_key(self, name: str, library: Binary) -> str:
        """dyld identifies a library by its file.

        For `@rpath/NAME`, it first reuses any loaded library with exactly that install name.
        """
        return name if name.startswith(_RPATH_PREFIX) and library.soname == name else library.path

    def _expand(self, entries: Iterable[str]) -> tuple[str, ...]:
        """Substitute `@loader_path` and `@executable_path`, and drop the relative paths."""
        variables = {"@loader_path": self.origin, "@executable_path": self.executable_directory}
        paths = []
        for entry in entries:
            first_component, separator, remainder = entry.partition("/")
            if directory := variables.get(first_component):
                paths.append(directory + separator + remainder)
            elif is_absolute(entry):
                paths.append(entry)
        return tuple(paths)
