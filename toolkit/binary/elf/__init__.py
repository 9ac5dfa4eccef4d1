"""A small ELF parser that uses bounded memory and tolerates corrupt files.

Like the loader, it follows the program headers, so stripped and packed files remain readable.
"""

from toolkit.binary.elf.dynamic import DynamicSegment, read_dynamic_segment
from toolkit.binary.elf.image import ELF_MAGIC, ElfImage
from toolkit.binary.elf.symbols import Symbol, SymbolTable

__all__ = [
    "ELF_MAGIC",
    "DynamicSegment",
    "ElfImage",
    "Symbol",
    "SymbolTable",
    "read_dynamic_segment",
]
