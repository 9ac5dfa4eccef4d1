"""Decompress zip members with a bound on the output size of each step.

zipfile has no such bound for bzip2 and LZMA. Deflate uses ISA-L, because decompression takes most
of `doctor`'s time on a wheel.
"""

import bz2
import contextlib
import copy
import lzma
import operator
import struct
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any, cast

from isal import igzip_lib

from toolkit.artifacts.file_tree import Stream

_FIRST_CHUNK_SIZE = 1 << 12  # most callers read only a member's first bytes
_CHUNK_SIZE = 1 << 18
_MIN_ISAL_BYTES = 1 << 13  # below this, zipfile's decompressor is faster
_MIN_LZMA_DICTIONARY_BYTES = 1 << 12


class _DecompressedStream:
    """Raises `BadZipFile` if the output does not have the size and CRC that `info` declares."""

    def __init__(self, raw_stream: IO[bytes], info: zipfile.ZipInfo) -> None:
        self._raw_stream = raw_stream
        self._info = info
        self._decompressor = _create_decompressor(raw_stream, info)
        self._output_size = 0
        self._crc = 0
        self._is_at_end = False

    def read(self, size: int, /) -> bytes:
        chunks = []
        while size and (chunk := self.read1(size)):
            chunks.append(chunk)
            size -= len(chunk)
        return b"".join(chunks)

    def read1(self, size: int, /) -> bytes:
        chunk, info = b"", self._info
        while not (chunk or self._is_at_end):
            chunk = self._decompress(min(size, _CHUNK_SIZE))
        is_deflated = info.compress_type == zipfile.ZIP_DEFLATED
        self._crc = self._decompressor.crc if is_deflated else zlib.crc32(chunk, self._crc)
        if self._is_at_end and (self._crc, self._output_size) != (info.CRC, info.file_size):
            raise zipfile.BadZipFile("a member does not match its declared checksum and size")
        return chunk

    def _decompress(self, max_length: int) -> bytes:
        """Run one step of the decompressor, which may produce no output."""
        decompressor, file_size = self._decompressor, self._info.file_size
        is_lzma = self._info.compress_type == zipfile.ZIP_LZMA  # its end marker is optional
        if is_lzma:
            max_length = min(max_length, file_size - self._output_size)
        data = b""
        if needs_input := decompressor.needs_input:
            data = self._raw_stream.read(_CHUNK_SIZE if self._output_size else _FIRST_CHUNK_SIZE)
        chunk: bytes = decompressor.decompress(data, max_length)
        self._output_size += len(chunk)
        self._is_at_end = decompressor.eof or (is_lzma and self._output_size == file_size)
        is_truncated = needs_input and not (data or chunk or self._is_at_end)
        if is_truncated or self._output_size > file_size:
            raise zipfile.BadZipFile(f"a member does not have its declared size, {file_size} bytes")
        return chunk


def _create_decompressor(raw_stream: IO[bytes], info: zipfile.ZipInfo) -> Any:
    if info.compress_type == zipfile.ZIP_DEFLATED:
        return igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP_NO_HDR)
    if info.compress_type == zipfile.ZIP_BZIP2:
        return bz2.BZ2Decompressor()
    if info.compress_type != zipfile.ZIP_LZMA:
        raise zipfile.BadZipFile(
            f"{info.filename} uses zip compression method {info.compress_type},"
            " expected store, deflate, bzip2 or LZMA"
        )
    properties, dictionary_size = struct.unpack("<4xBI", raw_stream.read(9))
    lzma_filter = {
        "id": lzma.FILTER_LZMA1,
        "dict_size": max(min(dictionary_size, info.file_size), _MIN_LZMA_DICTIONARY_BYTES),
        "lc": properties % 9,
        "lp": properties // 9 % 5,
        "pb": properties // 45,
    }
    return lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=[lzma_filter])


def has_same_content(
    zip_file: zipfile.ZipFile, info: zipfile.ZipInfo, other_info: zipfile.ZipInfo
) -> bool:
    """Compare the compressed bytes of two members, which is faster than decompressing one."""
    get_fields = operator.attrgetter("CRC", "file_size", "compress_size", "compress_type")
    if get_fields(info) != get_fields(other_info):
        return False
    with _open_raw(zip_file, info) as stream, _open_raw(zip_file, other_info) as other_stream:
        chunks = iter(lambda: stream.read(_CHUNK_SIZE), b"")
        return all(chunk == other_stream.read(_CHUNK_SIZE) for chunk in chunks)


def _open_raw(zip_file: zipfile.ZipFile, info: zipfile.ZipInfo) -> IO[bytes]:
    """Open the member's compressed bytes."""
    raw_info = copy.copy(info)
    raw_info.compress_type, raw_info.file_size = zipfile.ZIP_STORED, info.compress_size
    del raw_info.CRC
    return zip_file.open(raw_info)


@contextlib.contextmanager
def open_zip_member(zip_file: zipfile.ZipFile, info: zipfile.ZipInfo) -> Iterator[Stream]:
    is_small = info.compress_type == zipfile.ZIP_DEFLATED and info.file_size <= _MIN_ISAL_BYTES
    if is_small or info.compress_type == zipfile.ZIP_STORED:
        with zip_file.open(info) as stream:
            yield cast(Stream, stream)
        return
    with _open_raw(zip_file, info) as raw_stream:
        try:
            yield _DecompressedStream(raw_stream, info)
        except igzip_lib.IsalError as error:  # type: ignore[misc]
            raise zipfile.BadZipFile(f"a member has invalid deflate data ({error})") from error
