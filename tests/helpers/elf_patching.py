"""Edit the headers of a 64-bit little-endian ELF file."""

import struct

from helpers.stub_artifacts import build_library

PT_NULL, PT_LOAD, PT_DYNAMIC, PT_NOTE = 0, 1, 2, 4
_PROGRAM_HEADER_BYTES = 56


def patch_bytes(content, offset, data):
    return content[:offset] + data + content[offset + len(data) :]


def patch_segment(content, segment_type, data):
    """Overwrite the start of the first program header of `segment_type` with `data`."""
    table_offset, header_count = struct.unpack_from("<Q16xH", content, 32)
    offsets = (table_offset + _PROGRAM_HEADER_BYTES * index for index in range(header_count))
    header_offset = next(
        offset for offset in offsets if struct.unpack_from("<I", content, offset)[0] == segment_type
    )
    return patch_bytes(content, header_offset, data)


def add_load_segment(content, offset, address, alignment=0x1000):
    """Replace the PT_NOTE segment with a PT_LOAD segment of 16 bytes."""
    header = struct.pack("<II6Q", PT_LOAD, 4, offset, address, address, 16, 16, alignment)
    return patch_segment(content, PT_NOTE, header)


def build_p_align_mismatch():
    """Return a library with a segment that is page-aligned, but violates its own p_align."""
    library = build_library(flags=("-nostdlib",))
    return add_load_segment(library, 0x240, 0x101240, alignment=0x200000)
