"""Resolve an artifact's symbols against the oneDNN and BLAS libraries in its dependencies.

A solver may select any build that the requirements allow, so every such build is examined.
"""

import functools
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from toolkit.artifacts import Archive, CondaPackage, CorruptArtifactError, PackageSet, Wheel
from toolkit.artifacts.binaries import open_binary
from toolkit.binary.elf.symbol_versions import read_versioned_exports, read_versioned_imports
from toolkit.binary.library_categories import is_cxx_runtime, is_glibc, is_numeric_library
from toolkit.binary.library_names import get_openmp_family, is_onednn_library
from toolkit.binary.metadata import Binary, Format
from toolkit.binary.reader import FormatError
from toolkit.diagnose.analysis.dependency_search import (
    DependencyFetcher,
    DependencySearch,
    requires_kit,
)
from toolkit.diagnose.analysis.host import Host
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.diagnose.analysis.resolver import is_loadable

_SymbolT = TypeVar("_SymbolT")
# oneDNN's C API, and the members, vtables and type information of its C++ namespaces.
_ONEDNN_SYMBOL_PATTERN = re.compile(r"(dnnl|mkldnn)_|_Z(T[VIS])?N[KRO]*(4dnnl|6mkldnn)")
_OPENMP_SYMBOL_PATTERN = re.compile(r"(GOMP|GOACC|_*kmpc?|omp|acc)_")
_VERSIONED_LIBRARY_PATTERN = re.compile(r".*\.so\.\d+")


@dataclass(frozen=True)
class MissingSymbols:
    dependent: Binary
    names: list[str]  # symbols and symbol versions
    is_attributed: bool  # they must come from the library, and not from any loaded binary


@dataclass(frozen=True)
class LibraryProvider:
    """An allowed dependency that contains a file with the needed name."""

    archive: Archive
    is_readable: bool  # whether that file could be parsed
    missing_symbols: Sequence[MissingSymbols] = ()


@dataclass(frozen=True)
class ExternalLibrary:
    """A oneDNN or a BLAS that the artifact needs and does not bundle."""

    name: str
    dependents: list[Binary]
    providers: list[LibraryProvider]
    # The allowed dependencies that contain oneDNN only under other sonames, with those sonames.
    incompatible_builds: dict[Archive, list[str]]

    @property
    def is_onednn(self) -> bool:
        return is_onednn_library(self.name)


@dataclass(frozen=True)
class DependencyAnalysis:
    libraries: Sequence[ExternalLibrary]
    requires_providers: bool  # whether an unresolved library is a finding

    @property
    def unresolved_libraries(self) -> list[str]:
        """The names of the oneDNN libraries with no provider, or with an unreadable one."""
        return [
            library.name
            for library in self.libraries
            if library.is_onednn
            and not (library.providers and all(item.is_readable for item in library.providers))
        ]

    @property
    def has_readable_provider(self) -> bool:
        return any(item.is_readable for library in self.libraries for item in library.providers)


class DependencyAnalyzer:
    """Reads each dependency once for all the artifacts in `packages`."""

    def __init__(
        self, packages: PackageSet, fetch_dependencies: DependencyFetcher | None = None
    ) -> None:
        self._packages = packages
        self._search = DependencySearch(packages, fetch_dependencies)
        self._read_inventory = functools.cache(Inventory)
        self._index_paths = functools.cache(_index_paths)
        self._read_exports = functools.cache(_read_exports)

    def analyze(self, inventory: Inventory, *, requires_providers: bool) -> DependencyAnalysis:
        return DependencyAnalysis(self._resolve_libraries(inventory), requires_providers)

    def _resolve_libraries(self, inventory: Inventory) -> list[ExternalLibrary]:
        archive = inventory.file_tree
        if not (dependents_by_library := _find_external_libraries(inventory)):
            return []
        if isinstance(archive, CondaPackage):
            needs_onednn = any(map(is_onednn_library, dependents_by_library))
            candidates: Sequence[Archive] = self._find_builds(archive, needs_onednn=needs_onednn)
        elif isinstance(archive, Wheel) and requires_kit(archive, self._packages):
            candidates = self._search.find_kit_wheels(archive)
        else:
            return []
        return [
            self._resolve_library(inventory, name, dependents, candidates)
            for name, dependents in dependents_by_library.items()
        ]

    def _find_builds(self, package: CondaPackage, *, needs_onednn: bool) -> list[CondaPackage]:
        """Continue to the next source only while a needed oneDNN has not been found."""
        candidates: list[CondaPackage] = []
        for builds in self._search.iter_conda_builds(package):
            candidates += builds
            if not needs_onednn or any(map(self._list_onednn_sonames, builds)):
                break
        return candidates

    def _list_onednn_sonames(self, archive: Archive) -> list[str]:
        return [
            name
            for name in self._index_paths(archive)
            if is_onednn_library(name) and _VERSIONED_LIBRARY_PATTERN.fullmatch(name)
        ]

    def _resolve_library(
        self,
        inventory: Inventory,
        name: str,
        dependents: list[Binary],
        candidates: Sequence[Archive],
    ) -> ExternalLibrary:
        archives = [archive for archive in candidates if name in self._index_paths(archive)]
        package_names = {archive.package.name for archive in archives}
        incompatible_builds = {
            archive: sonames
            for archive in candidates
            if is_onednn_library(name)
            and archive not in archives
            and (not archives or archive.package.name in package_names)
            and (sonames := self._list_onednn_sonames(archive))
        }
        providers = [
            self._inspect_provider(inventory, name, dependents, archive) for archive in archives
        ]
        return ExternalLibrary(name, dependents, providers, incompatible_builds)

    def _inspect_provider(
        self, inventory: Inventory, name: str, dependents: list[Binary], archive: Archive
    ) -> LibraryProvider:
        provider = self._read_inventory(archive)
        install_path = archive.get_install_path(self._index_paths(archive)[name])
        library = provider.find_binary(install_path) if provider.is_complete else None
        if not library or library.corruption:
            return LibraryProvider(archive, is_readable=False)
        results = (
            self._find_missing_symbols(inventory, dependent, name, provider, library)
            for dependent in dependents
        )
        missing_symbols = [result for result in results if result.names]
        return LibraryProvider(archive, is_readable=True, missing_symbols=missing_symbols)

    def _find_missing_symbols(
        self,
        inventory: Inventory,
        dependent: Binary,
        name: str,
        provider: Inventory,
        library: Binary,
    ) -> MissingSymbols:
        """Bind `dependent`, from `inventory`, to `library`, which `provider` has as `name`."""
        scope, is_scope_complete = _compute_lookup_scope(dependent, inventory, provider)
        undefined_symbols = [
            symbol
            for symbol in dependent.imports
            if not any(symbol in binary.exports for binary in scope)
        ]
        missing_names: list[str] = []
        if is_onednn_library(name):
            missing_names += filter(_ONEDNN_SYMBOL_PATTERN.match, undefined_symbols)
        # The loader accepts a library that defines no versions at all.
        if library.defined_versions and (versions := dependent.needed_versions.get(name)):
            missing_names += sorted(versions - library.defined_versions)
            exports = self._read_exports(provider, library)
            imports = _read_symbols(inventory, dependent, read_versioned_imports)
            for library_name, symbol, version in imports:
                if library_name == name and not exports & {(symbol, version), (symbol, None)}:
                    missing_names.append(f"{symbol}@{version}")
        if missing_names or not is_scope_complete:
            return MissingSymbols(dependent, missing_names, is_attributed=True)
        names = [symbol for symbol in undefined_symbols if not _OPENMP_SYMBOL_PATTERN.match(symbol)]
        return MissingSymbols(dependent, names, is_attributed=False)


