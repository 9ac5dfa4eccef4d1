"""A Mach-O file's slices, load commands and external symbols."""

import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from toolkit.binary.reader import BinaryReader, FormatError, Span
from toolkit.binary.search import find_names_by_prefix

# Each value is (byte order, whether it is 64-bit).
THIN_MAGICS = {
    b"\xcf\xfa\xed\xfe": ("<", True),
    b"\xce\xfa\xed\xfe": ("<", False),
    b"\xfe\xed\xfa\xcf": (">", True),
    b"\xfe\xed\xfa\xce": (">", False),
}
# Each value is the `struct` format of a slice's offset and size in the fat header.
UNIVERSAL_MAGICS = {b"\xca\xfe\xba\xbe": ">8xII4x", b"\xca\xfe\xba\xbf": ">8xQQ8x"}
MH_EXECUTE, MH_DYLIB, MH_BUNDLE = 2, 6, 8
_MAX_FILE_TYPE = 14
_ARCHITECTURES = {7: "i386", 0x1000007: "x86_64", 0x100000C: "arm64", 18: "ppc", 0x1000012: "ppc64"}

_SEGMENT_COMMANDS = (0x1, 0x19)
_REQUIRED_DYLIB_COMMANDS = (0xC, 0x8000001F, 0x80000023)  # regular, re-exported and upward
_OPTIONAL_DYLIB_COMMANDS = (0x80000018, 0x20)  # weak and lazy
_LC_SYMTAB, _LC_DYSYMTAB, _LC_ID_DYLIB, _LC_RPATH = 0x2, 0xB, 0xD, 0x8000001C
_LC_VERSION_MIN_MACOSX, _LC_BUILD_VERSION, _PLATFORM_MACOS = 0x24, 0x32, 1
_DYLIB_USE_MARKER, _DYLIB_USE_WEAK_LINK = 0x1A741800, 1  # macOS 15's encoding of a weak library
_N_WEAK_REF, _N_WEAK_DEF = 0x40, 0x80
_MAX_COMMAND_BYTES = 1 << 20
_MAX_SYMBOLS = 2_000_000
_CORRUPT_COMMANDS_MESSAGE = "its load commands are corrupt"


class Section(NamedTuple):
    segment_name: bytes
    name: bytes
    span: Span


def read_slices(descriptor: int) -> list["MachOImage"]:
    """Return the slices that dyld can load: no object file, static library or debug file."""
    file_image = MachOImage(descriptor)
    images = [file_image]
    if entry_format := UNIVERSAL_MAGICS.get(file_image.read(0, 4)):
        slice_count = int.from_bytes(file_image.read(4, 4), "big")
        table = file_image.read(8, slice_count * struct.calcsize(entry_format))
        ranges = list(struct.iter_unpack(entry_format, table))
        if not ranges or any(offset + size > file_image.size for offset, size in ranges):
            raise FormatError("it is truncated, or its table of slices is corrupt")
        images = [MachOImage(descriptor, offset, size) for offset, size in ranges]
    return [image for image in images if image.read(0, 7) != b"!<arch>" and image.parse()]


