"""A channel in a local directory. Each write is a rename under the directory's lock."""

import contextlib
import functools
import hashlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from toolkit.channel.storage.base import SUBDIR_PATTERN, ChannelStore, Snapshot
from toolkit.channel.storage.permissions import copy_channel_permissions
from toolkit.core.errors import InputError
from toolkit.core.filesystem import replace_atomically
from toolkit.network.http_client import stream_file

if TYPE_CHECKING:
    from filelock import BaseFileLock

LOCK_FILE = ".publish.lock"
PUBLISHED_MARKER_FILE = ".published"  # exists in a directory that has been a target of `publish`
_PUBLISHED_MARKER_TEXT = b"Files here may be in use, so `toolkit build` replaces none.\n"


class DirectoryStore(ChannelStore):
    def __init__(self, root: Path) -> None:
        if root.exists() and not root.is_dir():
            raise InputError(f"{root} is a file, expected a channel directory.")
        self.root = root
        self.url = root.as_uri()

    def stream(self, url: str) -> Iterator[bytes]:
        if not url.startswith("file:"):
            raise InputError(f"the index of {self.root} refers to {url}, expected a local file.")
        return stream_file(url)

    def list_subdirs(self) -> list[str]:
        names = (path.name for path in self.root.glob("*") if path.is_dir())
        return sorted(filter(SUBDIR_PATTERN.fullmatch, names))

    def read_snapshot(self, key: str) -> Snapshot:
        data = self.read(key)
        return Snapshot() if data is None else Snapshot(data, hashlib.sha256(data).hexdigest())

    def prepare_to_publish(self) -> None:
        if not (self.root / PUBLISHED_MARKER_FILE).exists():
            self.put(PUBLISHED_MARKER_FILE, _PUBLISHED_MARKER_TEXT, None)

    @contextlib.contextmanager
    def lock(self) -> Iterator[None]:
        """Exclude other processes and threads. The lock is reentrant."""
        self.root.mkdir(parents=True, exist_ok=True)
        lock_path = self.root / LOCK_FILE
        is_new = not lock_path.exists()
        with self._file_lock:
            if is_new:
                copy_channel_permissions(lock_path, lock_path, self.root)
            yield

    def put(self, key: str, content: bytes | Path, etag: str | None) -> bool:
        path = self.root / key
        with self.lock():
            if self.compute_sha256(key) != etag:
                return False
            self._create_directory(path.parent)
            with replace_atomically(path) as temp_path:
                if isinstance(content, Path):
                    shutil.copyfile(content, temp_path)
                else:
                    temp_path.write_bytes(content)
                copy_channel_permissions(temp_path, path, self.root)
                _sync_to_disk(temp_path)
            _sync_to_disk(path.parent)
        return True

    @functools.cached_property
    def _file_lock(self) -> "BaseFileLock":
        from filelock import FileLock

        return FileLock(self.root / LOCK_FILE)

    def _create_directory(self, path: Path) -> None:
        """Set the permissions before the rename, so that a kill leaves no unreadable directory."""
        if not path.is_dir():
            self._create_directory(path.parent)
            temp_path = path.with_name(f".{path.name}.part")
            temp_path.mkdir(exist_ok=True)
            copy_channel_permissions(temp_path, path, self.root)
            temp_path.rename(path)


def _sync_to_disk(path: Path) -> None:
    """Flush `path`, so that after a power failure no index lists a package that is not on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
