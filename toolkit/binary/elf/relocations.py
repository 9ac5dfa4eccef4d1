"""Searches in an ELF file's relocation tables."""

from collections.abc import Collection, Iterator, Sequence
from itertools import compress, count

from toolkit.binary.elf.dynamic import DynamicSegment
from toolkit.binary.elf.image import ET_EXEC, ElfImage

DT_PLTRELSZ, DT_RELA, DT_RELASZ, DT_PLTREL, DT_JMPREL = 2, 7, 8, 20, 23


def find_pointers(
    image: ElfImage, dynamic: DynamicSegment, targets: Collection[int]
) -> Iterator[tuple[int, int]]:
    """Yield (address, target) for each word that points to one of `targets` after relocation."""
    for addresses, _, addends in _iter_rela_columns(image, dynamic, DT_RELA, DT_RELASZ):
        for index in compress(count(), map(targets.__contains__, addends)):
            yield addresses[index], addends[index]
    # With RELR or REL, and in a non-PIE executable, the word itself contains the target.
    yield from image.find_pointers(image.get_load_spans(writable=True), targets)
    if image.file_type == ET_EXEC:
        yield from image.find_pointers(image.get_constant_spans(), targets)


def find_relocation_slots(
    image: ElfImage, dynamic: DynamicSegment, symbol_indexes: Collection[int]
) -> dict[int, int]:
    """Return the address at which the loader stores each symbol's binding, by symbol index."""
    table_tags = [(DT_RELA, DT_RELASZ)]
    if dynamic.tags.get(DT_PLTREL) == DT_RELA:
        table_tags.append((DT_JMPREL, DT_PLTRELSZ))
    shift = 32 if image.is_64_bit else 8
    return {
        r_info >> shift: address
        for address_tag, size_tag in table_tags
        for addresses, infos, _ in _iter_rela_columns(image, dynamic, address_tag, size_tag)
        for address, r_info in zip(addresses, infos, strict=False)
        if r_info >> shift in symbol_indexes
    }


def _iter_rela_columns(
    image: ElfImage, dynamic: DynamicSegment, address_tag: int, size_tag: int
) -> Iterator[tuple[Sequence[int], ...]]:
    """Yield the columns (r_offset, r_info, r_addend) of each chunk of a RELA table."""
    address, size = dynamic.tags.get(address_tag), dynamic.tags.get(size_tag)
    if address and size:
        for _, data in image.iter_chunks(image.locate(address, size)):
            values = image.unpack_array("W", data)
            yield values[0::3], values[1::3], values[2::3]
