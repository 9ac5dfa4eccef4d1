"""A binary in a simulated process. Each format's `search_path.py` adds its loader's rules."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass

from toolkit.binary.metadata import Binary

MAX_SEARCH_DIRECTORIES = 256
_ABSOLUTE_PATH_PATTERN = re.compile(r"([A-Za-z]:)?/")


def is_absolute(location: str) -> bool:
    """`location` has forward slashes on every system, after a drive letter on Windows."""
    return bool(_ABSOLUTE_PATH_PATTERN.match(location))


@dataclass(frozen=True, eq=False)
class LoadedBinary(ABC):
    binary: Binary
    origin: str  # the directory in which the loader found it, before resolving symlinks
    inherited: tuple[str, ...] = ()  # the search directories of the binaries that loaded it
    parent: "LoadedBinary | None" = None
    executable_directory: str = ""  # of the process's executable; empty if unknown

    @property
    def chain(self) -> tuple[str, ...]:
        """The paths of the binaries from `root` to this one."""
        paths: list[str] = []
        node: LoadedBinary | None = self
        while node:
            paths.append(node.binary.path)
            node = node.parent
        return tuple(reversed(paths))

    @property
    def root(self) -> Binary:
        """The binary that was loaded explicitly, and started the chain."""
        node = self
        while node.parent:
            node = node.parent
        return node.binary

    @property
    @abstractmethod
    def rpath(self) -> tuple[str, ...]:
        """The search directories that this binary's dependencies inherit."""

    @abstractmethod
    def list_candidate_paths(self, name: str) -> tuple[str, ...]:
        """Return the paths that the loader tries, in order, for the needed library `name`."""

    def is_system_library(self, name: str) -> bool:
        """Return whether the operating system always provides `name`. Linux guarantees none."""
        return False

    def get_load_key(self, name: str, library: Binary) -> str:
        """Return the key by which the loader decides whether `library` is already loaded."""
        return name
