"""List the exported symbols of a library in any format."""

from collections.abc import Iterator

from toolkit.binary.elf import ElfImage, SymbolTable, read_dynamic_segment
from toolkit.binary.elf.symbols import STB_GLOBAL
from toolkit.binary.macho.image import read_slices
from toolkit.binary.metadata import Format
from toolkit.binary.pe.image import PeImage


def iter_exports(descriptor: int, binary_format: Format) -> Iterator[tuple[str, bool]]:
    """Yield (name, is weak) for each export. Inline functions and templates are weak."""
    if binary_format is Format.PE:
        yield from ((name, False) for name in PeImage(descriptor).iter_exports())
    elif binary_format is Format.MACH_O:
        for macho_image in read_slices(descriptor):
            yield from macho_image.iter_exports()
    else:
        image = ElfImage(descriptor)
        dynamic = read_dynamic_segment(image)
        for symbol in SymbolTable(image, dynamic):
            if symbol.is_exported and symbol.name not in dynamic.defined_versions:
                yield symbol.name, symbol.binding != STB_GLOBAL
