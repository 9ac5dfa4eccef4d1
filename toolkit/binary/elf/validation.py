"""The conditions under which glibc's loader rejects an ELF file, regardless of other files.

Each function returns the reason for the rejection, or None.
"""

from itertools import pairwise

from toolkit.binary.elf.dynamic import DT_VERNEED, DynamicSegment
from toolkit.binary.elf.image import PT_DYNAMIC, PT_LOAD, ElfImage

PAGE_SIZE = 4096  # the minimum on Linux
_DT_RELR = 36
_EV_CURRENT = 1
_EM_MIPS = 8
# By EI_OSABI: System V and GNU.
_MAX_ABI_VERSIONS = {0: 0, 3: 3}


def get_header_error(image: ElfImage) -> str | None:
    """Only the loader checks these fields: the kernel ignores them in an executable."""
    ident_version, os_abi, abi_version, *padding = image.read(6, 10)
    (file_version,) = image.unpack("I", 20)
    if (ident_version, file_version) != (_EV_CURRENT, _EV_CURRENT):
        return f"EI_VERSION is {ident_version} and e_version is {file_version}, expected 1 in both"
    if os_abi not in _MAX_ABI_VERSIONS:
        return f"EI_OSABI is {os_abi}, expected 0 (System V) or 3 (GNU)"
    if abi_version > _MAX_ABI_VERSIONS[os_abi] and image.e_machine != _EM_MIPS:
        return f"EI_ABIVERSION is {abi_version}, expected at most {_MAX_ABI_VERSIONS[os_abi]}"
    if any(padding):
        return "the padding of e_ident is not zero"
    dynamic_segments = image.get_segments(PT_DYNAMIC)
    if not dynamic_segments or not all(segment.span.size for segment in dynamic_segments):
        return "its PT_DYNAMIC segment is missing or empty"
    return None


def get_segment_error(image: ElfImage) -> str | None:
    if not image.mapped_spans:
        return "it has no PT_LOAD segment"
    for offset, _, address in image.mapped_spans:
        if (address - offset) % PAGE_SIZE:
            return (
                f"a PT_LOAD segment has p_vaddr {address:#x} and p_offset {offset:#x}, which differ"
                " modulo the page size"
            )
    pages = [
        (address // PAGE_SIZE, -(-(address + size) // PAGE_SIZE))
        for _, size, address in image.mapped_spans
    ]
    has_gaps = any(end != start for (_, end), (start, _) in pairwise(pages))
    if has_gaps and pages[-1][0] < pages[0][1]:
        return "its last PT_LOAD segment starts before the end of its first"
    return None


def get_alignment_error(image: ElfImage) -> str | None:
    """glibc before 2.35 also validates p_align."""
    for segment in image.get_segments(PT_LOAD):
        alignment, span = segment.alignment, segment.span
        if alignment % PAGE_SIZE:
            return f"a PT_LOAD segment has p_align {alignment:#x}, not a multiple of the page size"
        if (span.address - span.offset) & (alignment - 1):
            return (
                f"a PT_LOAD segment has p_vaddr {span.address:#x} and p_offset {span.offset:#x},"
                f" which differ modulo its p_align {alignment:#x}"
            )
    return None


def get_version_error(image: ElfImage, dynamic: DynamicSegment) -> str | None:
    if not (address := dynamic.tags.get(DT_VERNEED)):
        return None
    (vn_version,) = image.unpack("H", image.locate(address).offset)
    if vn_version != 1:
        return f"its Verneed entry has version {vn_version}, expected 1"
    declares_relr = any(version.name == "GLIBC_ABI_DT_RELR" for version in dynamic.version_needs)
    if _DT_RELR in dynamic.tags and "libc.so.6" in dynamic.needed and not declares_relr:
        return "it has DT_RELR relocations, and does not require the version GLIBC_ABI_DT_RELR"
    return None
