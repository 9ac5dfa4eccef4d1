"""The library search rules of glibc's loader."""

import re
from collections.abc import Iterable

from toolkit.binary.loaded_binary import MAX_SEARCH_DIRECTORIES, LoadedBinary, is_absolute

_ORIGIN_PATTERN = re.compile(r"\$ORIGIN\b|\$\{ORIGIN\}")


class LoadedElf(LoadedBinary):
    @property
    def rpath(self) -> tuple[str, ...]:
        """A RUNPATH disables the binary's own RPATH, and is never inherited."""
        directories = self._expand(self.binary.rpath) if self.binary.runpath is None else ()
        return tuple(dict.fromkeys((*directories, *self.inherited)))[:MAX_SEARCH_DIRECTORIES]

    @property
    def search_directories(self) -> tuple[str, ...]:
        """The directories that the loader searches before the system directories."""
        return self.rpath if self.binary.runpath is None else self._expand(self.binary.runpath)

    def list_candidate_paths(self, name: str) -> tuple[str, ...]:
        if "/" in name:
            return self._expand([name])
        return tuple(f"{directory}/{name}" for directory in self.search_directories)

    def _expand(self, entries: Iterable[str]) -> tuple[str, ...]:
        """Substitute `$ORIGIN` in `entries`, and drop the relative paths."""
        paths = (_ORIGIN_PATTERN.sub(lambda _: self.origin, entry) for entry in entries)
        return tuple(filter(is_absolute, paths))[:MAX_SEARCH_DIRECTORIES]
