"""Identify the conda packages that the toolkit builds. They must come from the private channel."""

from toolkit.model.blas import BLAS_LIBRARIES
from toolkit.model.runtimes import MUTEX_PACKAGE, OPENMP_RUNTIMES
from toolkit.model.variant import LIBRARY_PACKAGE, ONEDNN_PACKAGE, list_variants

SELECTOR_PREFIXES = (
    f"{ONEDNN_PACKAGE}-cpu-",
    *dict.fromkeys(variant.selector_package for variant in list_variants()),
)
RUNTIME_PACKAGES = frozenset(
    {MUTEX_PACKAGE, *(str(runtime.package) for runtime in OPENMP_RUNTIMES)}
)
_REPACKAGED_RUNTIMES = [runtime for runtime in OPENMP_RUNTIMES if runtime.dependency_recipes]
_MANAGED_MUTEX_SUFFIXES = tuple(f"_{runtime.mutex_build}" for runtime in _REPACKAGED_RUNTIMES)
_DEPENDENCY_PACKAGES = {
    *(runtime.package for runtime in _REPACKAGED_RUNTIMES),
    *(blas.bundled_package for blas in BLAS_LIBRARIES if blas.dependency_recipes),
}


def is_dependency_package(name: str, build: str | None = None) -> bool:
    """`build` is a build string, or the build pattern of a match spec."""
    if name == MUTEX_PACKAGE:  # its other builds are conda-forge's
        return (build or "").endswith(_MANAGED_MUTEX_SUFFIXES)
    return name in _DEPENDENCY_PACKAGES


def is_onednn_package(name: str) -> bool:
    return name in (ONEDNN_PACKAGE, LIBRARY_PACKAGE) or name.startswith(SELECTOR_PREFIXES)


def is_managed_package(name: str, build: str | None = None) -> bool:
    return is_onednn_package(name) or is_dependency_package(name, build)
