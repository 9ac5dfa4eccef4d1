"""The dynamic symbol table. For speed, searches process columns instead of single symbols."""

from array import array
from collections.abc import Collection, Iterable, Iterator
from itertools import compress, count, islice
from operator import not_
from typing import NamedTuple
from zlib import crc32

from toolkit.binary.elf.dynamic import DynamicSegment
from toolkit.binary.elf.exports import ExportSet, compute_gnu_hash
from toolkit.binary.elf.image import ElfImage
from toolkit.binary.reader import CHUNK_SIZE, Span
from toolkit.binary.search import MAX_MATCHES, find_patterns

DT_HASH, DT_SYMTAB, DT_GNU_HASH, DT_VERSYM = 4, 6, 0x6FFFFEF5, 0x6FFFFFF0
STB_LOCAL, STB_GLOBAL, STB_WEAK = 0, 1, 2
_SHT_DYNSYM = 11
_UNVERSIONED_INDEXES = (0, 1)  # VER_NDX_LOCAL and VER_NDX_GLOBAL
_MAX_SYMBOLS = 4_000_000
_MAX_NAME_BYTES = 1 << 16


class Symbol(NamedTuple):
    name: str
    table_index: int
    is_defined: bool
    binding: int
    address: int

    @property
    def is_weak(self) -> bool:
        return self.binding == STB_WEAK

    @property
    def is_exported(self) -> bool:
        return self.is_defined and self.binding != STB_LOCAL


class _GnuHashTable(NamedTuple):
    first_symbol_index: int  # the table omits the symbols before this one
    buckets: Span
    chains_address: int


