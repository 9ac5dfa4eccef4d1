"""The version of each imported and exported dynamic symbol of an ELF file."""

from collections.abc import Iterator

from toolkit.binary.elf.dynamic import read_dynamic_segment, read_version_definitions
from toolkit.binary.elf.image import ElfImage
from toolkit.binary.elf.symbols import SymbolTable

_VERSION_INDEX_MASK = 0x7FFF  # the highest bit marks a non-default version


def read_versioned_imports(descriptor: int) -> Iterator[tuple[str, str, str]]:
    """Yield (library, symbol name, version) for each non-weak import that has a version."""
    image = ElfImage(descriptor)
    dynamic = read_dynamic_segment(image)
    symbols = SymbolTable(image, dynamic)
    versions = {version.version_index: version for version in dynamic.version_needs}
    for symbol, index in zip(symbols, symbols.read_version_indexes(), strict=False):
        if (version := versions.get(index & _VERSION_INDEX_MASK)) and not symbol.is_weak:
            yield version.library, symbol.name, version.name


def read_versioned_exports(descriptor: int) -> Iterator[tuple[str, str | None]]:
    """Yield (symbol name, version). An export with the version None satisfies any version."""
    image = ElfImage(descriptor)
    dynamic = read_dynamic_segment(image)
    symbols = SymbolTable(image, dynamic)
    versions = read_version_definitions(image, dynamic)
    for symbol, index in zip(symbols, symbols.read_version_indexes(), strict=False):
        if symbol.is_exported:
            yield symbol.name, versions.get(index & _VERSION_INDEX_MASK)
