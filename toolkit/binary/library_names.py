"""Identify a library by its file name, which is all that is known about an external one."""

import functools
import posixpath
import re

from toolkit.model.blas import BLAS_LIBRARIES
from toolkit.model.runtimes import OPENMP_RUNTIMES, Runtime

LIBRARY_NAME_PATTERN = re.compile(r".*\.(so(\.\d+)*|dylib|(?i:dll|pyd))", re.DOTALL)


def normalize_library_name(name: str) -> str:
    """Return the base name in Unix style: `MKL_RT.2.DLL` becomes `libmkl_rt.2.dll`."""
    name = posixpath.basename(name)
    return "lib" + name.lower().removeprefix("lib") if name.lower().endswith(".dll") else name


def _compile_runtime_pattern(runtime: Runtime) -> re.Pattern[str]:
    """Match the file names of `runtime`, with any version and any hash from a vendoring tool."""
    names = filter(None, (runtime.soname, runtime.macos_name, runtime.windows_name))
    stems = "|".join(
        normalize_library_name(name).partition(".")[0].rstrip("-0123456789") for name in names
    )
    return re.compile(rf"({stems})(\d*d?|-\d)([-_][0-9a-f]{{6,}})*\.(so|([\w.-]+\.)?(dylib|dll)$)")


_RUNTIME_PATTERNS = {runtime: _compile_runtime_pattern(runtime) for runtime in OPENMP_RUNTIMES}
# The BLAS libraries that third-party packages link to. Those of BLAS_LIBRARIES are added below.
_THIRD_PARTY_BLAS_PATTERNS = {
    "mklml": r"libmklml",
    "mkl": r"libmkl_(rt|core|intel_i?lp64|gf_i?lp64)\b",
    "openblas": r"lib\w*openblas",
    "blis": r"libblis",
    "flexiblas": r"libflexiblas",
    "nvpl": r"libnvpl_blas",
    "armpl": r"libarmpl",
    "accelerate": r"(Accelerate|vecLib)$",
    "blas": r"libblas\b",
}
_BLAS_PATTERNS = [
    *((vendor, re.compile(pattern)) for vendor, pattern in _THIRD_PARTY_BLAS_PATTERNS.items()),
    *(
        (blas.name, re.compile(rf"lib{re.escape(library)}\b"))
        for blas in BLAS_LIBRARIES
        for library in set(blas.libraries.values())
        if library
    ),
]
_ONEDNN_PATTERN = re.compile(r"lib\w*(dnnl|mkldnn|onednn)\b")


@functools.lru_cache(maxsize=4096)
def get_openmp_runtime(name: str) -> Runtime | None:
    """Return the OpenMP runtime that has the file name `name`, or None."""
    name = normalize_library_name(name)
    return next(
        (runtime for runtime, pattern in _RUNTIME_PATTERNS.items() if pattern.match(name)), None
    )


def get_openmp_family(name: str) -> str | None:
    runtime = get_openmp_runtime(name)
    return runtime.family if runtime else None


@functools.lru_cache(maxsize=4096)
def get_blas_vendor(name: str) -> str | None:
    """Return the vendor of the BLAS that has the file name `name`, or None."""
    name = normalize_library_name(name)
    return next((vendor for vendor, pattern in _BLAS_PATTERNS if pattern.match(name)), None)


def is_onednn_library(name: str) -> bool:
    return bool(_ONEDNN_PATTERN.match(normalize_library_name(name)))