class SymbolTable:
    def __init__(self, image: ElfImage, dynamic: DynamicSegment) -> None:
        self._image = image
        self._dynamic = dynamic
        self._entry_size = 24 if image.is_64_bit else 16
        self._symbol_count = 0
        self._span = Span(0, 0, 0)
        if address := dynamic.tags.get(DT_SYMTAB):
            self._symbol_count = self._count_symbols(address)
            self._span = image.locate(address, self._symbol_count * self._entry_size)

    def __iter__(self) -> Iterator[Symbol]:
        return map(self._read_symbol, range(self._symbol_count))

    def find_by_prefix(self, prefixes: Iterable[bytes]) -> list[Symbol]:
        """Return the symbols that start with a prefix. A trailing NUL requires an exact match."""
        table = self._dynamic.string_table
        matches = find_patterns(self._image, [table], prefixes, MAX_MATCHES)
        name_offsets = {
            address - table.address for addresses in matches.values() for address in addresses
        }
        indexes = islice(self._find_indexes(name_offsets), MAX_MATCHES)
        return list(map(self._read_symbol, indexes))

    def find_by_version(self, version_index: int) -> Symbol | None:
        """Return the first symbol that has `version_index`."""
        version_indexes = self.read_version_indexes()
        if version_index not in version_indexes:
            return None
        return self._read_symbol(version_indexes.index(version_index))

    def read_imports(self, version_indexes: Collection[int]) -> list[str]:
        """Return the non-weak undefined symbols that have no version or one of the given ones."""
        accepted_versions = {*_UNVERSIONED_INDEXES, *version_indexes}
        symbol_versions = self.read_version_indexes()
        name_offsets = (
            name_offset
            for index, name_offset, binding in self._iter_entries(defined=False)
            if binding == STB_GLOBAL
            and (index >= len(symbol_versions) or symbol_versions[index] in accepted_versions)
        )
        names = self._read_names(islice(name_offsets, MAX_MATCHES))
        return [name.decode("utf-8", "replace") for name in names]

    def read_exports(self) -> ExportSet:
        """Return the defined symbols. With DT_GNU_HASH, no name needs to be read or hashed."""
        image = self._image
        if address := self._dynamic.tags.get(DT_GNU_HASH):
            hash_table = self._read_gnu_hash_table(address)
            hash_count = min(self._symbol_count - hash_table.first_symbol_index, _MAX_SYMBOLS)
            if hash_count <= 0:
                return ExportSet(array("I"), compute_gnu_hash)
            # Locate the preceding byte, because a table without chains may end its segment.
            span = image.locate(hash_table.chains_address - 1)
            data = image.read(span.offset + 1, min(span.size - 1, hash_count * 4))
            return ExportSet(image.unpack_array("I", data), compute_gnu_hash)
        name_offsets = (name_offset for _, name_offset, _ in self._iter_entries(defined=True))
        names = self._read_names(islice(name_offsets, _MAX_SYMBOLS))
        return ExportSet(array("I", map(crc32, names)), crc32)

    def read_version_indexes(self) -> "array[int]":
        """Return each symbol's version index, or an empty array for an unversioned file."""
        if not (address := self._dynamic.tags.get(DT_VERSYM)):
            return array("H")
        span = self._image.locate(address, min(self._symbol_count, _MAX_SYMBOLS) * 2)
        return self._image.unpack_array("H", self._image.read(span.offset, span.size))

    def _iter_entries(self, *, defined: bool) -> Iterator[tuple[int, int, int]]:
        """Yield (symbol index, name offset, binding) for the defined or the undefined symbols."""
        image, entry_size = self._image, self._entry_size
        info_offset = 4 if image.is_64_bit else 12  # of st_info; st_shndx is two bytes later
        for start, data in image.iter_chunks(self._span):
            name_offsets = image.unpack_array("I", data)[:: entry_size // 4]
            sections = image.unpack_array("H", data)[info_offset // 2 + 1 :: entry_size // 2]
            for index in compress(count(), sections if defined else map(not_, sections)):
                binding = data[index * entry_size + info_offset] >> 4
                yield start // entry_size + index, name_offsets[index], binding

    def _read_names(self, name_offsets: Iterable[int]) -> Iterator[bytes]:
        """Yield the names in ascending order of offset, in one pass over the string table."""
        table, chunk_start, chunk = self._dynamic.string_table, 0, b""
        for name_offset in sorted(name_offsets):
            if name_offset >= table.size:
                return
            if not chunk or name_offset >= chunk_start + CHUNK_SIZE:
                chunk_start = name_offset
                size = min(CHUNK_SIZE + _MAX_NAME_BYTES, table.size - name_offset)
                chunk = self._image.read(table.offset + chunk_start, size)
            start = name_offset - chunk_start
            yield chunk[start : max(start, chunk.find(b"\0", start, start + _MAX_NAME_BYTES))]

    def _find_indexes(self, name_offsets: set[int]) -> Iterator[int]:
        """Yield the index of each symbol whose st_name is in `name_offsets`."""
        if not name_offsets:
            return
        for start, data in self._image.iter_chunks(self._span):
            st_names = self._image.unpack_array("I", data)[:: self._entry_size // 4]
            indexes = count(start // self._entry_size)
            yield from compress(indexes, map(name_offsets.__contains__, st_names))

    def _read_symbol(self, index: int) -> Symbol:
        offset = self._span.offset + index * self._entry_size
        if self._image.is_64_bit:
            st_name, st_info, st_shndx, st_value = self._image.unpack("IBxHW", offset)
        else:
            st_name, st_value, st_info, st_shndx = self._image.unpack("IW4xBxH", offset)
        name = self._image.read_string(self._dynamic.string_table, st_name)
        return Symbol(name, index, st_shndx != 0, st_info >> 4, st_value)

    def _count_symbols(self, table_address: int) -> int:
        """Return the table's length, which only a section header or a hash table stores."""
        image, tags = self._image, self._dynamic.tags
        for section in image.sections:
            if section.type == _SHT_DYNSYM and section.span.address == table_address:
                return section.span.size // self._entry_size
        if DT_HASH in tags:
            return image.unpack("II", image.locate(tags[DT_HASH]).offset)[1]
        return self._count_gnu_hash_symbols(tags[DT_GNU_HASH]) if DT_GNU_HASH in tags else 0

    def _count_gnu_hash_symbols(self, address: int) -> int:
        """Return the index that follows the last symbol of the last hash chain."""
        image = self._image
        first_symbol_index, buckets, chains_address = self._read_gnu_hash_table(address)
        last_chain_start = max(
            (max(image.unpack_array("I", data)) for _, data in image.iter_chunks(buckets)),
            default=0,
        )
        if last_chain_start < first_symbol_index:
            return first_symbol_index
        chain = image.locate(chains_address + (last_chain_start - first_symbol_index) * 4)
        hashes = image.unpack_array("I", image.read(chain.offset, min(chain.size, 1 << 16)))
        last_index = next((index for index, value in enumerate(hashes) if value & 1), 0)
        return last_chain_start + last_index + 1

    def _read_gnu_hash_table(self, address: int) -> _GnuHashTable:
        image = self._image
        header = image.unpack("III", image.locate(address).offset)
        bucket_count, first_symbol_index, bloom_size = header
        buckets = image.locate(address + 16 + bloom_size * image.word_size, bucket_count * 4)
        return _GnuHashTable(first_symbol_index, buckets, buckets.address + buckets.size)
