"""The OpenMP runtimes of an input, the binaries that use them, and their conflicts."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

from toolkit.binary.library_names import get_openmp_family
from toolkit.binary.loaded_binary import LoadedBinary
from toolkit.binary.metadata import Binary, Format
from toolkit.diagnose.analysis.host import Host
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.diagnose.analysis.loader import Dependency, Loader, Process
from toolkit.diagnose.analysis.platform_tags import get_runtime_file_name
from toolkit.diagnose.analysis.runtime_pins import RuntimePins
from toolkit.findings.finding import shorten_path
from toolkit.findings.report import OpenMP
from toolkit.model.runtimes import GOMP, IOMP5, RUNTIMES_BY_FAMILY

EXTERNAL_LIBRARY_EVIDENCE = "needed by this name; contents unknown"


@dataclass(frozen=True)
class RuntimeCopy:
    """One runtime that the loader would map: a shared library, a static copy or an external one."""

    family: str
    binary: Binary | None
    external_name: str | None = None  # set if `binary` is None

    @property
    def is_static(self) -> bool:
        return bool(self.binary and self.binary.openmp and not self.binary.is_openmp_runtime)

    def __str__(self) -> str:
        if not self.binary:
            return f"{self.family} ({self.external_name}, external)"
        prefix = "inside " if self.is_static else ""
        return f"{self.family} ({prefix}{shorten_path(self.binary.path)})"


@dataclass(frozen=True)
class RuntimeUse:
    """One binary's use of one runtime, in one process."""

    node: LoadedBinary
    name: str | None  # the name that it requests from the loader; None for a static copy
    copy: RuntimeCopy

    @property
    def dependent(self) -> Binary:
        return self.node.binary

    @property
    def needed_versions(self) -> frozenset[str]:
        """The versions of GNU's OpenMP interface that the dependent needs from this runtime."""
        return self.dependent.get_needed_openmp_versions(self.name or "")


RuntimePair = tuple[RuntimeCopy, RuntimeCopy]


def is_kmp_family(family: str) -> bool:
    """Return True for Intel's and LLVM's runtimes.

    They share one code base, and each aborts if it finds that another such runtime has started.
    """
    return bool(RUNTIMES_BY_FAMILY[family].banner)


def can_replace(library: Binary, copy: RuntimeCopy) -> bool:
    """Return whether `library` can handle the OpenMP calls that are meant for `copy`."""
    if not (library.openmp and library.is_openmp_runtime) or copy.is_static:
        return False
    if library.openmp.name == copy.family:
        return True
    has_gnu_interface = library.format is not Format.PE and copy.family == GOMP.family
    return is_kmp_family(library.openmp.name) and (is_kmp_family(copy.family) or has_gnu_interface)


