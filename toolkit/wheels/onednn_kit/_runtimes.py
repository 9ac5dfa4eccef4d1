"""Find and load the OpenMP runtime that a variant requires."""

import contextlib
import ctypes
import os
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

from . import _process
from ._installed import (
    MODULE_NAME,
    InstalledVariant,
    LoadError,
    VariantInfo,
    format_install_command,
)

_SYSTEM_DIRECTORIES = ("/usr/lib/{architecture}-linux-gnu", "/usr/lib64", "/lib64", "/usr/lib")
_ELF_64_MAGIC = b"\x7fELF\x02"  # a copy for another architecture fails to load, and is skipped


def load_runtime(variant: InstalledVariant) -> None:
    """Load the runtime of `variant`, unless the process already has it."""
    info = variant.info
    if _process.find_loaded_runtime(info.runtime_soname):
        return
    for runtime in _process.list_loaded_runtimes():
        if runtime.family == info.runtime_family:
            _report_renamed_runtime(runtime, info)
            break
    if info.runtime_distribution:
        # This runtime also implements GNU's ABI. With RTLD_GLOBAL, it receives the calls of
        # libraries that load a libgomp later, whose thread numbers would otherwise be inconsistent.
        paths = _find_distribution_files(info.runtime_distribution, info.runtime_soname)
        mode = ctypes.RTLD_GLOBAL
    else:
        paths, mode = _list_libgomp_candidates(variant), ctypes.RTLD_LOCAL
    reason = "it is not installed"
    for path in paths:
        try:
            ctypes.CDLL(str(path), mode=mode)
        except OSError as error:
            reason = str(error)
        else:
            return
    command = format_install_command(info.extras)
    raise LoadError(f"{info.name} requires {info.runtime_soname}, but {reason}. Run: {command}")


def _report_renamed_runtime(runtime: _process.LoadedRuntime, info: VariantInfo) -> None:
    """A second copy of GNU's runtime only wastes threads. A second copy of Intel's aborts."""
    message = f"this process has loaded {runtime} under a name other than {info.runtime_soname}"
    if info.runtime_family != "gnu":
        raise LoadError(f"{message}, and a second copy would abort. Use the conda packages.")
    warnings.warn(
        f"{message}, so oneDNN cannot share it. Each copy will start a separate thread pool.",
        RuntimeWarning,
        stacklevel=5,
    )


def _find_distribution_files(distribution_name: str, soname: str) -> list[Path]:
    from importlib import metadata  # slow to import

    paths: list[Path] = []
    for distribution in metadata.distributions(name=distribution_name):
        names = [str(file) for file in distribution.files or () if file.name == soname]
        # RECORD can have a wrong path for this file, as after `pip install --target`.
        names += [f"lib/{soname}", f"../../../lib/{soname}"]
        paths += [Path(str(distribution.locate_file(name))) for name in names]
    return [path for path in paths if path.is_file()]


def _list_libgomp_candidates(variant: InstalledVariant) -> list[Path]:
    """Return the copies newest first, because every later library uses the one that is loaded."""
    prefix, soname = Path(sys.base_prefix), variant.info.runtime_soname
    bundled_copy = variant.library_path.with_name(soname)
    copies = *_iter_system_copies(soname), *_iter_wheel_copies(soname), bundled_copy
    real_paths = dict.fromkeys(map(os.path.realpath, copies))
    counts = {path: _count_symbol_versions(path) for path in real_paths}
    candidates = sorted(filter(counts.get, counts), key=counts.__getitem__, reverse=True)
    # conda's mutex can link libgomp.so.1 to another family's runtime. That runtime is registered
    # under this soname only if it is loaded by the soname, and not by its path.
    if (prefix / "conda-meta").is_dir() and "gomp" not in (prefix / "lib" / soname).resolve().name:
        candidates.insert(0, soname)
    return [Path(path) for path in candidates]


def _iter_system_copies(soname: str) -> Iterator[str | Path]:
    search_path = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    yield from (Path(directory, soname) for directory in (*search_path, f"{sys.base_prefix}/lib"))
    with contextlib.suppress(OSError):
        suffix = f"/{soname}".encode()
        for entry in Path("/etc/ld.so.cache").read_bytes().split(b"\0"):
            if entry.endswith(suffix) and entry.startswith(b"/"):
                yield os.fsdecode(entry)
    for template in _SYSTEM_DIRECTORIES:
        yield Path(template.format(architecture=os.uname().machine), soname)


def _iter_wheel_copies(soname: str) -> Iterator[Path]:
    """Yield paths such as torch/lib/libgomp.so.1.

    Only this package's site-packages is searched, never the working directory.
    """
    for directory in sorted(Path(__file__).parent.parent.iterdir()):
        if not (directory.name.endswith(".dist-info") or directory.name.startswith(MODULE_NAME)):
            yield from (directory / soname, directory / "lib" / soname)


def _count_symbol_versions(path: str) -> int:
    """Return the number of OpenMP symbol versions in a libgomp, or 0 for any other file.

    Each release keeps all older versions, so a higher count means a newer release.
    """
    try:
        content = Path(path).read_bytes()
    except OSError:
        return 0
    if not content.startswith(_ELF_64_MAGIC) or b"__kmpc_fork_call" in content:
        return 0
    return len(set(re.findall(rb"OMP_(?:PLUGIN_)?\d[\d.]*\0", content)))
