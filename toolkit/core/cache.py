"""The cache directory, which several commands may use concurrently."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from toolkit.core.context import Context


def get_cache_directory(*parts: str) -> Path:
    """Return the cache directory, or its subdirectory `parts`. It is created if it is missing."""
    default_root = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "onednn-toolkit"
    root = os.environ.get("TOOLKIT_CACHE_DIR") or default_root
    directory = Path(root, *parts).expanduser().resolve()
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def ensure_cache_entry(
    context: Context,
    category: str,
    key: str,
    populate: Callable[[Path], object],
    *,
    allow_new_files: bool = False,
) -> Path:
    """Return the cache directory `category/key`.

    If it is missing or corrupt, `populate` is called under a lock with the empty directory. An
    added file counts as corruption unless `allow_new_files` is set. Each context validates an
    entry only once, because a large tool has 45,000 files.
    """
    directory = get_cache_directory(category) / key
    if directory not in context.validated_cache_entries:
        _rebuild_if_invalid(directory, populate, allow_new_files)
        context.validated_cache_entries.add(directory)
    return directory


def _rebuild_if_invalid(
    directory: Path, populate: Callable[[Path], object], allow_new_files: bool
) -> None:
    from toolkit.core.manifest import create_manifest, is_intact, save_manifest

    manifest_path = directory.with_name(f"{directory.name}.done")
    if is_intact(directory, manifest_path, _is_bytecode, allow_new_files=allow_new_files):
        return
    from filelock import FileLock

    with FileLock(directory.with_name(f"{directory.name}.lock")):
        if not is_intact(directory, manifest_path, _is_bytecode, allow_new_files=allow_new_files):
            manifest_path.unlink(missing_ok=True)
            if directory.exists():
                shutil.rmtree(directory)
            directory.mkdir()
            populate(directory)
            save_manifest(create_manifest(directory, _is_bytecode), manifest_path)


def _is_bytecode(relative_path: str) -> bool:
    """Python creates and rewrites bytecode in any directory that it imports from."""
    return relative_path.endswith("__pycache__")
