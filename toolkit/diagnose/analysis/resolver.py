"""Resolve dependencies and symbols against the input's and the host's libraries together."""

from collections.abc import Iterable, Iterator

from toolkit.artifacts import Package
from toolkit.binary.library_categories import is_cxx_runtime, is_glibc
from toolkit.binary.loaded_binary import LoadedBinary
from toolkit.binary.metadata import Binary, Format
from toolkit.diagnose.analysis.entry_points import find_python_library_references
from toolkit.diagnose.analysis.host import Host
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.diagnose.analysis.loader import Dependency, Loader, Process


class Resolver:
    def __init__(self, inventory: Inventory, loader: Loader, host: Host) -> None:
        self._inventory, self._host = inventory, host
        self.dependencies = [
            dependency for dependency in loader.dependencies if is_loadable(dependency.dependent)
        ]
        self._referenced_stems: dict[frozenset[Package], set[str]] = {}
        self._last_definers: dict[str, Binary | None] = {}  # by symbol
        self._dependencies_by_node: dict[LoadedBinary, list[Dependency]] = {}
        for dependency in loader.dependencies:
            self._dependencies_by_node.setdefault(dependency.node, []).append(dependency)

    def find_provider(self, dependency: Dependency) -> Binary | None:
        """Return the library that satisfies `dependency`.

        The order is glibc's: preloaded libraries, RPATH, LD_LIBRARY_PATH, RUNPATH, the system.
        """
        dependent, name = dependency.dependent, dependency.name
        if dependent.format is not Format.ELF or not self._host.is_target_of(dependent):
            return dependency.target
        for library in self._host.get_preloads(dependency.process):
            if library.soname == name:
                return library
        if dependency.target and dependent.runpath is None:
            return dependency.target
        return (
            self._host.find_on_library_path(name, dependent)
            or dependency.target
            or self._host.find_system_library(name, dependent)
        )

    def get_referenced_stems(self, *binaries: Binary) -> set[str]:
        """Return the library stems that the Python code of the owners of `binaries` may open."""
        get_owner = self._inventory.file_tree.get_owner
        owners = frozenset(filter(None, (get_owner(binary.path) for binary in binaries)))
        if owners and owners not in self._referenced_stems:
            references = find_python_library_references(self._inventory, owners)
            self._referenced_stems[owners] = {stem for _, stem in references}
        return self._referenced_stems.get(owners, set())

    def get_lookup_scope(self, process: Process, node: LoadedBinary) -> list[Binary] | None:
        """Return the binaries that are searched for `node`'s symbols, or None if one is unknown."""
        scope = [node.binary, node.root, *self._host.get_preloads(process)]
        visited = set(scope)
        for binary in scope:  # breadth-first search
            for library in self._iter_providers(process, binary):
                if not library or library.corruption:
                    return None
                if library not in visited:
                    visited.add(library)
                    scope.append(library)
        return scope

    def iter_undefined_symbols(self, symbols: Iterable[str], scope: list[Binary]) -> Iterator[str]:
        """Yield the `symbols` that no binary in `scope` exports."""
        scope_set = set(scope)
        for symbol in symbols:
            # Many binaries import the same symbols, so the last definer is tried first.
            if self._last_definers.get(symbol) not in scope_set:
                definer = next((binary for binary in scope if symbol in binary.exports), None)
                self._last_definers[symbol] = definer
                if not definer:
                    yield symbol

    def _iter_providers(self, process: Process, binary: Binary) -> Iterator[Binary | None]:
        node = process.loaded.get(binary.path)
        if not node:  # a system library
            yield from (self._host.find_library(name, binary) for name in binary.needed)
            return
        for dependency in self._dependencies_by_node.get(node, ()):
            library = self.find_provider(dependency)
            if not library and (is_glibc(dependency.name) or is_cxx_runtime(dependency.name)):
                # This host's copy represents the one that every host has.
                library = self._host.find_system_library(dependency.name, binary)
            yield library


def is_loadable(binary: Binary) -> bool:
    """Return False for a file in a compiler's sysroot, which is only linked against."""
    return "/sysroot/" not in binary.path
