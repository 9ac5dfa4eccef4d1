"""The table of threading runtimes.

To add a runtime, add one entry. Flags, recipes, pins, wheels and checks are derived from it.
"""

from dataclasses import dataclass

from toolkit.model.platforms import (
    LINUX_64,
    LINUX_PLATFORMS,
    MACOS_PLATFORMS,
    MIN_GLIBC,
    PLATFORMS,
    WINDOWS_PLATFORMS,
)

# It owns the link libgomp.so.1 on Linux, so its build selects the runtime of gcc-built packages.
MUTEX_PACKAGE = "_openmp_mutex"


@dataclass(frozen=True)
class Pins:
    """Match specs. `host` is required to build; the others go into the library's metadata."""

    host: tuple[str, ...] = ()
    depends: tuple[str, ...] = ()
    constrains: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Runtime:
    name: str  # as in the build string, and the name of its pip extra
    rank: int  # the solver prefers the lowest sum of runtime and BLAS rank
    platforms: tuple[str, ...]
    threading: str = "omp"  # the value of --threading; in uppercase, upstream's DNNL_CPU_RUNTIME
    compatible_with: str = "anything: it loads no OpenMP runtime"  # for display
    # Whether a forked child can call oneDNN after its parent has. A post-build test checks it.
    is_fork_safe: bool = True
    host_requirements: tuple[str, ...] = ()  # the conda packages required to build with it
    # The packages that find_package(dnnl) requires. `onednn` depends on them.
    development_requirements: tuple[str, ...] = ()
    compiler: str | None = None  # required in addition to conda-forge's C and C++ compilers
    min_glibc: str = MIN_GLIBC  # the oldest glibc that `compiler` can target
    selector_suffix: str | None = None  # set if the selector is not onednn-cpu-THREADING

    # The remaining fields apply only to OpenMP runtimes.
    family: str | None = None  # the value of --omp, and doctor's name for the runtime
    title: str = ""  # the vendor in the possessive form, for messages
    package: str | None = None  # the conda package that contains it
    other_providers: tuple[str, ...] = ()  # other packages that contain it or always install it
    mutex_build: str | None = None  # the suffix of its mutex's build string, on Linux
    soname: str | None = None  # libdnnl's DT_NEEDED entry on Linux
    macos_name: str | None = None  # the library's file name
    windows_name: str | None = None
    link_libraries: tuple[str, ...] = ()  # linked before the compiler's -lgomp, which goes unused
    # Runtimes derived from LLVM's contain their vendor's name: "<banner> OMP version: 5.0".
    banner: str | None = None
    compatible_families: tuple[str, ...] = ()  # families whose sonames its packages also provide
    # The mutex alone is insufficient: GNU's build can be installed with llvm-openmp. So each
    # runtime also excludes the others' packages, except one that the system's compiler requires.
    is_compiler_default: bool = False
    conflicting_packages: tuple[str, ...] = ()  # other packages that would add a second runtime
    # Constraints that make the solver switch runtime, where it would otherwise keep this one and
    # downgrade the named package. Downstream packages inherit them.
    extra_constraints: tuple[str, ...] = ()
    # The toolkit's recipes to build first. conda-forge cannot host them.
    dependency_recipes: tuple[str, ...] = ()
    # Wheels either depend on this pip requirement, or bundle the runtime.
    pip_requirement: str | None = None
    bundled_in_wheel: bool = False

    def get_pins(self, platform: str) -> Pins:
        """Return the match specs that restrict an environment on `platform` to this runtime."""
        if not self.package:
            return Pins(self.host_requirements)
        depends = [self.package]
        if self.mutex_spec and platform in LINUX_PLATFORMS:
            depends.insert(0, self.mutex_spec)
        other_runtime_packages = [
            runtime.package
            for runtime in sorted(OPENMP_RUNTIMES, key=lambda runtime: runtime.rank)
            if runtime is not self and not runtime.is_compiler_default
        ]
        excluded_packages = *other_runtime_packages, *self.conflicting_packages
        constrains = tuple(f"{name} <0a0" for name in excluded_packages)
        return Pins(self.host_requirements, tuple(depends), constrains)

    @property
    def mutex_spec(self) -> str | None:
        return f"{MUTEX_PACKAGE} * *_{self.mutex_build}" if self.mutex_build else None

    @property
    def has_wheels(self) -> bool:
        return self.bundled_in_wheel or bool(self.pip_requirement)


