"""An ELF file's header, segments and sections."""

from typing import NamedTuple

from toolkit.binary.reader import CHUNK_SIZE, BinaryReader, FormatError, Span

ELF_MAGIC = b"\x7fELF"
ET_EXEC, ET_DYN = 2, 3
PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_GNU_STACK = 1, 2, 3, 0x6474E551
_PF_X, _PF_W = 1, 2
_SHT_NOBITS = 8
_EM_386, _EM_X86_64 = 3, 62
_CONSTANT_SECTION_PREFIXES = (".rodata", ".lrodata")
_MAX_SEGMENTS = 1024


class Segment(NamedTuple):
    type: int
    flags: int
    span: Span
    alignment: int


class Section(NamedTuple):
    name: str
    type: int
    span: Span


class ElfImage(BinaryReader):
    def __init__(self, descriptor: int) -> None:
        super().__init__(descriptor)
        e_ident = self.read(0, 16)
        if e_ident[:4] != ELF_MAGIC or e_ident[4] not in (1, 2) or e_ident[5] not in (1, 2):
            raise FormatError(f"its ELF header is corrupt: e_ident starts with {e_ident[:6].hex()}")
        self.is_64_bit = e_ident[4] == 2
        self.byte_order = "<" if e_ident[5] == 1 else ">"
        header = self.unpack("HHIWWWIHHHHHH", 16)
        self.file_type, self.e_machine, _, _, e_phoff, e_shoff = header[:6]
        e_phentsize, e_phnum, e_shentsize, e_shnum, e_shstrndx = header[8:]
        self.is_x86_64 = self.e_machine == _EM_X86_64
        self.segments = self._read_segments(e_phoff, e_phentsize, e_phnum)
        self.mapped_spans = [segment.span for segment in self.get_segments(PT_LOAD)]
        self.corruption: str | None = None  # why parts of the file are unreliable
        try:
            self.sections = self._read_sections(e_shoff, e_shentsize, e_shnum, e_shstrndx)
        except FormatError:
            self.sections = []
            self.corruption = "it is truncated, or its section table is corrupt"
        self.is_packed = b"UPX!" in self.read(max(self.size - 64, 0), min(self.size, 64))
        if self.is_packed:
            self.corruption = "it is packed with UPX"

    @property
    def is_loadable(self) -> bool:
        """False for object files, core dumps and separate debug files."""
        is_debug_file = any(
            section.name == ".text" and section.type == _SHT_NOBITS for section in self.sections
        )
        return self.file_type in (ET_EXEC, ET_DYN) and not is_debug_file

    @property
    def has_executable_stack(self) -> bool:
        if stack_segments := self.get_segments(PT_GNU_STACK):
            return bool(stack_segments[-1].flags & _PF_X)
        return self.e_machine in (_EM_386, _EM_X86_64)  # their default without PT_GNU_STACK

    def get_segments(self, segment_type: int) -> list[Segment]:
        return [segment for segment in self.segments if segment.type == segment_type]

    def get_constant_spans(self) -> list[Span]:
        """Return the `.rodata` sections, or without them every read-only segment."""
        spans = [
            section.span
            for section in self.sections
            if section.name.startswith(_CONSTANT_SECTION_PREFIXES) and section.type != _SHT_NOBITS
        ]
        return self.normalize_spans(spans) if spans else self.get_load_spans(writable=False)

    def get_code_spans(self) -> list[Span]:
        segments = self.get_segments(PT_LOAD)
        return self.normalize_spans(segment.span for segment in segments if segment.flags & _PF_X)

    def get_load_spans(self, *, writable: bool) -> list[Span]:
        """Return either the writable or the read-only PT_LOAD segments."""
        return self.normalize_spans(
            segment.span
            for segment in self.get_segments(PT_LOAD)
            if bool(segment.flags & _PF_W) == writable
        )

    def _read_segments(self, offset: int, entry_size: int, entry_count: int) -> list[Segment]:
        layout = self.compile_struct("IIWWWWWW")
        if entry_count and (entry_size != layout.size or entry_count > _MAX_SEGMENTS):
            raise FormatError(
                f"its program headers are corrupt: {entry_count} entries of {entry_size} bytes,"
                f" expected at most {_MAX_SEGMENTS} of {layout.size}"
            )
        headers = layout.iter_unpack(self.read(offset, entry_count * layout.size))
        if self.is_64_bit:
            return [
                Segment(p_type, p_flags, Span(p_offset, p_filesz, p_vaddr), p_align)
                for p_type, p_flags, p_offset, p_vaddr, _, p_filesz, _, p_align in headers
            ]
        return [
            Segment(p_type, p_flags, Span(p_offset, p_filesz, p_vaddr), p_align)
            for p_type, p_offset, p_vaddr, _, p_filesz, _, p_flags, p_align in headers
        ]

    def _read_sections(
        self, offset: int, entry_size: int, entry_count: int, name_table_index: int
    ) -> list[Section]:
        layout = self.compile_struct("IIWWWWIIWW")
        if not offset or not entry_count or self.file_type not in (ET_EXEC, ET_DYN):
            return []
        if entry_size != layout.size or name_table_index >= entry_count:
            raise FormatError("its section headers are corrupt")
        headers = list(layout.iter_unpack(self.read(offset, entry_count * entry_size)))
        table_offset, table_size = headers[name_table_index][4:6]
        names = self.read(table_offset, min(table_size, CHUNK_SIZE))
        return [
            Section(
                names[sh_name : sh_name + 64].partition(b"\0")[0].decode("utf-8", "replace"),
                sh_type,
                Span(sh_offset, sh_size, sh_addr),
            )
            for sh_name, sh_type, _, sh_addr, sh_offset, sh_size, _, _, _, _ in headers
        ]
