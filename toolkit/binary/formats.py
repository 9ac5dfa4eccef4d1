"""Detect a binary's format from its first bytes."""

from toolkit.binary.elf import ELF_MAGIC
from toolkit.binary.macho.image import THIN_MAGICS, UNIVERSAL_MAGICS
from toolkit.binary.metadata import Format
from toolkit.binary.pe.image import DOS_MAGIC

HEAD_BYTES = 1024  # enough to detect any format
# A Java class file has the magic of a universal file, and its version instead of the slice count.
_MIN_JAVA_CLASS_VERSION = 45


def detect_format(head: bytes) -> Format | None:
    """Return the format of a file that starts with `head`, or None if it is not a binary."""
    if head.startswith(ELF_MAGIC):
        return Format.ELF
    if head[:4] in THIN_MAGICS:
        return Format.MACH_O
    if head[:4] in UNIVERSAL_MAGICS and int.from_bytes(head[4:8], "big") < _MIN_JAVA_CLASS_VERSION:
        return Format.MACH_O
    if head.startswith(DOS_MAGIC) and b"\0" in head[:64]:  # a text file can also start with MZ
        return Format.PE
    return None
