"""A static model of each operating system's loader: which files each binary loads.

All shared libraries that a user can load, for one operating system and architecture, may share one
process. Each executable is a separate process.

Windows and macOS load a file once, whichever path resolves to it. So a second copy of a runtime no
longer counts when it is replaced by a link to the first: a hard link on Windows, where `mklink /H`
needs no privileges, and either type on macOS. Neither has an equivalent of LD_PRELOAD.
"""

import posixpath
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from toolkit.binary.elf.search_path import LoadedElf
from toolkit.binary.library_names import get_openmp_family
from toolkit.binary.loaded_binary import LoadedBinary
from toolkit.binary.macho.search_path import LoadedMachO
from toolkit.binary.metadata import Binary, Format
from toolkit.binary.pe.search_path import LoadedPe
from toolkit.diagnose.analysis.dll_directories import DllDirectories
from toolkit.diagnose.analysis.entry_points import (
    filter_openable_libraries,
    list_entry_points,
    select_wheel_variant,
)
from toolkit.diagnose.analysis.inventory import Inventory

_NODE_CLASSES: dict[Format, type[LoadedBinary]] = {
    Format.ELF: LoadedElf,
    Format.MACH_O: LoadedMachO,
    Format.PE: LoadedPe,
}
# On Windows, conda's Python adds these to the DLL search path. "" is the prefix itself.
_CONDA_DLL_DIRECTORIES = ("", "Library/mingw-w64/bin", "Library/usr/bin", "Library/bin", "bin")


@dataclass(frozen=True, eq=False)
class Dependency:
    """One binary's request for one library, in one process."""

    process: "Process" = field(repr=False)
    node: LoadedBinary
    # The requested name. Requests with one name share one copy, so where the loader identifies a
    # library by file and not by name, this is the target's path.
    name: str
    target: Binary | None  # None if the library is not on the input's own search paths

    @property
    def dependent(self) -> Binary:
        return self.node.binary

    @property
    def needed_versions(self) -> frozenset[str]:
        """The symbol versions that the dependent needs from this library."""
        return self.dependent.needed_versions.get(self.name, frozenset())

    @property
    def is_unresolved(self) -> bool:
        """Whether the library is mandatory, and neither the input nor macOS or Windows has it.

        On Linux, the system libraries depend on the host, and are not considered here.
        """
        is_optional = self.name in self.dependent.optional_needed
        return not (self.target or is_optional or self.node.is_system_library(self.name))


@dataclass
class Process:
    executable_rpath: tuple[str, ...]  # all that a library inherits when dlopen opens it
    format: Format = Format.ELF
    architecture: str | None = None  # for Mach-O and PE
    executable_directory: str = ""
    loaded: dict[str, LoadedBinary] = field(default_factory=dict)  # by path, in load order
    dependencies: list[Dependency] = field(default_factory=list)

    def can_load(self, binary: Binary) -> bool:
        has_architecture = not binary.slices or any(
            binary_slice.architecture == self.architecture for binary_slice in binary.slices
        )
        return binary.format is self.format and has_architecture

    def get_needed_names(self, binary: Binary) -> tuple[str, ...]:
        for binary_slice in binary.slices:
            if binary_slice.architecture == self.architecture:
                return binary_slice.needed
        return binary.needed