# libmkl_rt chooses a runtime with dlopen, and a few mkl builds declare none.
_MKL_PACKAGES = ("mkl",)
# conda-forge's PyTorch requires LLVM's runtime from 2.7 on, so this excludes only older releases.
# `libtorch`, and the oldest `pytorch-cpu`, do not depend on `pytorch`.
_PYTORCH_CONSTRAINTS = ("pytorch >=2.7", "pytorch-cpu >=2.7", "libtorch >=2.7")

GOMP = Runtime(
    name="gomp",
    rank=0,
    platforms=LINUX_PLATFORMS,
    compatible_with="gcc-built packages and OpenBLAS (pthreads); not mkl, pytorch or llvm-openmp",
    is_fork_safe=False,
    host_requirements=("libgomp",),
    family="gnu",
    title="GNU's",
    package="libgomp",
    mutex_build="gnu",
    soname="libgomp.so.1",
    macos_name="libgomp.1.dylib",
    windows_name="libgomp-1.dll",
    is_compiler_default=True,
    conflicting_packages=_MKL_PACKAGES,
    extra_constraints=_PYTORCH_CONSTRAINTS,
    bundled_in_wheel=True,
)
IOMP5 = Runtime(
    name="iomp5",
    rank=2,
    platforms=(LINUX_64,),
    compatible_with="gcc-built packages, which then use Intel's runtime; "
    "not mkl, pytorch or llvm-openmp",
    host_requirements=("intel-openmp",),
    family="intel",
    title="Intel's",
    package="intel-openmp",
    mutex_build="intel",
    soname="libiomp5.so",
    macos_name="libiomp5.dylib",
    windows_name="libiomp5md.dll",
    link_libraries=("iomp5",),
    banner="Intel(R)",
    compatible_families=("gnu",),
    conflicting_packages=_MKL_PACKAGES,
    extra_constraints=_PYTORCH_CONSTRAINTS,
    dependency_recipes=("intel-openmp", "openmp-mutex"),
    # The oldest tested release. It supports glibc 2.17, and is compatible with the pins of `mkl`.
    pip_requirement="intel-openmp>=2024.2.3",
)
LIBOMP = Runtime(
    name="libomp",
    rank=1,
    platforms=tuple(PLATFORMS),
    compatible_with="mkl, pytorch, OpenBLAS, and gcc-built packages, which then use LLVM's runtime",
    host_requirements=("llvm-openmp",),
    family="llvm",
    title="LLVM's",
    package="llvm-openmp",
    mutex_build="llvm",
    soname="libomp.so",
    macos_name="libomp.dylib",
    windows_name="libomp.dll",
    link_libraries=("omp",),
    banner="LLVM",
    compatible_families=("gnu", "intel"),
)
VCOMP = Runtime(
    name="vcomp",
    rank=2,
    platforms=WINDOWS_PLATFORMS,
    compatible_with="MSVC-built packages; not mkl, a numpy on mkl, llvm-openmp or intel-openmp",
    family="msvc",
    title="Microsoft's",
    package="vcomp14",
    other_providers=("vc14_runtime", "vs2015_runtime"),
    windows_name="vcomp140.dll",
    is_compiler_default=True,
)
TBB = Runtime(
    name="tbb",
    rank=5,
    platforms=(LINUX_64, *MACOS_PLATFORMS, *WINDOWS_PLATFORMS),
    threading="tbb",
    is_fork_safe=False,
    host_requirements=("tbb-devel",),
    development_requirements=("tbb-devel",),
)
THREADPOOL = Runtime(
    name="threadpool",
    rank=6,
    platforms=(LINUX_64, "osx-64", *WINDOWS_PLATFORMS),
    threading="threadpool",
)
SEQ = Runtime(name="seq", rank=7, platforms=tuple(PLATFORMS), threading="seq")
SYCL = Runtime(
    name="sycl",
    rank=8,
    platforms=(LINUX_64,),
    threading="sycl",
    is_fork_safe=False,
    host_requirements=TBB.host_requirements,
    development_requirements=TBB.development_requirements,
    compiler="dpcpp",
    min_glibc="2.28",
    selector_suffix="dpcpp",
)

RUNTIMES = (GOMP, IOMP5, LIBOMP, VCOMP, TBB, THREADPOOL, SEQ, SYCL)
OPENMP_RUNTIMES = tuple(runtime for runtime in RUNTIMES if runtime.family)
RUNTIMES_BY_FAMILY = {str(runtime.family): runtime for runtime in OPENMP_RUNTIMES}