class OpenMPRuntimes:
    def __init__(
        self, inventory: Inventory, loader: Loader, host: Host, runtime_pins: RuntimePins
    ) -> None:
        self._inventory, self._loader, self._host = inventory, loader, host
        self._runtime_pins = runtime_pins
        self.undetermined_paths: list[str] = []  # binaries that select a runtime at run time
        # These two lists are parallel to `loader.processes`.
        self.preloads_by_process = [host.get_preloads(process) for process in loader.processes]
        self.uses_by_process = [list(self._iter_uses(process)) for process in loader.processes]
        self.uses: dict[RuntimeCopy, list[RuntimeUse]] = {}  # an unused copy has an empty list
        self._uses_by_path: dict[str, list[RuntimeUse]] = {}
        for use in (use for uses in self.uses_by_process for use in uses):
            self.uses.setdefault(use.copy, []).append(use)
            self._uses_by_path.setdefault(use.dependent.path, []).append(use)
        if not self.uses:
            nodes = (node for process in loader.processes for node in process.loaded.values())
            self.undetermined_paths += [n.binary.path for n in nodes if n.binary.calls_openmp]
        link_paths = {
            path for copy in self.uses if copy.binary for path in self.list_links(copy.binary)
        }
        for binary in inventory.binaries.values():
            if binary.openmp and binary.path not in link_paths:
                self.uses.setdefault(RuntimeCopy(binary.openmp.name, binary), [])

    @property
    def is_used(self) -> bool:
        """Whether any binary uses a runtime."""
        return bool(self._uses_by_path)

    @property
    def preloaded_runtime(self) -> Binary | None:
        """The runtime that a Python process loads before any other."""
        return _find_first_runtime(self.preloads_by_process[0])

    @cached_property
    def components(self) -> tuple[OpenMP, ...]:
        return tuple(map(self._create_component, self.uses))

    def find_library(self, copy: RuntimeCopy) -> Binary | None:
        """Return the file of `copy`.

        For an external copy, that is the host's library, or else one that is on no search path.
        """
        if not copy.external_name:
            return copy.binary
        dependent = self.uses[copy][0].dependent
        if not self._host.is_target_of(dependent):
            return None
        bundled_libraries = (
            library
            for library in self._loader.find_by_name(copy.external_name)
            if library.elf_machine == dependent.elf_machine
        )
        host_library = self._host.find_library(copy.external_name, dependent)
        return host_library or next(bundled_libraries, None)

    def list_links(self, runtime: Binary) -> list[str]:
        """Return the other paths in the input that resolve to the file `runtime`."""
        file_tree = self._inventory.file_tree
        links = [
            symlink
            for symlink in self._inventory.symlinks
            if "omp" in posixpath.basename(symlink).lower()
            and file_tree.resolve(file_tree.get_install_path(symlink)) == runtime.path
        ]
        if runtime.format is not Format.ELF:
            file_id = file_tree.get_file_id(runtime.path)
            links += [
                binary.path
                for binary in self._inventory.binaries.values()
                if binary.is_openmp_runtime
                and binary.path != runtime.path
                and file_tree.get_file_id(binary.path) == file_id
            ]
        return links

    def get_uses(self, dependent: Binary) -> list[RuntimeUse]:
        return self._uses_by_path.get(dependent.path, [])

    def iter_conflicts(self, *, executables_only: bool = False) -> Iterator[RuntimePair]:
        """Yield each pair of runtimes that can be active in one process.

        The loader identifies a library by name: the first copy that loads under a name satisfies
        every request for that name.
        """
        for uses, preloads in zip(self.uses_by_process, self.preloads_by_process, strict=True):
            if executables_only and not (uses and uses[0].node.root.is_executable):
                continue
            # A runtime from another environment can break this one, but never makes it safe.
            internal_preloads = [
                library for library in preloads if not self._host.is_external_preload(library)
            ]
            first_runtimes = _find_first_runtime(preloads), _find_first_runtime(internal_preloads)
            requests = {(use.name, use.copy, use.dependent.elf_machine): use for use in uses}
            for use, other_use in combinations(requests.values(), 2):
                is_overridden = all(
                    runtime
                    and can_replace(runtime, use.copy)
                    and can_replace(runtime, other_use.copy)
                    for runtime in first_runtimes
                )
                if self._are_separate(use, other_use) and not is_overridden:
                    yield use.copy, other_use.copy

    def _are_separate(self, use: RuntimeUse, other_use: RuntimeUse) -> bool:
        """Return whether the two uses make one process map two runtimes."""
        library = self.find_library(use.copy) or use.copy
        other_library = self.find_library(other_use.copy) or other_use.copy
        return (
            use.dependent.elf_machine == other_use.dependent.elf_machine
            and library != other_library
            and (use.name is None or use.name != other_use.name)
        )

    def _create_component(self, copy: RuntimeCopy) -> OpenMP:
        binary, uses = copy.binary, self.uses[copy]
        detected_runtime = binary.openmp if binary else None
        names, soname = [use.name for use in uses if use.name], copy.external_name
        if binary and not copy.is_static:
            names = [binary.name, *self.list_links(binary), *names]
            soname = binary.soname or binary.name
        return OpenMP(
            family=copy.family,
            soname=soname,
            path=binary.path if binary else None,
            linkage="static" if copy.is_static else "shared",
            version=detected_runtime.version if detected_runtime else None,
            names=tuple(dict.fromkeys(map(posixpath.basename, names))),
            survives_fork=RUNTIMES_BY_FAMILY[copy.family].is_fork_safe,
            package=self._inventory.get_owner_name((binary or uses[0].dependent).path),
            evidence=detected_runtime.evidence if detected_runtime else EXTERNAL_LIBRARY_EVIDENCE,
            loaded=bool(uses),
            chains=tuple(dict.fromkeys(use.node.chain for use in uses)),
        )

    def _iter_uses(self, process: Process) -> Iterator[RuntimeUse]:
        get_owner = self._inventory.file_tree.get_owner
        uses = [
            RuntimeUse(dependency.node, dependency.name, copy)
            for dependency in process.dependencies
            if (copy := self._identify_runtime(dependency))
        ]
        # The loader reuses a loaded library, so a package's bundled copy also satisfies those of
        # its binaries that have no RPATH.
        bundled_copies = {
            (get_owner(use.dependent.path), use.name): use.copy for use in uses if use.copy.binary
        }
        for use in uses:
            if use.copy.binary:
                yield use
            else:
                key = get_owner(use.dependent.path), use.name
                yield replace(use, copy=bundled_copies.get(key, use.copy))
        for node in process.loaded.values():
            binary = node.binary
            if binary.openmp and not binary.openmp.is_shared:
                yield RuntimeUse(node, None, RuntimeCopy(binary.openmp.name, binary))
            elif binary.normalized_name.startswith("libmkl_rt"):
                if mkl_use := self._find_mkl_use(node):
                    yield mkl_use
                else:
                    self.undetermined_paths.append(binary.path)

    def _find_mkl_use(self, node: LoadedBinary) -> RuntimeUse | None:
        """By default, libmkl_rt opens Intel's runtime from its own directory."""
        name = get_runtime_file_name(IOMP5, node.binary.format)
        library = self._inventory.find_binary(f"{node.origin}/{name}")
        if library and not library.openmp and library.optional_needed:  # a forwarding DLL
            name = min(library.optional_needed)
            library = self._inventory.find_binary(f"{node.origin}/{name}")
        if library and library.openmp:
            return RuntimeUse(node, name, RuntimeCopy(library.openmp.name, library))
        return None

    def _identify_runtime(self, dependency: Dependency) -> RuntimeCopy | None:
        """Return the runtime that `dependency` resolves to, or None for any other library."""
        target, name = dependency.target, posixpath.basename(dependency.name)
        if target and not target.corruption:
            if target.openmp and target.is_openmp_runtime:
                return RuntimeCopy(target.openmp.name, target)
            return None
        family = get_openmp_family(name)
        if target:
            family = target.openmp.name if target.openmp else family
            return RuntimeCopy(family, target) if family else None
        if not family:  # it may be a runtime that was given an unrecognizable name
            bundled_families = (
                library.openmp.name
                for library in self._loader.find_by_name(name)
                if library.openmp and library.is_openmp_runtime
            )
            has_gnu_versions = dependency.dependent.get_needed_openmp_versions(dependency.name)
            family = next(bundled_families, GOMP.family if has_gnu_versions else None)
        return self._create_external_copy(family, name) if family else None

    def _create_external_copy(self, family: str, name: str) -> RuntimeCopy:
        """In a conda package, the pinned runtime determines what `name` resolves to."""
        package = self._inventory.package
        if package and package.package_type == "conda":
            requirements = self._runtime_pins.get_package_requirements(package)
            if requirements.enforces_single_runtime:
                for runtime in requirements.forced_runtimes:
                    if family in runtime.compatible_families:
                        file_name = get_runtime_file_name(runtime, self._inventory.format)
                        return RuntimeCopy(str(runtime.family), None, file_name)
        return RuntimeCopy(family, None, name)


def _find_first_runtime(libraries: list[Binary]) -> Binary | None:
    return next((library for library in libraries if library.is_openmp_runtime), None)
