"""Inspect the libraries that this process has loaded. They are identified by their symbols."""

import ctypes
import os
from pathlib import Path
from typing import NamedTuple

from . import _loaded
from ._installed import get_metadata

_OPENMP_SYMBOL = "GOMP_barrier"  # every family of runtimes defines it


class LoadedRuntime(NamedTuple):
    family: str
    path: Path

    def __str__(self) -> str:
        return f"{describe_family(self.family)} ({self.path})"


class _DlInfo(ctypes.Structure):
    _fields_ = (("dli_fname", ctypes.c_char_p), ("other_fields", ctypes.c_void_p * 3))


def describe_family(family: str) -> str:
    return f"{get_metadata().titles_by_family.get(family, 'an unknown')} OpenMP runtime"


def list_loaded_runtimes() -> list[LoadedRuntime]:
    return list(dict.fromkeys(filter(None, map(find_loaded_runtime, _list_mapped_libraries()))))


def find_loaded_runtime(name: str) -> LoadedRuntime | None:
    """Return the runtime that the loaded library `name`, a soname or a path, is or depends on."""
    if not (path := _find_symbol_provider(name, _OPENMP_SYMBOL)):
        return None
    metadata = get_metadata()
    try:
        family = _loaded.detect_openmp_family(str(path), metadata.banners_by_family)
    except OSError:  # the file was deleted after it was loaded
        families = (
            family
            for family, soname in metadata.sonames_by_family.items()
            if path.name.startswith(soname.split(".")[0])
        )
        family = next(families, "unknown")
    return LoadedRuntime(family, path)


def find_loaded_onednn(name: str) -> Path | None:
    """Return the path of the loaded oneDNN that `name`, a soname or a path, resolves to."""
    return _find_symbol_provider(name, "dnnl_version")


def _list_mapped_libraries() -> list[str]:
    try:
        mappings = _loaded.read_mappings()
    except OSError:  # without /proc, runtimes are still found by their sonames
        return []
    paths = (path for *_, path, is_executable in mappings if is_executable and ".so" in path)
    return list(dict.fromkeys(paths))


def _find_symbol_provider(library_name: str, symbol: str) -> Path | None:
    """Return the file that defines `symbol` for a library, or None if the library is not loaded.

    That file can be a dependency of the library, because dlsym searches those too.
    """
    try:
        library = ctypes.CDLL(library_name, mode=os.RTLD_NOLOAD)
    except OSError:
        return None
    info, function = _DlInfo(), getattr(library, symbol, None)
    if function and ctypes.CDLL("libdl.so.2").dladdr(function, ctypes.byref(info)):
        return Path(os.fsdecode(info.dli_fname)).resolve()
    return None
