"""The list of the files that `build` wrote into its output directory, and may therefore replace."""

from collections.abc import Mapping
from functools import cached_property

from toolkit.channel.storage.directory import LOCK_FILE, PUBLISHED_MARKER_FILE, DirectoryStore
from toolkit.channel.storage.permissions import copy_channel_permissions

_MANIFEST_FILE = ".built"  # one line for each file: its sha256 and its key


class BuildManifest:
    """A writer calls `create` before it locks the store, and the other methods under the lock."""

    def __init__(self, store: DirectoryStore) -> None:
        self._store = store
        self._path = store.root / _MANIFEST_FILE

    @property
    def is_build_output(self) -> bool:
        return self._path.exists() and not (self._store.root / PUBLISHED_MARKER_FILE).exists()

    def create(self) -> None:
        """Create an empty manifest, unless the directory has one or has been published to.

        A lock file without a manifest was left by `publish`.
        """
        root = self._store.root
        names = _MANIFEST_FILE, LOCK_FILE, PUBLISHED_MARKER_FILE
        if not any((root / name).exists() for name in names):
            root.mkdir(parents=True, exist_ok=True)
            self._path.touch()
            copy_channel_permissions(self._path, self._path, root)

    def contains(self, key: str, sha256: str | None) -> bool:
        return _format_line(key, sha256) in self._lines

    def add(self, sha256_by_key: Mapping[str, str]) -> None:
        """Call this before writing the files, so that a killed build can be repeated."""
        if self.is_build_output:
            lines = self._lines | {_format_line(*pair) for pair in sha256_by_key.items()}
            content = b"".join(line + b"\n" for line in sorted(lines))
            self._store.update(_MANIFEST_FILE, lambda old_data: content)

    @cached_property
    def _lines(self) -> set[bytes]:
        return set(self._path.read_bytes().splitlines()) if self.is_build_output else set()


def _format_line(key: str, sha256: str | None) -> bytes:
    return f"{sha256}  {key}".encode()
