"""The dynamic segment: needed libraries, search paths and symbol versions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from toolkit.binary.elf.image import PT_DYNAMIC, ElfImage
from toolkit.binary.reader import FormatError, Span

DT_NEEDED, DT_STRTAB, DT_STRSZ, DT_SONAME, DT_RPATH, DT_RUNPATH = 1, 5, 10, 14, 15, 29
DT_FLAGS_1, DT_VERDEF, DT_VERNEED = 0x6FFFFFFB, 0x6FFFFFFC, 0x6FFFFFFE
DF_1_NOOPEN, DF_1_PIE = 0x40, 0x08000000
_VER_FLG_BASE, _VER_FLG_WEAK = 1, 2
_MAX_ENTRIES = 4096  # in the segment, and in each version table
_MAX_TOTAL_NAME_LENGTH = 1 << 20


class VersionNeed(NamedTuple):
    """A Vernaux entry: one symbol version that the file needs from `library`."""

    library: str
    name: str
    version_index: int  # the value in DT_VERSYM of each symbol that has this version
    is_weak: bool


@dataclass(frozen=True)
class DynamicSegment:
    needed: tuple[str, ...] = ()
    soname: str | None = None
    rpath: tuple[str, ...] = ()
    runpath: tuple[str, ...] | None = None  # even an empty RUNPATH disables RPATH
    version_needs: tuple[VersionNeed, ...] = ()
    defined_versions: tuple[str, ...] = ()
    tags: Mapping[int, int] = field(default_factory=dict)
    string_table: Span = Span(0, 0, 0)  # noqa: RUF009


class _NameReader:
    """Reads a string table, up to a total of `_MAX_TOTAL_NAME_LENGTH` characters."""

    def __init__(self, image: ElfImage, table: Span) -> None:
        self._image = image
        self._table = table
        self._total_length = 0

    def read(self, index: int) -> str:
        name = self._image.read_string(self._table, index)
        self._total_length += len(name)
        if self._total_length > _MAX_TOTAL_NAME_LENGTH:
            raise FormatError(
                f"its dynamic segment has more than {_MAX_TOTAL_NAME_LENGTH >> 20} MiB of names"
            )
        return name


def read_dynamic_segment(image: ElfImage) -> DynamicSegment:
    """Parse the dynamic segment. Return an empty one for a statically linked file."""
    entries = list(_iter_entries(image))
    tags = dict(entries)
    if DT_STRTAB not in tags:
        if DT_NEEDED in tags:
            raise FormatError("its dynamic segment has no string table")
        return DynamicSegment()
    string_table = image.locate(tags[DT_STRTAB], tags.get(DT_STRSZ))
    names = _NameReader(image, string_table)
    version_needs = _iter_version_needs(image, tags.get(DT_VERNEED), names)
    definitions = _iter_version_definitions(image, tags.get(DT_VERDEF), names)
    return DynamicSegment(
        needed=tuple(names.read(value) for tag, value in entries if tag == DT_NEEDED),
        soname=names.read(tags[DT_SONAME]) if DT_SONAME in tags else None,
        rpath=tuple(names.read(tags[DT_RPATH]).split(":")) if DT_RPATH in tags else (),
        runpath=tuple(names.read(tags[DT_RUNPATH]).split(":")) if DT_RUNPATH in tags else None,
        version_needs=tuple(islice(version_needs, _MAX_ENTRIES)),
        defined_versions=tuple(name for _, name in definitions),
        tags=tags,
        string_table=string_table,
    )


def read_version_definitions(image: ElfImage, dynamic: DynamicSegment) -> dict[int, str]:
    """Return the name of each symbol version that the file defines, by version index."""
    names = _NameReader(image, dynamic.string_table)
    return dict(_iter_version_definitions(image, dynamic.tags.get(DT_VERDEF), names))


def _iter_entries(image: ElfImage) -> Iterator[tuple[int, int]]:
    """Yield (d_tag, d_val) from the last PT_DYNAMIC segment, up to DT_NULL."""
    layout = image.compile_struct("WW")
    for segment in image.get_segments(PT_DYNAMIC)[-1:]:
        entry_count = min(segment.span.size // layout.size, _MAX_ENTRIES)
        data = image.read(segment.span.offset, entry_count * layout.size)
        for tag, value in layout.iter_unpack(data):
            if not tag:
                return
            yield tag, value


def _iter_linked_list(
    image: ElfImage, fields: str, offset: int
) -> Iterator[tuple[int, tuple[int, ...]]]:
    """Yield (offset, entry) for entries whose last field is the distance to the next entry."""
    for _ in range(_MAX_ENTRIES):
        entry = image.unpack(fields, offset)
        yield offset, entry
        if not entry[-1]:
            return
        offset += entry[-1]
    raise FormatError(f"a symbol version table has more than {_MAX_ENTRIES} entries")


def _iter_version_needs(
    image: ElfImage, address: int | None, names: _NameReader
) -> Iterator[VersionNeed]:
    if not address:
        return
    for offset, verneed in _iter_linked_list(image, "HHIII", image.locate(address).offset):
        _, _, vn_file, vn_aux, _ = verneed
        library = names.read(vn_file)
        for _, vernaux in _iter_linked_list(image, "IHHII", offset + vn_aux):
            _, vna_flags, vna_other, vna_name, _ = vernaux
            is_weak = bool(vna_flags & _VER_FLG_WEAK)
            yield VersionNeed(library, names.read(vna_name), vna_other, is_weak)


def _iter_version_definitions(
    image: ElfImage, address: int | None, names: _NameReader
) -> Iterator[tuple[int, str]]:
    if not address:
        return
    for offset, verdef in _iter_linked_list(image, "HHHHIII", image.locate(address).offset):
        _, vd_flags, vd_ndx, _, _, vd_aux, _ = verdef
        if not vd_flags & _VER_FLG_BASE:
            (vda_name,) = image.unpack("I", offset + vd_aux)
            yield vd_ndx, names.read(vda_name)
