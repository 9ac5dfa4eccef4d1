"""A PE file's headers, imports and exports. All addresses are relative to the image base."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from toolkit.binary.reader import BinaryReader, FormatError, Span
from toolkit.binary.search import find_names_by_prefix, find_patterns
from toolkit.core.formatting import format_version

DOS_MAGIC = b"MZ"
_PE_SIGNATURE = b"PE\0\0"
_PE32_MAGIC, _PE32_PLUS_MAGIC = 0x10B, 0x20B
_ARCHITECTURES = {0x14C: "i386", 0x8664: "x86_64", 0xAA64: "arm64", 0x1C4: "arm"}
_IMAGE_FILE_DLL, _IMAGE_SCN_MEM_EXECUTE = 0x2000, 0x20000000
_EXPORT_DIRECTORY, _IMPORT_DIRECTORY, _RESOURCE_DIRECTORY = 0, 1, 2
_DELAY_IMPORT_DIRECTORY, _CLR_DIRECTORY = 13, 14
_FIXED_FILE_INFO_SIGNATURE = b"\xbd\x04\xef\xfe\0\0\1\0"
_MAX_SECTIONS = 96  # the limit of the Windows loader
_MAX_LIBRARIES = 1024
_MAX_SYMBOLS = 1 << 20


class Section(NamedTuple):
    name: bytes
    is_code: bool
    span: Span


class ImportedLibrary(NamedTuple):
    name: str  # lowercase
    lookup_table_address: int  # the table lists the symbols that are imported from the library
    is_delay_loaded: bool


class _ExportTables(NamedTuple):
    function_addresses: list[int]
    name_addresses: list[int]
    ordinals: list[int]  # for each name, an index into `function_addresses`


class PeImage(BinaryReader):
    def __init__(self, descriptor: int) -> None:
        super().__init__(descriptor)
        (header_offset,) = self.unpack("I", 60)
        coff_header = self.unpack("HH12xHH", header_offset + 4)
        machine_type, section_count, optional_header_size, characteristics = coff_header
        optional_header_offset = header_offset + 24
        (magic,) = self.unpack("H", optional_header_offset)
        has_signature = self.read(header_offset, 4) == _PE_SIGNATURE
        if not has_signature or magic not in (_PE32_MAGIC, _PE32_PLUS_MAGIC):
            raise FormatError("its PE header is corrupt: the signature or the magic is invalid")
        if not 0 < section_count <= _MAX_SECTIONS:
            raise FormatError(
                f"its PE header is corrupt: {section_count} sections, expected 1 to {_MAX_SECTIONS}"
            )
        self.is_64_bit = magic == _PE32_PLUS_MAGIC
        self.architecture = _ARCHITECTURES.get(machine_type, f"CPU type {machine_type:#x}")
        self.is_x86_64 = self.architecture == "x86_64"
        self.is_library = bool(characteristics & _IMAGE_FILE_DLL)
        (self.image_base,) = self.unpack("W", optional_header_offset + 32 - self.word_size)
        self._directories = self._read_directories(optional_header_offset, optional_header_size)
        # An AnyCPU .NET assembly is marked as i386.
        has_clr_header = bool(self._get_directory(_CLR_DIRECTORY)[0])
        self.is_portable_dotnet = self.architecture == "i386" and has_clr_header
        section_table_offset = optional_header_offset + optional_header_size
        self._sections = list(self._read_sections(section_table_offset, section_count))
        self.mapped_spans = [section.span for section in self._sections]
        self.is_packed = self._sections[0].name == b"UPX0"

    def get_constant_spans(self) -> list[Span]:
        spans = self._get_section_spans(b".rdata", b".rodata")
        return self.normalize_spans(spans or self.mapped_spans)

    def get_code_spans(self) -> list[Span]:
        return self.normalize_spans(section.span for section in self._sections if section.is_code)

    def get_data_spans(self) -> list[Span]:
        """Return the ranges that can contain pointers."""
        return self.get_constant_spans() + self.normalize_spans(self._get_section_spans(b".data"))

    def iter_imported_libraries(self) -> Iterator[ImportedLibrary]:
        for entry in self._iter_descriptors(_IMPORT_DIRECTORY, field_count=5, name_index=3):
            lookup_table, _, _, name_address, address_table = entry
            name = self._read_library_name(name_address)
            yield ImportedLibrary(name, lookup_table or address_table, False)
        for entry in self._iter_descriptors(_DELAY_IMPORT_DIRECTORY, field_count=8, name_index=1):
            attributes, name_address, _, _, lookup_table, *_ = entry
            base = 0 if attributes & 1 else self.image_base  # old linkers wrote absolute addresses
            name = self._read_library_name(name_address - base)
            yield ImportedLibrary(name, lookup_table - base, True)

    def find_imports(self, prefixes: Iterable[bytes]) -> set[str]:
        """Return the imports that start with a prefix. An import by ordinal has no name."""
        entries = (
            entry
            for library in self.iter_imported_libraries()
            for entry in self._read_lookup_table(library.lookup_table_address)
        )
        # A two-byte hint precedes each name.
        name_addresses = [entry + 2 for entry in islice(entries, _MAX_SYMBOLS) if not entry >> 31]
        return {name for _, name in self._find_names(name_addresses, prefixes)}

    def find_exports(self, prefixes: Iterable[bytes]) -> dict[str, int]:
        """Return the address of each export that starts with a prefix and is not forwarded."""
        function_addresses, name_addresses, ordinals = self._read_export_tables()
        exports = {}
        for index, name in self._find_names(name_addresses, prefixes):
            if (ordinal := ordinals[index]) >= len(function_addresses):
                raise FormatError(
                    f"its export table is corrupt: an ordinal is {ordinal}, expected less than"
                    f" {len(function_addresses)}"
                )
            if not self._is_forwarder(function_addresses[ordinal]):
                exports[name] = function_addresses[ordinal]
        return exports

    def iter_exports(self) -> Iterator[str]:
        for address in self._read_export_tables().name_addresses:
            yield self.read_string(self.locate(address), 0)

    def list_forwarding_targets(self) -> list[str]:
        """Return the DLLs that forwarded exports name, in the form `LIBRARY.function`."""
        forwarders = filter(self._is_forwarder, self._read_export_tables().function_addresses)
        stems = (self._read_library_name(address).rpartition(".")[0] for address in forwarders)
        return [f"{stem.removesuffix('.dll')}.dll" for stem in dict.fromkeys(stems)]

    def read_file_version(self) -> str | None:
        """Return the file version in the version resource, if there is one."""
        address, size = self._get_directory(_RESOURCE_DIRECTORY)
        spans = self.normalize_spans([self.locate(address, size)]) if address else []
        matches = find_patterns(self, spans, [_FIXED_FILE_INFO_SIGNATURE], 1)
        for info_address in matches[_FIXED_FILE_INFO_SIGNATURE]:
            minor, major, build = self.unpack("8xHH2xH", self.locate(info_address).offset)
            return format_version((major, minor, build))
        return None

    def _get_section_spans(self, *names: bytes) -> list[Span]:
        return [section.span for section in self._sections if section.name in names]

    def _read_directories(self, header_offset: int, header_size: int) -> list[tuple[int, ...]]:
        """Return (address, size) for each data directory in the optional header."""
        start = 112 if self.is_64_bit else 96
        count = min(self.unpack("I", header_offset + start - 4)[0], 16)
        if start + count * 8 > header_size:
            raise FormatError(
                f"its PE header is corrupt: the optional header has {header_size} bytes, expected"
                f" at least {start + count * 8}"
            )
        data = self.read(header_offset + start, count * 8)
        return list(self.compile_struct("II").iter_unpack(data))

    def _read_sections(self, offset: int, count: int) -> Iterator[Section]:
        headers = self.compile_struct("8sIIII12xI").iter_unpack(self.read(offset, count * 40))
        for name, virtual_size, address, raw_size, raw_offset, flags in headers:
            if raw_size and raw_offset + raw_size > self.size:
                raise FormatError("it is truncated")
            span = Span(raw_offset, min(raw_size, virtual_size or raw_size), address)
            yield Section(name.rstrip(b"\0"), bool(flags & _IMAGE_SCN_MEM_EXECUTE), span)

    def _get_directory(self, index: int) -> tuple[int, ...]:
        return self._directories[index] if index < len(self._directories) else (0, 0)

    def _iter_descriptors(
        self, directory_index: int, *, field_count: int, name_index: int
    ) -> Iterator[tuple[int, ...]]:
        """Yield the entries of an import directory, up to the first one without a name."""
        if not (address := self._get_directory(directory_index)[0]):
            return
        for index in range(_MAX_LIBRARIES):
            offset = self.locate(address + index * field_count * 4).offset
            entry = self.unpack(f"{field_count}I", offset)
            if not entry[name_index]:
                return
            yield entry
        raise FormatError(f"its import table has no terminator in {_MAX_LIBRARIES} entries")

    def _read_library_name(self, address: int) -> str:
        name = self.read_string(self.locate(address), 0)
        if not (name and name.isprintable()):
            raise FormatError(f"the library name at address {address:#x} is empty or unprintable")
        return name.lower()

    def _read_lookup_table(self, address: int) -> list[int]:
        span = self.locate(address)
        for max_entries in 256, 1 << 16:
            data = self.read(span.offset, min(span.size, max_entries * self.word_size))
            entries = self.unpack_array("W", data)
            if 0 in entries:
                return entries[: entries.index(0)].tolist()
        raise FormatError(f"the import lookup table at address {address:#x} has no terminator")

    def _read_export_tables(self) -> _ExportTables:
        if not (address := self._get_directory(_EXPORT_DIRECTORY)[0]):
            return _ExportTables([], [], [])
        header = self.unpack("20x5I", self.locate(address).offset)
        function_count, name_count, function_table, name_table, ordinal_table = header
        if (count := max(function_count, name_count)) > _MAX_SYMBOLS:
            raise FormatError(
                f"its export table is corrupt: {count} entries, expected at most {_MAX_SYMBOLS}"
            )
        return _ExportTables(
            self._read_table("I", function_table, function_count),
            self._read_table("I", name_table, name_count),
            self._read_table("H", ordinal_table, name_count),
        )

    def _read_table(self, type_code: str, address: int, count: int) -> list[int]:
        if not count:
            return []
        data = self.read(self.locate(address).offset, count * self.compile_struct(type_code).size)
        return self.unpack_array(type_code, data).tolist()

    def _is_forwarder(self, address: int) -> bool:
        start, size = self._get_directory(_EXPORT_DIRECTORY)
        return start <= address < start + size

    def _find_names(
        self, addresses: list[int], prefixes: Iterable[bytes]
    ) -> Iterator[tuple[int, str]]:
        """Yield (index in `addresses`, name) for each name that starts with one of `prefixes`.

        Each section is searched, because a tool that renames DLLs may spread the names over two.
        """
        for span in self.normalize_spans(self.mapped_spans):
            end = span.address + span.size
            indexes = [
                index for index, address in enumerate(addresses) if span.address <= address < end
            ]
            name_offsets = [addresses[index] - span.address for index in indexes]
            for match_index, name in find_names_by_prefix(self, span, name_offsets, prefixes):
                yield indexes[match_index], name