def _find_external_libraries(inventory: Inventory) -> dict[str, list[Binary]]:
    """Return the binaries that need each numeric library that the artifact does not bundle.

    OpenMP runtimes are excluded, because they have separate checks.
    """
    bundled_libraries = _index_libraries(inventory)
    dependents_by_library: dict[str, list[Binary]] = {}
    for binary in inventory.binaries.values():
        if binary.format is Format.ELF and is_loadable(binary):
            for name in binary.needed:
                is_external = name not in bundled_libraries
                if is_external and is_numeric_library(name) and not get_openmp_family(name):
                    dependents_by_library.setdefault(name, []).append(binary)
    return dependents_by_library


def _read_symbols(
    inventory: Inventory, binary: Binary, reader: Callable[[int], Iterator[_SymbolT]]
) -> list[_SymbolT]:
    """Reopen `binary` for `reader`, because an inventory does not store each symbol's version."""
    file_tree = inventory.file_tree
    for member in file_tree.iter_members():
        if member.path == binary.path and member.link_target is None:
            with open_binary(file_tree, member) as descriptor:
                try:
                    return list(reader(descriptor))
                except FormatError as error:
                    raise CorruptArtifactError(file_tree.path, f"{binary.path}: {error}") from None
    return []


def _read_exports(inventory: Inventory, library: Binary) -> set[tuple[str, str | None]]:
    return set(_read_symbols(inventory, library, read_versioned_exports))


def _index_paths(archive: Archive) -> dict[str, str]:
    """Return the shortest member path for each file name, without decompressing a library."""
    try:
        if isinstance(archive, CondaPackage) and archive.path_entries:
            paths = [entry["_path"] for entry in archive.path_entries]
        else:
            paths = [member.path for member in archive.iter_members()]
    except CorruptArtifactError:
        return {}
    return {posixpath.basename(path): path for path in sorted(paths, key=len, reverse=True)}


def _index_libraries(inventory: Inventory) -> dict[str, Binary]:
    """Return each binary by its file name, its soname and the names of the symlinks to it."""
    by_file_name = {binary.name: binary for binary in inventory.binaries.values()}
    for link_path in inventory.symlinks:
        if binary := inventory.find_binary(inventory.file_tree.get_install_path(link_path)):
            by_file_name[posixpath.basename(link_path)] = binary
    by_soname = {binary.soname: binary for binary in by_file_name.values() if binary.soname}
    return by_soname | by_file_name


def _compute_lookup_scope(
    dependent: Binary, inventory: Inventory, provider: Inventory
) -> tuple[list[Binary], bool]:
    """Return the binaries that `dependent` loads, and whether all but OpenMP's were found."""
    libraries = _index_libraries(provider) | _index_libraries(inventory)
    host, scope, is_complete = Host(inventory), [dependent], True
    for binary in scope:  # the loop appends to the list
        for name in binary.needed:
            library = libraries.get(name)
            if not library and (is_glibc(name) or is_cxx_runtime(name)):
                library = host.find_system_library(name, dependent)  # represents any host's copy
            if not library:
                is_complete = is_complete and bool(get_openmp_family(name))
            elif library not in scope:
                scope.append(library)
    return scope, is_complete
