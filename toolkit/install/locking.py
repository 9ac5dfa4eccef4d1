"""Lock an environment against another `toolkit install`, and against mamba."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from toolkit.conda.prefix_layout import METADATA_DIRECTORY
from toolkit.core import progress
from toolkit.core.locking import acquire_lock
from toolkit.core.signals import block_signals
from toolkit.install.filesystem import copy_owner

METADATA_LOCK_NAME = f"{METADATA_DIRECTORY}.lock"
_MAMBA_LOCK_OFFSET = 21  # libmamba locks this one byte


@contextlib.contextmanager
def lock_prefix(prefix: Path) -> Iterator[None]:
    """Lock the directory itself, which needs no lock file and no cache that both commands share.

    Directories that this function creates are removed at the end if they are still empty.
    """
    new_directories = [path for path in (prefix, *prefix.parents) if not path.exists()]
    descriptor = None
    while descriptor is None:
        descriptor = _lock_directory(prefix)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):  # the directory is not empty
            for directory in new_directories:
                directory.rmdir()
        os.close(descriptor)


def _lock_directory(directory: Path) -> int | None:
    """Return a locked descriptor, or None if the lock's previous owner removed `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileNotFoundError), contextlib.ExitStack() as close_on_failure:
        descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
        close_on_failure.callback(os.close, descriptor)
        acquire_lock(descriptor, directory)
        if os.path.samestat(os.fstat(descriptor), directory.stat()):
            close_on_failure.pop_all()
            return descriptor
    return None


@contextlib.contextmanager
def lock_metadata(prefix: Path) -> Iterator[None]:
    """Acquire the lock that mamba and micromamba use during a transaction. conda has none."""
    import fcntl

    lock_path = prefix / METADATA_DIRECTORY / METADATA_LOCK_NAME
    if not lock_path.parent.is_dir():
        yield
        return
    try:
        while True:
            with lock_path.open("ab") as file:
                copy_owner(lock_path.parent.stat(), lock_path)
                try:
                    fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, _MAMBA_LOCK_OFFSET)
                except (BlockingIOError, PermissionError):
                    progress.log_info(f"wait for mamba, which is changing {prefix}")
                    fcntl.lockf(file, fcntl.LOCK_EX, 1, _MAMBA_LOCK_OFFSET)
                if os.fstat(file.fileno()).st_nlink:  # otherwise its previous owner has deleted it
                    yield
                    return
    finally:
        # Delete the file unless mamba has locked it, even if this process never acquired the lock.
        with block_signals(), contextlib.suppress(OSError), lock_path.open("r+b") as file:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, _MAMBA_LOCK_OFFSET)
            if os.fstat(file.fileno()).st_nlink:
                lock_path.unlink()
