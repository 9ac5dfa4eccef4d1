"""The table of BLAS libraries.

To add a BLAS, add one entry. Flags, recipes, pins, wheels and checks are derived from it.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from toolkit.model.platforms import LINUX_64, LINUX_PLATFORMS, MACOS_PLATFORMS, PLATFORMS
from toolkit.model.runtimes import OPENMP_RUNTIMES, RUNTIMES


@dataclass(frozen=True, kw_only=True)
class PipBlasProvider:
    """A third-party wheel that contains the BLAS library for the toolkit's wheels."""

    requirement: str
    library_path: str  # relative to site-packages
    symbol_prefix: str = ""  # precedes `cblas_` in its function names


@dataclass(frozen=True, eq=False, kw_only=True)
class Blas:
    name: str  # as in the build string, and the name of its pip extra
    flag_value: str  # the value of --blas
    rank: int  # the solver prefers the lowest; `onednn_kit.load()` takes the highest installed
    platforms: tuple[str, ...]
    # For each supported runtime, the library that receives libdnnl's gemm calls, without `lib` and
    # `.so`.
    libraries: Mapping[str, str | None]
    unsupported_reason: str = "it is not built for that runtime"  # applies to all other runtimes
    alternative: str | None = None  # the name of the equivalent BLAS for those runtimes
    vendor: str = "NONE"  # upstream's DNNL_BLAS_VENDOR, in which ANY means any CBLAS
    defines: tuple[str, ...] = ()
    link_libraries: tuple[str, ...] = ()  # linked in addition to the entry of `libraries`
    host_requirements: tuple[str, ...] = ()  # match specs, whose run_exports then pin the BLAS
    dependency_recipes: tuple[str, ...] = ()  # the toolkit's recipes to build first
    # Wheels either depend on `pip_provider`, or bundle the library of this conda package.
    pip_provider: PipBlasProvider | None = None
    bundled_package: str | None = None

    @property
    def has_wheels(self) -> bool:
        return self.vendor == "NONE" or bool(self.pip_provider or self.bundled_package)


NOBLAS = Blas(
    name="noblas",
    flag_value="none",
    rank=0,
    platforms=tuple(PLATFORMS),
    libraries={runtime.name: None for runtime in RUNTIMES},
)
CBLAS = Blas(
    name="cblas",
    flag_value="cblas",
    rank=1,
    platforms=(*LINUX_PLATFORMS, *MACOS_PLATFORMS),
    libraries={runtime.name: "cblas" for runtime in OPENMP_RUNTIMES if runtime.soname},
    unsupported_reason="BLAS variants are built on OpenMP only",
    vendor="ANY",
    defines=("USE_CBLAS",),
    host_requirements=("libcblas",),
    # Its symbols have a prefix, so no other BLAS in the process can interpose them.
    pip_provider=PipBlasProvider(
        requirement="scipy-openblas32>=0.3.28.0.2",
        library_path="scipy_openblas32/lib/libscipy_openblas.so",
        symbol_prefix="scipy_",
    ),
)
MKLML = Blas(
    name="mklml",
    flag_value="mklml",
    rank=2,
    platforms=(LINUX_64,),
    libraries={"gomp": "mklml_gnu", "iomp5": "mklml_intel"},
    unsupported_reason="MKLML exists for GNU's and Intel's OpenMP runtimes only",
    alternative="mkl",
    vendor="MKL",
    defines=("USE_CBLAS", "USE_MKL"),
    host_requirements=("mklml * {runtime}_*",),
    dependency_recipes=("mklml-{family}",),
    bundled_package="mklml",
)
MKL = Blas(
    name="mkl",
    flag_value="mkl",
    rank=2,
    platforms=(LINUX_64,),
    # MKL's layers are linked directly, because libmkl_rt would choose a runtime with dlopen.
    libraries={"libomp": "mkl_intel_lp64"},
    link_libraries=("mkl_intel_thread", "mkl_core"),
    unsupported_reason="conda-forge's mkl forces LLVM's OpenMP runtime",
    alternative="mklml",
    vendor="MKL",
    defines=("USE_CBLAS", "USE_MKL"),
    host_requirements=("mkl-devel",),
)

BLAS_LIBRARIES = (NOBLAS, CBLAS, MKLML, MKL)