class Loader:
    """The simulated processes of an input.

    `processes` starts with the Python processes, which load all libraries, and the input's own
    format comes first. The executables' processes follow.
    """

    def __init__(self, inventory: Inventory) -> None:
        self._inventory, self._file_tree = inventory, inventory.file_tree
        binaries = list(inventory.binaries.values())
        self._binaries_by_install_path: dict[str, Binary | None] = {}
        self._non_library_paths: dict[str, str | None] = {}
        self._runtimes_by_file_id: dict[object, Binary] = {}
        self._binaries_by_name: dict[str, list[Binary]] = {}
        for binary in binaries:
            file_name = binary.name.lower() if binary.format is Format.PE else binary.name
            for name in {file_name, binary.soname or file_name}:
                self._binaries_by_name.setdefault(name, []).append(binary)
        self._binaries_by_lowercase_path = {
            self._file_tree.get_install_path(binary.path).lower(): binary
            for binary in binaries
            if binary.format is not Format.ELF
        }
        self._math_libraries = [binary for binary in binaries if binary.is_blas_or_onednn]
        self._dll_directories = DllDirectories(inventory)
        self.processes = list(self._simulate_processes(binaries))
        self.dependencies = [
            dependency for process in self.processes for dependency in process.dependencies
        ]

    def find_by_name(self, name: str) -> list[Binary]:
        """Return the input's binaries whose file name or soname is `name`."""
        return self._binaries_by_name.get(name, [])

    def find(
        self, node: LoadedBinary, name: str, process: Process | None = None
    ) -> tuple[Binary, str] | None:
        """Return the library that `node` loads for `name`, and the directory where it is found."""
        for install_path in node.list_candidate_paths(name):
            if not (library := self._find_binary(install_path, node.binary.format)):
                continue
            is_compatible = library.elf_machine == node.binary.elf_machine and (
                not process or process.can_load(library)
            )
            if is_compatible or library.corruption:
                return self._get_canonical_binary(library), posixpath.dirname(install_path)
        return None

    def create_root_node(self, binary: Binary) -> LoadedBinary:
        """Return the node that `binary` has when the Python process opens it by path."""
        return self._create_node(binary, self.processes[0])

    def find_non_library(self, dependency: Dependency) -> str | None:
        """Return the path of a non-binary file that glibc tries before `dependency.target`."""
        if dependency.dependent.format is not Format.ELF:
            return None
        for install_path in dependency.node.list_candidate_paths(dependency.name):
            if library := self._find_binary(install_path, Format.ELF):
                if library is dependency.target:
                    break
                continue
            if install_path not in self._non_library_paths:
                self._non_library_paths[install_path] = self._file_tree.resolve(install_path)
            if path := self._non_library_paths[install_path]:
                return path
        return None

    def _find_binary(self, install_path: str, binary_format: Format) -> Binary | None:
        """Paths are case-insensitive for Mach-O and PE."""
        if install_path not in self._binaries_by_install_path:
            self._binaries_by_install_path[install_path] = self._inventory.find_binary(install_path)
        exact_match = self._binaries_by_install_path[install_path]
        if binary_format is Format.ELF:
            return exact_match
        lowercase_path = posixpath.normpath(install_path).lower()
        return self._binaries_by_lowercase_path.get(lowercase_path) or exact_match

    def _get_canonical_binary(self, binary: Binary) -> Binary:
        """Return the same object for all hard links to one Mach-O or PE runtime."""
        if not binary.is_openmp_runtime or binary.format is Format.ELF:
            return binary
        file_id = self._file_tree.get_file_id(binary.path)
        return self._runtimes_by_file_id.setdefault(file_id, binary)

    def _simulate_processes(self, binaries: list[Binary]) -> Iterator[Process]:
        native_format = self._inventory.format
        library_abis = dict.fromkeys(
            abi for binary in binaries if not binary.is_executable for abi in _list_abis(binary)
        )
        native_first = sorted(library_abis, key=lambda abi: abi[0] is not native_format)
        for abi in native_first or [(native_format, None)]:
            yield self._simulate_python(*abi)
        for binary in binaries:
            if binary.is_executable:
                yield from (self._simulate_executable(binary, *abi) for abi in _list_abis(binary))

    def _simulate_python(self, binary_format: Format, architecture: str | None) -> Process:
        """Return a process that loads all libraries.

        Modules inherit the search path of the Python that imports them, as in a conda environment.
        """
        get_install_path = self._file_tree.get_install_path
        process = Process((), binary_format, architecture, get_install_path("bin"))
        if binary_format is Format.PE:
            if any(package.package_type == "conda" for package in self._file_tree.packages):
                process.executable_rpath = tuple(
                    get_install_path(directory).rstrip("/") for directory in _CONDA_DLL_DIRECTORIES
                )
        elif not self._inventory.is_archive:
            python = self._inventory.find_binary(get_install_path("bin/python"))
            if python and python.format is binary_format:
                process.executable_rpath = self._create_node(python, process).rpath
        self._load(list_entry_points(self._inventory), process)
        self._load_ctypes_dlls(process)
        unloaded_libraries = [
            library
            for library in self._math_libraries
            if library.path not in process.loaded and process.can_load(library)
        ]
        families = {get_openmp_family(dependency.name) for dependency in process.dependencies}
        unloaded_libraries = select_wheel_variant(unloaded_libraries, families)
        self._load(filter_openable_libraries(self._inventory, unloaded_libraries), process)
        return process

    def _load_ctypes_dlls(self, process: Process) -> None:
        """Windows loads a DLL given by absolute path even if one of the same name is loaded."""
        dlls = list(filter(process.can_load, self._dll_directories.opened_dlls))
        self._load(dlls, process)
        for runtime in (dll for dll in dlls if dll.is_openmp_runtime):
            node, target = self._create_node(runtime, process), self._get_canonical_binary(runtime)
            process.dependencies.insert(0, Dependency(process, node, target.path, target))

    def _simulate_executable(
        self, executable: Binary, binary_format: Format, architecture: str | None
    ) -> Process:
        process = Process((), binary_format, architecture, self._get_directory(executable))
        process.executable_rpath = self._create_node(executable, process).rpath
        if binary_format is Format.PE:  # an active environment has these on PATH
            process.executable_rpath += tuple(
                map(self._file_tree.get_install_path, _CONDA_DLL_DIRECTORIES)
            )
        self._load([executable], process)
        return process

    def _get_directory(self, binary: Binary) -> str:
        return posixpath.dirname(self._file_tree.get_install_path(binary.path))

    def _create_node(
        self, binary: Binary, process: Process, parent: LoadedBinary | None = None
    ) -> LoadedBinary:
        """Return the node that `binary` has when `process` opens it by path."""
        origin, inherited_rpath = self._get_directory(binary), process.executable_rpath
        if binary.format is Format.PE:
            added_directories = self._dll_directories.get_search_path(binary)
            inherited_rpath = (origin, *inherited_rpath, *added_directories)
        node_class = _NODE_CLASSES[binary.format]
        return node_class(binary, origin, inherited_rpath, parent, process.executable_directory)

    def _load(self, roots: list[Binary], process: Process) -> None:
        """Add `roots` and their dependencies to `process`, breadth first."""
        for root in filter(process.can_load, roots):
            queue = deque([self._create_node(root, process)])
            while queue:
                node = queue.popleft()
                if process.loaded.setdefault(node.binary.path, node) is node:
                    queue.extend(self._resolve_dependencies(node, process))

    def _resolve_dependencies(self, node: LoadedBinary, process: Process) -> Iterator[LoadedBinary]:
        """Record the dependencies of `node` in `process`, and yield a node for each library."""
        unresolved_names = []
        for name in process.get_needed_names(node.binary):
            if match := self.find(node, name, process):
                target, directory = match
                load_key = node.get_load_key(name, target)
                process.dependencies.append(Dependency(process, node, load_key, target))
                node_class = _NODE_CLASSES[target.format]
                yield node_class(target, directory, node.rpath, node, node.executable_directory)
            else:
                process.dependencies.append(Dependency(process, node, name, None))
                unresolved_names.append(name)
        # Packages open a BLAS or oneDNN by path themselves, before or instead of the loader.
        opened_libraries = [
            library
            for name in unresolved_names
            for library in self.find_by_name(name)
            if library.is_blas_or_onednn
        ]
        if mentioned_stems := node.binary.mentioned_libraries:
            get_owner = self._file_tree.get_owner
            owner = get_owner(node.binary.path)
            opened_libraries += [
                library
                for library in self._math_libraries
                if library.stem in mentioned_stems and get_owner(library.path) is owner
            ]
        for library in filter(process.can_load, opened_libraries):
            yield self._create_node(library, process, node)


def _list_abis(binary: Binary) -> list[tuple[Format, str | None]]:
    """Return the format and architecture of each type of process that can load `binary`."""
    if not binary.slices:
        return [(binary.format, None)]
    return [(binary.format, binary_slice.architecture) for binary_slice in binary.slices]
