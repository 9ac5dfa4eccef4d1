"""Bounds-checked reads of a binary file in bounded memory: the base class of each image."""

import os
import struct
import sys
from abc import ABC, abstractmethod
from array import array
from collections.abc import Collection, Iterable, Iterator
from itertools import compress, count
from typing import NamedTuple

CHUNK_SIZE = 3 << 20  # a multiple of every table's entry size
_MAX_STRING_BYTES = 1 << 20


class FormatError(Exception):
    """The file is corrupt. The message completes "<path> is unreadable: ..."."""


class Span(NamedTuple):
    """A byte range of the file, and the virtual address at which it is loaded."""

    offset: int
    size: int
    address: int


class BinaryReader(ABC):
    """An open file, or the `size` bytes of it at `base_offset`.

    It uses `read` instead of `mmap`, to keep the resident set small.
    """

    is_64_bit = True
    byte_order = "<"  # as in `struct`
    is_x86_64 = False

    def __init__(self, descriptor: int, base_offset: int = 0, size: int | None = None) -> None:
        self._descriptor = descriptor
        self._base_offset = base_offset
        self.size = os.fstat(descriptor).st_size if size is None else size
        self.mapped_spans: list[Span] = []  # the ranges that the loader maps

    @abstractmethod
    def get_constant_spans(self) -> list[Span]:
        """Return the ranges that contain string constants."""

    @abstractmethod
    def get_code_spans(self) -> list[Span]:
        """Return the ranges that contain machine code."""

    @property
    def word_size(self) -> int:
        return 8 if self.is_64_bit else 4

    @property
    def is_truncated(self) -> bool:
        return any(span.offset + span.size > self.size for span in self.mapped_spans)

    def read(self, offset: int, size: int) -> bytes:
        if offset < 0 or size < 0 or offset + size > self.size:
            raise FormatError(
                f"it is truncated, or a table is out of bounds ({size} bytes at offset {offset},"
                f" of {self.size})"
            )
        os.lseek(self._descriptor, self._base_offset + offset, os.SEEK_SET)  # Windows has no pread
        data = os.read(self._descriptor, size)
        if len(data) < size:
            raise FormatError("it was truncated while it was being read")
        return data

    def compile_struct(self, fields: str) -> struct.Struct:
        """Compile a `struct` format in the file's byte order. `W` is an address-sized word."""
        return struct.Struct(self.byte_order + fields.replace("W", "Q" if self.is_64_bit else "I"))

    def unpack(self, fields: str, offset: int) -> tuple[int, ...]:
        layout = self.compile_struct(fields)
        return layout.unpack(self.read(offset, layout.size))

    def unpack_array(self, type_code: str, data: bytes) -> "array[int]":
        """Return `data` as an array of `H`, `I` or `W`, without any incomplete last item."""
        values: array[int] = array(type_code.replace("W", "Q" if self.is_64_bit else "I"))
        values.frombytes(data[: len(data) - len(data) % values.itemsize])
        if (self.byte_order == "<") != (sys.byteorder == "little"):
            values.byteswap()
        return values

    def locate(self, address: int, size: int | None = None) -> Span:
        """Return the span of `size` bytes at `address`; by default, to the end of the segment."""
        for segment_offset, segment_size, segment_address in self.mapped_spans:
            if segment_address <= address < segment_address + segment_size:
                distance = address - segment_address
                span_size = segment_size - distance if size is None else size
                return Span(segment_offset + distance, span_size, address)
        raise FormatError(f"a table at address {address:#x} is outside its segments")

    def iter_chunks(self, span: Span, overlap: int = 0) -> Iterator[tuple[int, bytes]]:
        """Yield (offset in `span`, data). Each chunk includes `overlap` bytes of the next."""
        for start in range(0, span.size, CHUNK_SIZE):
            size = min(CHUNK_SIZE + overlap, span.size - start)
            yield start, self.read(span.offset + start, size)

    def read_string(self, table: Span, index: int) -> str:
        """Return the NUL-terminated string at `index` of a string table."""
        for size in 256, 8192, _MAX_STRING_BYTES:
            data = self.read(table.offset + index, min(size, table.size - index))
            text, terminator, _ = data.partition(b"\0")
            if terminator:
                return text.decode("utf-8", "replace")
        raise FormatError(f"the string at offset {table.offset + index} has no NUL terminator")

    def normalize_spans(self, spans: Iterable[Span]) -> list[Span]:
        """Sort `spans`, and clip them to the file and to each other, so that none overlap."""
        disjoint_spans, previous_end = [], 0
        for offset, size, address in sorted(spans):
            start, end = max(offset, previous_end), min(offset + size, self.size)
            if start < end:
                disjoint_spans.append(Span(start, end - start, address + start - offset))
                previous_end = end
        return disjoint_spans

    def find_pointers(
        self, spans: Iterable[Span], targets: Collection[int], base: int = 0
    ) -> Iterator[tuple[int, int]]:
        """Yield (address, target) for each word in `spans` that equals `base` plus a target.

        Only the low 32 bits are compared, because Mach-O's chained fixups store other data in the
        high bits.
        """
        targets_by_low_bits = {(base + target) & 0xFFFFFFFF: target for target in targets}
        stride = self.word_size // 4
        low_half_index = 0 if self.byte_order == "<" else stride - 1
        for span in spans:
            padding = -span.address % self.word_size
            aligned_span = Span(span.offset + padding, span.size - padding, span.address + padding)
            for start, data in self.iter_chunks(aligned_span):
                values = self.unpack_array("I", data)[low_half_index::stride]
                for index in compress(count(), map(targets_by_low_bits.__contains__, values)):
                    address = aligned_span.address + start + index * self.word_size
                    yield address, targets_by_low_bits[values[index]]
