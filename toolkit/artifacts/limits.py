"""Open untrusted zip and tar archives within size limits, with one error type for corrupt data."""

import contextlib
import errno
import lzma
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, cast

import zstandard

from toolkit.artifacts.file_tree import CorruptArtifactError
from toolkit.core.errors import InputError

MAX_ENTRIES = 100_000
MAX_TOTAL_BYTES = 32 << 30
MAX_FILE_BYTES = 8 << 30
MAX_NAME_BYTES = 16 << 20  # the total for all entries
MAX_ZIP_DIRECTORY_BYTES = 128 << 20  # includes each entry's header, extra fields and comment
MAX_ZSTD_WINDOW_BYTES = 2 << 30  # the largest that zstd writes
_MAX_TAR_HEADER_BYTES = 1 << 20
_ZIP_DIRECTORY_HEADER = struct.Struct("<28x3H12x")  # the lengths of name, extra fields and comment
_DECODER_ERRORS = (
    zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, zstandard.ZstdError,
    struct.error, EOFError, ValueError, OverflowError, RuntimeError,
)  # fmt: skip


class LimitExceededError(InputError):
    def __init__(self, path: Path, limit: str) -> None:
        super().__init__(f"{path} exceeds the limit of {limit}. If you trust it, unpack it first.")


@contextlib.contextmanager
def translate_decoder_errors(path: Path) -> Iterator[None]:
    """Raise `CorruptArtifactError` for a decoder's error. An I/O error such as ENOSPC is kept."""
    try:
        yield
    except (*_DECODER_ERRORS, OSError) as error:
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise CorruptArtifactError(path, str(error) or "it is truncated") from error


class EntryCounter:
    """Enforces the limits on one archive, from the declared sizes, before any decompression."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._entry_count = 0
        self._total_bytes = 0
        self._name_bytes = 0
        self._seen_names: set[str] = set()

    def add(self, size: int, name: str) -> None:
        """Count one entry. Raise `LimitExceededError` if the archive then exceeds a limit."""
        self._entry_count += 1
        self._total_bytes += size
        self._name_bytes += len(name.encode(errors="replace"))
        if self._entry_count > MAX_ENTRIES:
            limit = f"{MAX_ENTRIES:,} entries"
        elif self._name_bytes > MAX_NAME_BYTES:
            limit = f"{MAX_NAME_BYTES >> 20} MiB of names"
        elif size > MAX_FILE_BYTES:
            limit = f"{MAX_FILE_BYTES >> 30} GiB for one unpacked file"
        elif self._total_bytes > MAX_TOTAL_BYTES:
            limit = f"{MAX_TOTAL_BYTES >> 30} GiB unpacked"
        else:
            return
        raise LimitExceededError(self._path, limit)

    def add_unique_name(self, name: str) -> bool:
        """Return False if `name` was added before."""
        is_new = name not in self._seen_names
        self._seen_names.add(name)
        return is_new


class _BoundedReader:
    """A stream proxy that raises `error` for a single read of more than `max_read_size` bytes."""

    def __init__(self, stream: IO[bytes], max_read_size: int, error: Exception) -> None:
        self._stream = stream
        self.max_read_size = max_read_size
        self._error = error

    def read(self, size: int = -1) -> bytes:
        if size > self.max_read_size:
            raise self._error
        return self._stream.read(size)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class _ZipDirectoryReader(_BoundedReader):
    """Limits the central directory's size and entry count before zipfile parses it.

    zipfile reads the directory in one call, and then allocates an object for each entry.
    """

    def __init__(self, file: IO[bytes], path: Path) -> None:
        limit = f"{MAX_ZIP_DIRECTORY_BYTES >> 20} MiB for a zip file's central directory"
        super().__init__(file, MAX_ZIP_DIRECTORY_BYTES, LimitExceededError(path, limit))
        self._path = path

    def read(self, size: int = -1) -> bytes:
        data, header = super().read(size), _ZIP_DIRECTORY_HEADER
        if len(data) > MAX_ENTRIES * header.size:
            offset, counter = 0, EntryCounter(self._path)
            while data.startswith(b"PK\1\2", offset):
                counter.add(0, "")
                offset += header.size + sum(header.unpack_from(data, offset))
        return data


@contextlib.contextmanager
def open_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    with path.open("rb") as file, read_zip(file, path) as zip_file:
        yield zip_file


def read_zip(file: IO[bytes], path: Path) -> zipfile.ZipFile:
    """Parse the central directory of `file`, within the limits. `path` is for error messages."""
    with translate_decoder_errors(path):
        zip_file = zipfile.ZipFile(cast(IO[bytes], _ZipDirectoryReader(file, path)))
    zip_file.fp = file  # reads of the members' data need no bound
    counter = EntryCounter(path)
    for info in zip_file.infolist():
        counter.add(info.file_size, info.filename)
    return zip_file


def iter_tar_entries(
    path: Path, stream: IO[bytes]
) -> Iterator[tuple[tarfile.TarFile, tarfile.TarInfo]]:
    """Yield each entry of the uncompressed tar `stream`. `path` is for error messages.

    This adds two checks to tarfile, which reads an extended header of any declared size in one
    call, and stops silently at an invalid header.
    """
    reason = f"a tar header exceeds the limit of {_MAX_TAR_HEADER_BYTES >> 20} MiB"
    reader = _BoundedReader(stream, _MAX_TAR_HEADER_BYTES, CorruptArtifactError(path, reason))
    tar_file = tarfile.TarFile(fileobj=cast(IO[bytes], reader))
    while info := tar_file.next():
        tar_file.members.clear()  # type: ignore[attr-defined]
        reader.max_read_size = MAX_FILE_BYTES
        yield tar_file, info
        reader.max_read_size = _MAX_TAR_HEADER_BYTES
    trailer = stream.read(_MAX_TAR_HEADER_BYTES)  # the decompressor verifies its checksum at EOF
    if trailer.strip(b"\0") or stream.tell() < tar_file.offset + tarfile.BLOCKSIZE:
        raise CorruptArtifactError(path, "its tar stream is truncated or has an invalid header")
