"""The interfaces of channel storage. A key is a file's path relative to the channel's root."""

import contextlib
import hashlib
import random
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from toolkit.core.errors import InputError, NetworkError
from toolkit.network.request_errors import NotFoundError

SUBDIR_PATTERN = re.compile(r"noarch|[a-z0-9]+-[a-z0-9_]+")
MAX_INDEX_BYTES = 512 * 2**20
_MAX_UPDATE_ATTEMPTS = 100


@dataclass(frozen=True)
class Snapshot:
    """A file's content, and the store's identifier for that version. None if it does not exist."""

    data: bytes | None = None
    etag: str | None = None


class ChannelReader(ABC):
    url: str  # without credentials or a trailing slash

    @abstractmethod
    def stream(self, url: str) -> Iterator[bytes]:
        """Yield the content of the file at `url` in chunks. Raises `NotFoundError`."""

    @abstractmethod
    def list_subdirs(self) -> list[str]:
        """Return the names of the directories that may contain a conda index."""

    def get_url(self, key: str) -> str:
        return f"{self.url}/{quote(key)}"

    def read(self, key: str) -> bytes | None:
        """Return the content of an index file, or None if it does not exist."""
        try:
            return self.read_required(key)
        except NotFoundError:
            return None

    def read_required(self, key: str) -> bytes:
        """Return the content of an index file. Raises `NotFoundError`."""
        return self._join_chunks(key, self.stream(self.get_url(key)))

    def compute_sha256(self, key: str) -> str | None:
        """Read the stored file and return its hash, or None if it does not exist."""
        hasher = hashlib.sha256()
        try:
            for chunk in self.stream(self.get_url(key)):
                hasher.update(chunk)
        except NotFoundError:
            return None
        return hasher.hexdigest()

    def _join_chunks(self, key: str, chunks: Iterator[bytes]) -> bytes:
        data = bytearray()
        for chunk in chunks:
            data += chunk
            if len(data) > MAX_INDEX_BYTES:
                limit = f"{MAX_INDEX_BYTES // 2**20} MiB"
                raise InputError(f"{self.get_url(key)} is over the limit of {limit} for an index.")
        return bytes(data)


class ChannelStore(ChannelReader):
    """A writable channel. Every write is a compare-and-swap."""

    @abstractmethod
    def read_snapshot(self, key: str) -> Snapshot:
        """Return the file's current content, with the `etag` to pass to `put`."""

    @abstractmethod
    def put(self, key: str, content: bytes | Path, etag: str | None) -> bool:
        """Write the file atomically if its version is still `etag`, and return whether it was.

        With an `etag` of None, the file must not exist.
        """

    @abstractmethod
    def prepare_to_publish(self) -> None:
        """Called once by `publish` and `yank`, before their first write."""

    def lock(self) -> contextlib.AbstractContextManager[None]:
        """Exclude other writers, if the store has a lock. Callers must be correct without one."""
        return contextlib.nullcontext()

    def is_public(self) -> bool:
        """Return whether an anonymous client on the internet is known to have read access."""
        return False

    def update(self, key: str, transform: Callable[[bytes | None], bytes | None]) -> None:
        """Replace a file with `transform(content)`, and retry after a concurrent write.

        `transform` receives None for a missing file, and returns None to write nothing.
        """
        for attempt in range(_MAX_UPDATE_ATTEMPTS):
            snapshot = self.read_snapshot(key)
            new_data = transform(snapshot.data)
            if new_data is None or new_data == snapshot.data:
                return
            if self.put(key, new_data, snapshot.etag):
                return
            time.sleep(random.uniform(0, min(0.02 * 2**attempt, 1)))
        raise NetworkError(
            f"cannot update {self.get_url(key)}: another writer changed it during each of "
            f"{_MAX_UPDATE_ATTEMPTS} attempts. Run the command again."
        )
