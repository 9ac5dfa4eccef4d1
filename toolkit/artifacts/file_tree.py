"""The interface of every input type: its files, their owners, and the targets of its links."""

import contextlib
import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from toolkit.artifacts.package import Package
from toolkit.core.errors import InputError

MAX_MANIFEST_BYTES = 32 << 20  # for a package's list of files
MAX_TEXT_BYTES = 8 << 20  # for any other text file that is read into memory


class CorruptArtifactError(InputError):
    """An archive, or one of its members, cannot be read."""

    def __init__(self, path: Path | str, reason: object) -> None:
        super().__init__(f"{path} is corrupt: {reason}")
        self.reason = str(reason)


class Stream(Protocol):
    def read(self, size: int, /) -> bytes: ...

    def read1(self, size: int, /) -> bytes: ...


class PrefixedStream:
    """Replays `head`, which was already read from `stream`, and then continues with `stream`."""

    def __init__(self, head: bytes, stream: Stream) -> None:
        self._head = io.BytesIO(head)
        self._stream = stream

    def read(self, size: int, /) -> bytes:
        data = self._head.read(size)
        return data + self._stream.read(size - len(data)) if len(data) < size else data

    def read1(self, size: int, /) -> bytes:
        return self._head.read(size) or self._stream.read1(size)


@dataclass(frozen=True, slots=True)
class Member:
    """A file or a link. In a tar archive, `open` is valid only until the iteration advances."""

    path: str  # relative, with forward slashes
    open: Callable[[], AbstractContextManager[Stream]]
    link_target: str | None = None  # absolute, or relative to the link's directory
    is_executable: bool = False
    size: int = 0  # set only in archives

    def read(self, max_bytes: int = MAX_MANIFEST_BYTES) -> bytes:
        """Return the content. Raise `CorruptArtifactError` if it exceeds `max_bytes`."""
        with self.open() as stream:
            data = stream.read(max_bytes + 1)
        if len(data) > max_bytes:
            reason = f"it exceeds the limit of {max_bytes:,} bytes of text"
            raise CorruptArtifactError(self.path, reason)
        return data

    def read_text(self, max_bytes: int = MAX_TEXT_BYTES) -> str:
        return self.read(max_bytes).decode("utf-8", "replace")


class FileTree(ABC):
    artifact_type: str  # the value of `kind` in a report
    supports_random_access = True  # members can be opened in any order, from several threads

    def __init__(self, path: Path) -> None:
        self.path = path
        self.read_errors: dict[str, str] = {}  # the reason for each path that is unreadable
        # The reason for each member that refers to a directory whose files are not listed.
        self.external_directories: dict[str, str] = {}

    @abstractmethod
    def iter_members(self) -> Iterator[Member]:
        """Yield every file and link. Each call starts a new pass."""

    @property
    @abstractmethod
    def packages(self) -> list[Package]:
        """The packages whose metadata is readable: at most one for an archive."""

    @abstractmethod
    def get_owner(self, path: str) -> Package | None:
        """Return the package that the member `path` belongs to."""

    @abstractmethod
    def get_install_path(self, path: str) -> str:
        """Return the member's absolute path when installed. An archive has a virtual prefix."""

    @abstractmethod
    def resolve(self, install_path: str) -> str | None:
        """Follow the links in `install_path`, and return the path of the regular file, if any."""

    @abstractmethod
    def open_descriptor(
        self, member: Member, head: bytes, stream: Stream
    ) -> AbstractContextManager[int]:
        """Open a seekable file with the member's content. `head` was already read from `stream`."""

    @property
    def is_environment(self) -> bool:
        return self.artifact_type.endswith("environment")

    def is_copy(self, member: Member, other_member: Member) -> bool:
        """Return True only if a cheap test shows that the members have identical content."""
        return False

    def get_file_id(self, path: str) -> object:
        """Return a value that is equal for hard links to the same file."""
        return path

    def open_for_random_access(self) -> AbstractContextManager[object]:
        """Within this context, members remain readable after their iteration has ended."""
        return contextlib.nullcontext()

    def get_external_member(self, path: str) -> Member | None:
        """Return a file that `resolve` found, but that `iter_members` does not yield."""
        return None
