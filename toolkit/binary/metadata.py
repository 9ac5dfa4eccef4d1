"""The format-independent metadata of one library or executable, which the checks work on."""

import posixpath
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from toolkit.binary.library_names import normalize_library_name

_OPENMP_VERSION_PREFIXES = ("GOMP_", "OMP_", "GOACC_", "OACC_")


class Format(StrEnum):
    ELF = "ELF"
    MACH_O = "Mach-O"
    PE = "PE"


@dataclass(frozen=True)
class Slice:
    """The part of a Mach-O or PE file for one architecture. A universal file has several."""

    architecture: str  # as in model/platforms.py, such as x86_64 or arm64
    needed: tuple[str, ...]
    min_macos: tuple[int, ...] = ()


@dataclass(frozen=True)
class DetectedLibrary:
    """An OpenMP runtime, a BLAS or a oneDNN that was detected in a binary."""

    name: str  # the OpenMP family, the BLAS vendor, or oneDNN's threading runtime
    is_shared: bool  # the binary is this library; otherwise the library is statically linked in
    evidence: str
    version: str | None = None
    threading: str | None = None  # for OpenBLAS: pthreads, openmp or sequential

    @property
    def linkage(self) -> str:
        return "shared" if self.is_shared else "static"


@dataclass(frozen=True, eq=False)
class Binary:
    path: str
    format: Format = Format.ELF
    # (e_machine, whether it is 64-bit). The loader skips a library with a different value.
    elf_machine: tuple[int, bool] = (0, False)
    slices: tuple[Slice, ...] = ()  # for Mach-O and PE
    is_executable: bool = False
    is_extension: bool = False  # a Python extension module
    needed: tuple[str, ...] = ()  # lowercase for PE
    optional_needed: frozenset[str] = frozenset()  # the weak or delay-loaded subset of `needed`
    soname: str | None = None  # the install name for Mach-O
    rpath: tuple[str, ...] = ()
    runpath: tuple[str, ...] | None = None
    defined_versions: frozenset[str] = frozenset()  # symbol versions
    needed_versions: Mapping[str, frozenset[str]] = field(default_factory=dict)  # by library
    imports: tuple[str, ...] = ()  # the undefined symbols that a tracked library may define
    exports: Container[str] = ()
    # The newest glibc version that it needs, and a symbol that has that version.
    required_glibc: tuple[tuple[int, ...], str] | None = None
    has_executable_stack: bool = False
    load_error: str | None = None  # why the loader rejects the file
    alignment_error: str | None = None  # why glibc before 2.35 rejects the file
    forbids_dlopen: bool = False
    openmp: DetectedLibrary | None = None
    blas: DetectedLibrary | None = None
    onednn: DetectedLibrary | None = None
    calls_openmp: bool = False
    calls_gemm: bool = False
    mentioned_libraries: frozenset[str] = frozenset()  # name stems that it may pass to dlopen
    corruption: str | None = None  # why the file could not be read completely
    is_packed: bool = False  # by UPX; `corruption` is then set too

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def normalized_name(self) -> str:
        return normalize_library_name(self.path)

    @property
    def stem(self) -> str:
        return self.name.partition(".")[0]

    @property
    def is_blas_or_onednn(self) -> bool:
        """Whether the file is a shared BLAS or a shared oneDNN."""
        return any(library and library.is_shared for library in (self.blas, self.onednn))

    @property
    def is_openmp_runtime(self) -> bool:
        return bool(self.openmp and self.openmp.is_shared)

    def get_needed_openmp_versions(self, library: str) -> frozenset[str]:
        """Return the symbol versions of GNU's OpenMP ABI that this binary needs from `library`."""
        versions = self.needed_versions.get(library, ())
        return frozenset(name for name in versions if name.startswith(_OPENMP_VERSION_PREFIXES))
