"""oneDNN from wheels, on the one OpenMP runtime of this process.

Importing this package loads no library. Call `load()` before you import an extension module that
links to oneDNN.
"""

import ctypes
import threading
import warnings
from pathlib import Path

from . import _installed, _process, _runtimes, _selection
from ._installed import LoadError

__all__ = [
    "LoadError", "get_cmake_dir", "get_include", "get_lib_dir", "get_pkgconfig_dir", "get_variant",
    "load",
]  # fmt: skip

_INCLUDE_ROOTS = {"dnnl": "include", "onednn": "include/onednn", "mkldnn": "include/mkldnn"}
_lock = threading.RLock()
_loaded_libraries: dict[Path, ctypes.CDLL] = {}


def load(variant: str | None = None) -> ctypes.CDLL:
    """Load libdnnl, once, and return it. Raise `LoadError` if no installed variant is usable.

    `variant` names a runtime, a BLAS or both, such as `iomp5`, `mklml` or `gomp_noblas`. The
    environment variable ONEDNN_KIT_VARIANT applies too, unless it contradicts `variant`.
    """
    with _lock:
        if _loaded_libraries and not variant:
            return next(iter(_loaded_libraries.values()))
        selected = _selection.select_variant(variant)
        if selected.library_path not in _loaded_libraries:
            _loaded_libraries[selected.library_path] = _load_variant(selected)
        return _loaded_libraries[selected.library_path]


def get_variant() -> str:
    """Return the variant that `load()` has loaded or would load now, such as `gomp_noblas`."""
    return _get_current_variant().name


def get_lib_dir() -> str:
    """Return the directory of that variant's library, for `-L` and `-rpath`."""
    return str(_get_current_variant().library_path.parent)


def get_pkgconfig_dir() -> str:
    """Return the directory of that variant's .pc files. This requires the `devel` extra."""
    _installed.get_devel_directory()  # raises if the headers that they refer to are missing
    return str(_get_current_variant().library_path.with_name("pkgconfig"))


def get_include(root: str = "dnnl") -> str:
    """Return the include root `dnnl` (upstream's layout), `onednn` or `mkldnn`.

    This requires the `devel` extra.
    """
    if root not in _INCLUDE_ROOTS:
        raise ValueError(f"root is {root!r}, expected one of: {', '.join(_INCLUDE_ROOTS)}.")
    return str(_installed.get_devel_directory() / _INCLUDE_ROOTS[root])


def get_cmake_dir() -> str:
    """Return the directory for CMAKE_PREFIX_PATH or dnnl_DIR. This requires the `devel` extra."""
    return str(_installed.get_devel_directory() / "lib" / "cmake")


def _get_current_variant() -> _installed.InstalledVariant:
    with _lock:
        return _selection.select_variant("" if _loaded_libraries else None)


def _load_variant(variant: _installed.InstalledVariant) -> ctypes.CDLL:
    library_path = variant.library_path
    other_path = _process.find_loaded_onednn(library_path.name)
    if other_path and other_path != library_path.resolve():
        warnings.warn(
            f"{other_path} is already loaded: extension modules will use it, not {library_path}",
            RuntimeWarning,
            stacklevel=3,
        )
    blas_path = _installed.get_external_blas_path(variant)
    try:
        _runtimes.load_runtime(variant)
        if blas_path:
            ctypes.CDLL(str(blas_path))
        return ctypes.CDLL(str(library_path))
    except OSError as error:
        command = _installed.format_reinstall_command(variant)
        raise LoadError(f"cannot load {variant.name}: {error}. Run: {command}") from None
