"""Classify libraries by name, and define the tracked ones: those that `doctor` checks for.

Other missing libraries are not reported, because packages have many optional components that
need CUDA, MPI or X11.
"""

import posixpath
import re

from toolkit.binary.library_names import (
    get_blas_vendor,
    get_openmp_family,
    is_onednn_library,
    normalize_library_name,
)

TRACKED_SYMBOL_PREFIXES = (
    "GOMP_", "__kmpc_", "omp_", "cblas_", "LAPACKE_", "mkl_", "MKL_", "openblas_", "iJIT_",
    "dnnl_", "mkldnn_", "_ZN4dnnl", "__gxx_personality", "_ZTVN10__cxxabiv1", "_ZNSt", "_ZSt",
)  # fmt: skip
_LAPACK_PATTERN = re.compile(r"liblapacke?\b")
_GLIBC_PATTERN = re.compile(
    r"lib(c|m|mvec|dl|rt|pthread|util|resolv)\.so\.\d|ld(64|-linux[\w-]*)\.so\.\d"
)
_CXX_RUNTIME_PATTERN = re.compile(r"lib(stdc\+\+|gcc_s|c\+\+(abi)?)[.-]")
_MSVC_REDISTRIBUTABLE_PATTERN = re.compile(r"(msvcp|concrt|vcomp|vcruntime)140(_\w+)?\.dll")
# The runtimes of GNU Fortran and of Intel's compilers, which a BLAS or a oneDNN often needs.
_COMPILER_RUNTIME_PATTERN = re.compile(r"lib(gfortran|quadmath|atomic|imf|svml|irng|intlc)[.-]")


def is_numeric_library(library: str) -> bool:
    """Return whether `library` is the name of an OpenMP runtime, a BLAS, LAPACK or oneDNN."""
    name = normalize_library_name(library)
    return bool(
        get_openmp_family(name)
        or get_blas_vendor(name)
        or is_onednn_library(name)
        or is_mkl_library(name)
        or _LAPACK_PATTERN.match(name)
    )


def is_mkl_library(library: str) -> bool:
    return normalize_library_name(library).startswith("libmkl_")


def is_glibc(library: str) -> bool:
    return bool(_GLIBC_PATTERN.match(library))


def is_cxx_runtime(library: str) -> bool:
    return bool(_CXX_RUNTIME_PATTERN.match(posixpath.basename(library)))


def is_msvc_redistributable(library: str) -> bool:
    return bool(_MSVC_REDISTRIBUTABLE_PATTERN.fullmatch(library))


def is_tracked_library(library: str) -> bool:
    return bool(
        is_cxx_runtime(library)
        or _COMPILER_RUNTIME_PATTERN.match(posixpath.basename(library))
        or is_numeric_library(library)
        or is_msvc_redistributable(library)
    )
