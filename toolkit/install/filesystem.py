"""The file system operations of a transaction: file types, mounts, owners and syncing."""

import contextlib
import errno
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

_MAX_FSYNC_CALLS = 200  # above this, one syncfs for each file system is faster


def is_file_or_symlink(path: Path) -> bool:
    return path.is_symlink() or path.is_file()


def walk_tree(root: Path) -> Iterator[Path]:
    """Yield `root` and every path below it, parents first. No symlink is followed."""
    yield root
    if not root.is_symlink() and root.is_dir():
        for child in sorted(root.iterdir()):
            yield from walk_tree(child)


def get_mount_key(directory: Path) -> tuple[int, str]:
    """Return the device and the mount ID. A rename works only between equal keys.

    The device is not enough, because a bind mount has the device of its source.
    """
    with _open_descriptor(directory, os.O_PATH) as descriptor:
        lines = Path(f"/proc/self/fdinfo/{descriptor}").read_text().splitlines()
        mount_id = next((line for line in lines if line.startswith("mnt_id:")), "")
        return os.fstat(descriptor).st_dev, mount_id


def copy_owner(reference_stat: os.stat_result, path: Path) -> None:
    """Give `path` the owner and group in `reference_stat`, as far as this user is permitted."""
    for user_id in reference_stat.st_uid, -1:
        with contextlib.suppress(OSError):
            return os.chown(path, user_id, reference_stat.st_gid, follow_symlinks=False)
    return None


def sync_paths(paths: Iterable[Path]) -> None:
    """Flush files and directories to disk. A symlink is flushed with its directory."""
    targets = [path for path in dict.fromkeys(paths) if not path.is_symlink() and path.exists()]
    use_syncfs = len(targets) > _MAX_FSYNC_CALLS
    if use_syncfs:
        targets = list({path.stat().st_dev: path for path in targets}.values())
    for path in targets:
        try:
            with _open_descriptor(path, os.O_RDONLY) as descriptor:
                (_sync_file_system if use_syncfs else os.fsync)(descriptor)
        except OSError as error:  # the path is unreadable, or its file system has no fsync
            if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
                raise


def _sync_file_system(descriptor: int) -> None:
    import ctypes

    if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextlib.contextmanager
def _open_descriptor(path: Path, flags: int) -> Iterator[int]:
    descriptor = os.open(path, flags)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