class MachOImage(BinaryReader):
    """One slice. Call `parse` first. Symbol names omit Mach-O's leading underscore."""

    def parse(self) -> bool:
        """Read the header and load commands. Return False if dyld does not load the file type."""
        if (magic := self.read(0, 4)) not in THIN_MAGICS:
            raise FormatError(f"its Mach-O header is corrupt: the magic is {magic.hex()}")
        self.byte_order, self.is_64_bit = THIN_MAGICS[magic]
        cpu_type, self.file_type, command_count, commands_size = self.unpack("I4xIII", 4)
        if not 0 < self.file_type <= _MAX_FILE_TYPE or commands_size > _MAX_COMMAND_BYTES:
            raise FormatError(
                f"its Mach-O header is corrupt: filetype is {self.file_type} and sizeofcmds is"
                f" {commands_size}"
            )
        if self.file_type not in (MH_EXECUTE, MH_DYLIB, MH_BUNDLE):
            return False
        self.architecture = _ARCHITECTURES.get(cpu_type, f"CPU type {cpu_type:#x}")
        self.is_x86_64 = self.architecture == "x86_64"
        self.install_name: str | None = None
        self.needed: dict[str, bool] = {}  # each library, and whether it is optional
        self.rpaths: list[str] = []
        self.duplicate_libraries: list[str] = []
        self.min_macos: tuple[int, ...] = ()
        self.sdk_version: tuple[int, ...] = ()
        self._sections: list[Section] = []
        self._symbol_table_offset = self._symbol_count = 0
        self._string_table = Span(0, 0, 0)
        self._export_indexes = self._import_indexes = range(0)
        try:
            self._parse_commands(self.read(24 + self.word_size, commands_size), command_count)
        except struct.error:
            raise FormatError(_CORRUPT_COMMANDS_MESSAGE) from None
        if not self.mapped_spans:
            raise FormatError(f"{_CORRUPT_COMMANDS_MESSAGE}: they define no segment")
        return True

    def get_constant_spans(self) -> list[Span]:
        return self._get_section_spans(b"__cstring", b"__const")

    def get_code_spans(self) -> list[Span]:
        return self._get_section_spans(b"__text")

    def get_data_spans(self) -> list[Span]:
        """Return the ranges that can contain pointers, which the loader must relocate."""
        return self.normalize_spans(
            section.span
            for section in self._sections
            if section.segment_name.startswith((b"__DATA", b"__AUTH"))
        )

    def find_exports(self, prefixes: Iterable[bytes]) -> dict[str, int]:
        """Return the address of each exported symbol that starts with one of `prefixes`."""
        symbols = self._find_symbols(self._export_indexes, prefixes)
        return {name: address for name, _, address in symbols}

    def find_imports(self, prefixes: Iterable[bytes]) -> set[str]:
        """Return the non-weak undefined symbols that start with one of `prefixes`."""
        symbols = self._find_symbols(self._import_indexes, prefixes)
        return {name for name, flags, _ in symbols if not flags & _N_WEAK_REF}

    def iter_exports(self) -> Iterator[tuple[str, bool]]:
        """Yield (name, is weak) for each exported symbol."""
        for index in self._export_indexes:
            offset = self._symbol_table_offset + index * (8 + self.word_size)
            name_offset, flags = self.unpack("I2xH", offset)
            name = self.read_string(self._string_table, name_offset)
            yield name.removeprefix("_"), bool(flags & _N_WEAK_DEF)

    def _get_section_spans(self, *names: bytes) -> list[Span]:
        return self.normalize_spans(
            section.span for section in self._sections if section.name in names
        )

    def _find_symbols(
        self, indexes: range, prefixes: Iterable[bytes]
    ) -> Iterator[tuple[str, int, int]]:
        """Yield (name, flags, address) for each symbol in `indexes` that starts with a prefix."""
        count = indexes.stop - indexes.start
        if indexes.stop > self._symbol_count or count > _MAX_SYMBOLS:
            raise FormatError(
                f"its symbol table is corrupt: LC_DYSYMTAB refers to {count} symbols at index"
                f" {indexes.start}, of {self._symbol_count}"
            )
        entry_size = 8 + self.word_size
        offset = self._symbol_table_offset + indexes.start * entry_size
        entries = self.read(offset, count * entry_size)
        name_offsets = self.unpack_array("I", entries)[:: entry_size // 4]
        raw_prefixes = [b"_" + prefix for prefix in prefixes]
        matches = find_names_by_prefix(self, self._string_table, name_offsets, raw_prefixes)
        for index, name in matches:
            flags, address = self.unpack("6xHW", offset + index * entry_size)
            yield name[1:], flags, address

    def _parse_commands(self, data: bytes, command_count: int) -> None:
        offset = 0
        for _ in range(command_count):
            command_type, size = self.compile_struct("II").unpack_from(data, offset)
            if size < 8 or size % 4 or offset + size > len(data):
                raise FormatError(f"{_CORRUPT_COMMANDS_MESSAGE}: one has the cmdsize {size}")
            self._parse_command(command_type, data[offset : offset + size])
            offset += size
        if offset != len(data):
            raise FormatError(
                f"{_CORRUPT_COMMANDS_MESSAGE}: they take {offset} bytes, expected {len(data)}"
            )

    def _parse_command(self, command_type: int, command: bytes) -> None:
        if command_type in _SEGMENT_COMMANDS:
            self._parse_segment(command)
        elif command_type in (*_REQUIRED_DYLIB_COMMANDS, *_OPTIONAL_DYLIB_COMMANDS):
            self._parse_dylib(command_type, command)
        elif command_type == _LC_ID_DYLIB:
            self.install_name = self._parse_name(command)
        elif command_type == _LC_RPATH:
            self.rpaths.append(self._parse_name(command))
        elif command_type == _LC_SYMTAB:
            symoff, nsyms, stroff, strsize = self.compile_struct("8xIIII").unpack_from(command)
            self._symbol_table_offset, self._symbol_count = symoff, nsyms
            self._string_table = Span(stroff, strsize, 0)
        elif command_type == _LC_DYSYMTAB:
            fields = self.compile_struct("16xIIII").unpack_from(command)
            first_export, export_count, first_import, import_count = fields
            self._export_indexes = range(first_export, first_export + export_count)
            self._import_indexes = range(first_import, first_import + import_count)
        elif command_type == _LC_VERSION_MIN_MACOSX:
            versions = self.compile_struct("8xII").unpack_from(command)
            self.min_macos, self.sdk_version = map(_decode_version, versions)
        elif command_type == _LC_BUILD_VERSION:
            platform, *build_versions = self.compile_struct("8xIII").unpack_from(command)
            if platform == _PLATFORM_MACOS:
                self.min_macos, self.sdk_version = map(_decode_version, build_versions)

    def _parse_dylib(self, command_type: int, command: bytes) -> None:
        name = self._parse_name(command)
        fields = self.unpack_array("I", command)
        is_optional = command_type in _OPTIONAL_DYLIB_COMMANDS or bool(
            len(fields) > 6 and fields[3] == _DYLIB_USE_MARKER and fields[6] & _DYLIB_USE_WEAK_LINK
        )
        if name in self.needed:
            self.duplicate_libraries.append(name)
        self.needed[name] = self.needed.get(name, True) and is_optional

    def _parse_segment(self, command: bytes) -> None:
        header_layout = self.compile_struct("8x16sWWWW8xI4x")
        section_layout = self.compile_struct("16s16xWWI28x" if self.is_64_bit else "16s16xWWI24x")
        segment_name, vmaddr, _, fileoff, filesize, nsects = header_layout.unpack_from(command)
        if len(command) != header_layout.size + nsects * section_layout.size:
            raise FormatError(
                f"{_CORRUPT_COMMANDS_MESSAGE}: one of {len(command)} bytes has {nsects} sections"
            )
        self.mapped_spans.append(Span(fileoff, filesize, vmaddr))
        sections = section_layout.iter_unpack(command[header_layout.size :])
        for name, address, size, offset in sections:
            if not (offset and size):  # a zero-fill section
                continue
            if offset < fileoff or offset + size > fileoff + filesize:
                raise FormatError(f"the section at offset {offset} is outside its segment")
            span = Span(offset, size, address)
            self._sections.append(Section(segment_name, name.rstrip(b"\0"), span))

    def _parse_name(self, command: bytes) -> str:
        (offset,) = self.compile_struct("8xI").unpack_from(command)
        name, terminator, _ = command[offset:].partition(b"\0")
        if offset < 12 or not terminator:
            raise FormatError(f"{_CORRUPT_COMMANDS_MESSAGE}: one has no name at offset {offset}")
        return name.decode("utf-8", "replace")


def _decode_version(encoded_version: int) -> tuple[int, ...]:
    """Return (major, minor)."""
    return encoded_version >> 16, encoded_version >> 8 & 0xFF
