"""Detect an archive and its compression from the file's content. The file name is never used."""

import bz2
import contextlib
import gzip
import lzma
import re
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, cast

import zstandard

from toolkit.artifacts.file_tree import (
    CorruptArtifactError,
    FileTree,
    Member,
    PrefixedStream,
    Stream,
)
from toolkit.artifacts.limits import MAX_ZSTD_WINDOW_BYTES, read_zip, translate_decoder_errors
from toolkit.artifacts.zip_decompression import open_zip_member
from toolkit.binary.formats import HEAD_BYTES, detect_format
from toolkit.core.errors import InputError

ZIP_MAGICS = (b"PK\x03\x04", b"PK\x05\x06")
_TENSOR_MEMBER_PATTERN = re.compile(r".*\.npy|[^/]+/data\.pkl")
# 7z, RAR, RPM, Debian, cpio, SquashFS, cabinet and xar; then lz4 and lzip, which may wrap a tar.
_UNSUPPORTED_MAGIC_PATTERN = re.compile(
    rb"7z\xbc\xaf\x27\x1c|Rar!\x1a\x07|\xed\xab\xee\xdb|!<arch>\ndebian-binary"
    rb"|07070[12][0-9A-Fa-f]{104}|hsqs.{24}\x04\0|MSCF\0\0\0\0|xar!\0\x1c"
    rb"|\x04\x22\x4d\x18|LZIP\x01",
    re.DOTALL,
)


def open_zstd(file: IO[bytes]) -> IO[bytes]:
    """Return a decompressing reader that accepts the large windows of `zstd --long`."""
    decompressor = zstandard.ZstdDecompressor(max_window_size=MAX_ZSTD_WINDOW_BYTES)
    return decompressor.stream_reader(file, read_across_frames=True)


_DECOMPRESSORS: dict[re.Pattern[bytes], Callable[[IO[bytes]], Any]] = {
    re.compile(rb"\x1f\x8b\x08"): gzip.open,
    re.compile(rb"BZh[1-9]1AY&SY"): bz2.open,
    # The legacy .lzma format has no magic number: match its usual properties and its size field.
    re.compile(rb"\xfd7zXZ\0|\x5d\0\0..(\xff{8}|.{5}\0\0\0)\0", re.DOTALL): lzma.open,
    # pzstd starts with a skippable frame.
    re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"): open_zstd,
}


def read_head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(tarfile.BLOCKSIZE)


def is_tar_header(head: bytes) -> bool:
    """Validate the header's checksum, because a V7 tar file has no magic number."""
    if not head[148:156].strip(b"\0 ").isdigit():  # fast path: the checksum field is octal
        return False
    try:
        tarfile.TarInfo.frombuf(head[: tarfile.BLOCKSIZE], "utf-8", "surrogateescape")
    except tarfile.HeaderError:
        return False
    return True


def get_decompressor(head: bytes) -> Callable[[IO[bytes]], Any] | None:
    """Return the function that opens a file that starts with `head`; None if it is uncompressed."""
    if is_tar_header(head):  # it starts with a file name, which can look like a magic number
        return None
    return next((opener for magic, opener in _DECOMPRESSORS.items() if magic.match(head)), None)


@contextlib.contextmanager
def open_decompressed(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that may be compressed. A decoding error becomes `CorruptArtifactError`."""
    decompress = get_decompressor(read_head(path)) or contextlib.nullcontext
    with path.open("rb") as file, translate_decoder_errors(path), decompress(file) as stream:
        yield stream


def is_unsupported_archive(head: bytes) -> bool:
    return bool(_UNSUPPORTED_MAGIC_PATTERN.match(head)) and not is_tar_header(head)


def is_archive(head: bytes, stream: Stream) -> bool:
    """Return whether a file is an archive. `stream` follows `head`, and is read only to decompress.

    A file that fails to decompress, or is compressed twice, may be an archive, and counts as one.
    """
    if decompress := get_decompressor(head):
        file = cast(IO[bytes], PrefixedStream(head, stream))
        try:
            with translate_decoder_errors(Path()), decompress(file) as decompressed_stream:
                head = decompressed_stream.read(tarfile.BLOCKSIZE)
        except CorruptArtifactError:
            return True
        if get_decompressor(head):
            return True
    return head.startswith(ZIP_MAGICS) or is_tar_header(head) or is_unsupported_archive(head)


def is_archive_file(path: Path) -> bool:
    with path.open("rb") as file:
        return is_archive(file.read(tarfile.BLOCKSIZE), file)


def is_tensor_file(file_tree: FileTree, member: Member, head: bytes, stream: Stream) -> bool:
    """Return whether `member` is a NumPy or PyTorch zip file that contains no binary or archive.

    Many wheels contain such data files. `head` was already read from `stream`.
    """
    if not head.startswith(ZIP_MAGICS):
        return False
    with (
        contextlib.suppress(InputError),
        file_tree.open_descriptor(member, head, stream) as descriptor,
        open(descriptor, "rb", closefd=False) as file,
        translate_decoder_errors(file_tree.path),
        read_zip(file, file_tree.path) as zip_file,
    ):
        if not any(map(_TENSOR_MEMBER_PATTERN.fullmatch, zip_file.namelist())):
            return False
        for info in zip_file.infolist():
            with open_zip_member(zip_file, info) as entry_stream:
                entry_head = entry_stream.read(HEAD_BYTES)
                if detect_format(entry_head) or is_archive(entry_head, entry_stream):
                    return False
        return True
    return False
