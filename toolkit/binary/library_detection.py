"""Detect the OpenMP runtime, BLAS and oneDNN in a binary from its constants and symbols.

The file name only distinguishes the shared library itself from a binary that links it statically.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from toolkit.binary.library_names import (
    get_blas_vendor,
    get_openmp_runtime,
    is_onednn_library,
    normalize_library_name,
)
from toolkit.binary.metadata import Binary, DetectedLibrary, Format
from toolkit.binary.reader import BinaryReader
from toolkit.binary.search import find_constant, find_patterns, read_enclosing_string
from toolkit.binary.version_detection import (
    PointerFinder,
    detect_mkl_version,
    detect_onednn_version,
    detect_openblas_version,
)
from toolkit.model.runtimes import GOMP, LIBOMP, OPENMP_RUNTIMES, VCOMP

# String constants that identify a library. One pass searches for all of them.
_KMP_MARKER = b"__KMP_REGISTERED_LIB"
_BANNER_MARKER = b" OMP version: "
_GOMP_MARKER = b"GOMP_SPINCOUNT"
_MKL_MARKER = b"MKL_CBWR"
_OPENBLAS_MARKER = b"OPENBLAS_BLOCK_FACTOR"
_BLIS_MARKER = b"BLIS_JC_NT"
_ONEDNN_VERBOSE_MARKERS = (b"dnn_verbose", b"dnnl_verbose")
_ONEDNN_WEAK_MARKERS = (b"ref:any", b"dnnl_")
_MARKERS = (
    _KMP_MARKER, _BANNER_MARKER, _GOMP_MARKER, _MKL_MARKER, _OPENBLAS_MARKER, _BLIS_MARKER,
    *_ONEDNN_VERBOSE_MARKERS, *_ONEDNN_WEAK_MARKERS,
)  # fmt: skip
_UNIX_LIBRARY_MARKERS = (b"libmkl", b"libopenblas", b"libdnnl")
_DLL_MARKERS = (b".dll",)
_MAX_MARKER_MATCHES = 64

_FORK_SYMBOLS = ("GOMP_parallel", "GOMP_parallel_start", "__kmpc_fork_call")
_OPENMP_SYMBOL_PREFIXES = ("GOMP_", "__kmpc_", "omp_", "_vcomp_")
_ONEDNN_VERSION_SYMBOLS = ("dnnl_version", "mkldnn_version")
_GEMM_SYMBOLS = ("cblas_sgemm", "sgemm_", "scipy_cblas_sgemm", "scipy_sgemm_")
# The symbols that `add_detected_libraries` needs. A trailing NUL requires an exact match.
DETECTION_SYMBOL_PREFIXES = (
    b"GOMP_parallel", b"__kmpc_fork_call", b"omp_get_", b"PyInit_", b"dnnl_version",
    b"mkldnn_version", b"_vcomp_fork", b"mkl_serv_get_version\0",
    *(f"{name}\0".encode() for name in _GEMM_SYMBOLS),
)  # fmt: skip

_RUNTIMES_BY_BANNER = {runtime.banner: runtime for runtime in OPENMP_RUNTIMES if runtime.banner}
_BANNER_PATTERN = rf"({'|'.join(map(re.escape, _RUNTIMES_BY_BANNER))}) OMP version: (\d[\d.]*)"
_LIBRARY_STEM_PATTERN = re.compile(r"((?:lib)?(?:mkl|dnnl|openblas)[\w-]*)\.[sd\d]")


def add_detected_libraries(
    binary: Binary,
    image: BinaryReader,
    exports: Mapping[str, int],
    imports: Collection[str],
    find_pointers: PointerFinder,
) -> Binary:
    """Return `binary` with the libraries that `image` contains, calls and mentions.

    `exports` (name to address) and `imports` are the symbols that match
    `DETECTION_SYMBOL_PREFIXES`. Values that `binary` has from another slice are preserved.
    """
    detector = _LibraryDetector(binary, image, exports, imports)
    return replace(
        binary,
        is_extension=binary.is_extension or any(name.startswith("PyInit_") for name in exports),
        openmp=binary.openmp or detector.detect_openmp(),
        blas=binary.blas or detector.detect_blas(),
        onednn=binary.onednn or detector.detect_onednn(find_pointers),
        calls_openmp=binary.calls_openmp
        or any(name.startswith(_OPENMP_SYMBOL_PREFIXES) for name in imports),
        calls_gemm=binary.calls_gemm or any(name in imports for name in _GEMM_SYMBOLS),
        mentioned_libraries=binary.mentioned_libraries | detector.find_mentioned_libraries(),
    )


class _LibraryDetector:
    def __init__(
        self,
        binary: Binary,
        image: BinaryReader,
        exports: Mapping[str, int],
        imports: Collection[str],
    ) -> None:
        self._binary = binary
        self._image = image
        self._exports = exports
        self._imports = imports
        self._names = (
            normalize_library_name(binary.name),
            normalize_library_name(binary.soname or binary.name),
        )
        self._is_pe = binary.format is Format.PE
        self._library_markers = _DLL_MARKERS if self._is_pe else _UNIX_LIBRARY_MARKERS
        markers = (*_MARKERS, *self._library_markers)
        self._matches = find_patterns(
            image, image.get_constant_spans(), markers, _MAX_MARKER_MATCHES
        )

    @property
    def _has_onednn_name(self) -> bool:
        return any(map(is_onednn_library, self._names))

    def find_mentioned_libraries(self) -> frozenset[str]:
        """Return the stems of the library names in the constants, which `dlopen` may receive.

        Only the stem is matched, because a compiler may split a string constant.
        """
        return frozenset(
            stem
            for marker in self._library_markers
            for text in self._read_marked_strings(marker)
            for stem in _LIBRARY_STEM_PATTERN.findall(text)
        )

    def detect_openmp(self) -> DetectedLibrary | None:
        named_runtime = next(filter(None, map(get_openmp_runtime, self._names)), None)
        fork_symbols = [name for name in _FORK_SYMBOLS if name in self._exports]
        has_kmp_fork = "__kmpc_fork_call" in fork_symbols
        # A DLL exports only explicitly listed symbols, which excludes those of a static runtime.
        is_shared = bool(
            fork_symbols
            and (named_runtime or self._is_pe or "OMP_1.0" in self._binary.defined_versions)
        )
        banner = self._search_marked_strings(_BANNER_MARKER, _BANNER_PATTERN)
        if self._matches[_KMP_MARKER] or (
            is_shared and has_kmp_fork and not self._has_constant(b"OMP library type: stub")
        ):
            if banner:
                family = str(_RUNTIMES_BY_BANNER[banner[1]].family)
                evidence = f'contains the banner "{banner[0]}"'
                return DetectedLibrary(family, is_shared, evidence, banner[2])
            runtime = named_runtime if named_runtime and named_runtime.banner else LIBOMP
            evidence = "contains the __kmpc runtime, with no banner"
            return DetectedLibrary(str(runtime.family), is_shared, evidence)
        if self._matches[_GOMP_MARKER] and self._has_constant(b"\nlibgomp: "):
            evidence = "contains libgomp's messages and GOMP_SPINCOUNT"
            return DetectedLibrary(str(GOMP.family), is_shared, evidence)
        if is_shared and not has_kmp_fork:
            evidence = f"defines {fork_symbols[0]}, and no __kmpc_fork_call"
            return DetectedLibrary(str(GOMP.family), True, evidence)
        if "_vcomp_fork" in self._exports and not banner:
            evidence = "defines _vcomp_fork, and no __kmpc runtime"
            return DetectedLibrary(str(VCOMP.family), True, evidence)
        return None

    def detect_blas(self) -> DetectedLibrary | None:
        named_vendor = next(filter(None, map(get_blas_vendor, self._names)), None)
        is_shared = bool(named_vendor)
        if mkl := self._detect_mkl("mklml" if named_vendor == "mklml" else "mkl"):
            return mkl
        if self._matches[_OPENBLAS_MARKER]:
            return DetectedLibrary(
                "openblas",
                is_shared,
                f"reads {_OPENBLAS_MARKER.decode()}",
                detect_openblas_version(self._image),
                self._detect_openblas_threading(is_shared=is_shared),
            )
        if self._matches[_BLIS_MARKER]:
            return DetectedLibrary("blis", is_shared, f"reads {_BLIS_MARKER.decode()}")
        if named_vendor and (gemm_symbol := self._find_export(_GEMM_SYMBOLS)):
            return DetectedLibrary(named_vendor, True, f"defines {gemm_symbol}")
        return None

    def detect_onednn(self, find_pointers: PointerFinder) -> DetectedLibrary | None:
        version_symbol = self._find_export(_ONEDNN_VERSION_SYMBOLS)
        has_verbose_messages = any(
            self._search_marked_strings(marker, r"dnnl?_verbose[,%]")
            for marker in _ONEDNN_VERBOSE_MARKERS
        )
        has_weak_marker = any(self._matches[marker] for marker in _ONEDNN_WEAK_MARKERS)
        if not (version_symbol or has_verbose_messages or has_weak_marker):
            return None
        is_shared = self._has_onednn_name
        if version := detect_onednn_version(self._image, find_pointers):
            evidence = f"contains the version struct, commit {version.commit[:12]}"
            return DetectedLibrary(version.runtime or "", is_shared, evidence, version.version)
        if version_symbol:
            return DetectedLibrary("", is_shared, f"defines {version_symbol}")
        if has_verbose_messages and self._matches[b"ref:any"]:
            return DetectedLibrary("", is_shared, "contains oneDNN's verbose messages")
        return None

    def _detect_mkl(self, vendor: str) -> DetectedLibrary | None:
        function_address = self._exports.get("mkl_serv_get_version")
        if function_address:
            evidence = "defines mkl_serv_get_version"
        elif self._matches[_MKL_MARKER] and self._has_constant(b"MKL FATAL ERROR"):
            evidence = "contains MKL's messages"
        else:
            return None
        has_mkl_name = any(name.startswith("libmkl") for name in self._names)
        is_shared = has_mkl_name and not self._has_onednn_name  # libmkldnn has the same prefix
        version = detect_mkl_version(self._image, function_address)
        return DetectedLibrary(vendor, is_shared, evidence, version)

    def _detect_openblas_threading(self, *, is_shared: bool) -> str | None:
        if any(map(self._has_constant, (b"blas_thread_init: ", b"error in blas_thread_init"))):
            return "pthreads"
        if not is_shared:  # the OpenMP imports may belong to the code that links OpenBLAS
            return None
        if any(name in self._imports for name in (*_FORK_SYMBOLS, "_vcomp_fork")):
            return "openmp"
        # OpenBLAS's code for native Windows threads has no message to detect.
        return None if self._is_pe else "sequential"

    def _find_export(self, names: tuple[str, ...]) -> str | None:
        return next((name for name in names if name in self._exports), None)

    def _has_constant(self, text: bytes) -> bool:
        return bool(find_constant(self._image, text, 1))

    def _read_marked_strings(self, marker: bytes) -> list[str]:
        """Return the string constants that contain `marker`."""
        return [
            read_enclosing_string(self._image, address).decode("latin-1")
            for address in self._matches[marker]
        ]

    def _search_marked_strings(self, marker: bytes, pattern: str) -> re.Match[str] | None:
        matches = map(re.compile(pattern).search, self._read_marked_strings(marker))
        return next(filter(None, matches), None)
