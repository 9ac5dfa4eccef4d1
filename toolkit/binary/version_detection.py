"""Read a library's version from the static data that its own version function returns."""

import contextlib
import re
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from typing import NamedTuple

from toolkit.binary.reader import BinaryReader, FormatError, Span
from toolkit.binary.search import MAX_MATCHES, find_constant, find_patterns, read_enclosing_string
from toolkit.core.formatting import format_version

# DNNL_RUNTIME_* in dnnl_config.h
_RUNTIME_NAMES = {0: "none", 1: "seq", 2: "omp", 4: "tbb", 8: "threadpool", 512: "sycl"}
_HEX_DIGITS_TO_ZERO = bytes.maketrans(b"0123456789abcdef", b"0" * 16)
_COMMIT_PATTERNS = (b"N/A\0", b"0" * 40 + b"\0")  # after `_HEX_DIGITS_TO_ZERO`
_MKL_STATUS_PATTERN = re.compile(rb"Product\0+20\d{6}\0")
_CODE_WINDOW_SIZE = 1 << 16
_LEA_OPCODE = 0x8D
_LEA_SIZE = 7  # a REX prefix, the opcode, a ModRM byte and a 32-bit displacement

# Takes target addresses, and yields (address, target) for each word that points to one of them.
PointerFinder = Callable[[Collection[int]], Iterator[tuple[int, int]]]


class OneDnnVersion(NamedTuple):
    version: str
    commit: str
    runtime: str | None


def detect_onednn_version(
    image: BinaryReader, find_pointers: PointerFinder
) -> OneDnnVersion | None:
    """Find `dnnl_version_t`: three ints, a pointer to a commit hash or "N/A", and the CPU runtime.

    The struct survives stripping and hidden visibility. A string that resembles a version often
    belongs to something else.
    """
    matches = find_patterns(
        image, image.get_constant_spans(), _COMMIT_PATTERNS, MAX_MATCHES, _HEX_DIGITS_TO_ZERO
    )
    commit_addresses = {address for addresses in matches.values() for address in addresses}
    if not commit_addresses:
        return None
    for pointer_address, commit_address in islice(find_pointers(commit_addresses), MAX_MATCHES):
        with contextlib.suppress(FormatError):
            if version := _parse_version_struct(image, pointer_address, commit_address):
                return version
    return None


def _parse_version_struct(
    image: BinaryReader, pointer_address: int, commit_address: int
) -> OneDnnVersion | None:
    """Return None if the data around `pointer_address` is not a plausible `dnnl_version_t`."""
    offset = image.locate(pointer_address - (16 if image.is_64_bit else 12)).offset
    if image.is_64_bit:
        major, minor, patch, padding, _, runtime = image.unpack("IIIIWI", offset)
    else:
        major, minor, patch, _, runtime = image.unpack("IIIWI", offset)
        padding = 0
    has_runtime = (major, minor) > (1, 0)
    is_plausible = (0, 18) <= (major, minor) < (10, 0) and max(minor, patch) < 100 and not padding
    if not is_plausible or (has_runtime and runtime not in _RUNTIME_NAMES):
        return None
    return OneDnnVersion(
        format_version((major, minor, patch)),
        image.read_string(image.locate(commit_address), 0),
        _RUNTIME_NAMES[runtime] if has_runtime else None,
    )


def detect_openblas_version(image: BinaryReader) -> str | None:
    """Parse the string that `openblas_get_config` returns. Older builds omit the version."""
    for address in find_constant(image, b"OpenBLAS 0.", 8):
        if match := re.search(rb"OpenBLAS (0\.\d+\.\d+)", read_enclosing_string(image, address)):
            return match[1].decode()
    return None


def detect_mkl_version(image: BinaryReader, function_address: int | None) -> str | None:
    """Decode the numbers that `mkl_serv_get_version` stores, because MKL has no version string.

    Without `function_address`, the function is found by its reference to the status string.
    """
    if not image.is_x86_64:
        return None
    with contextlib.suppress(FormatError):
        if function_address:
            return _decode_mkl_version(image, function_address)
        for reference_address in _find_mkl_status_references(image):
            if version := _decode_mkl_version(image, reference_address - 64):
                return version
    return None


def _decode_mkl_version(image: BinaryReader, function_address: int) -> str | None:
    """Recognize stores of immediates, or of one vector. Return None for any other code."""
    span = image.locate(function_address)
    code = image.read(span.offset, min(span.size, 128))
    # A store through %r12 has an extra byte, 0x24.
    year_store = re.search(rb"\xc7(?:[\x00-\x07]|\x04\x24)([\xe0-\xff]\x07)\0\0", code)
    update_store = re.search(rb"\xc7(?:[\x40-\x47]|\x44\x24)\x08([\x00-\x09])\0\0\0", code)
    if year_store and update_store:
        return _format_mkl_version(int.from_bytes(year_store[1], "little"), update_store[1][0], 0)
    for vector_load in re.finditer(rb"\x0f[\x10\x28]\x05(....)", code, re.DOTALL):
        displacement = int.from_bytes(vector_load[1], "little", signed=True)
        vector_span = image.locate(function_address + vector_load.end() + displacement)
        year, minor, update, patch = image.unpack("IIII", vector_span.offset)
        if 2016 <= year < 2048 and not minor and max(update, patch) < 10:
            return _format_mkl_version(year, update, patch)
    return None


def _find_mkl_status_references(image: BinaryReader) -> Iterator[int]:
    """Yield the code addresses that refer to the string "Product" that precedes a build date."""
    for address in find_constant(image, b"Product\0", 256):
        span = image.locate(address)
        if _MKL_STATUS_PATTERN.match(image.read(span.offset, min(span.size, 32))):
            for code_span in image.get_code_spans():
                yield from _find_lea_references(image, code_span, address)
            return


def _find_lea_references(image: BinaryReader, code_span: Span, target: int) -> Iterator[int]:
    """Yield the end address of each RIP-relative `lea` instruction that loads `target`.

    The instruction ends with the displacement from its end to `target`. The high half of that
    displacement is constant over 64 KiB of code, so the search is for those two bytes.
    """
    code_end = code_span.address + code_span.size
    window_start = code_span.address + _LEA_SIZE
    while window_start <= code_end:
        high_half, max_low_half = divmod(target - window_start, _CODE_WINDOW_SIZE)
        window_end = min(window_start + max_low_half, code_end)
        offset = code_span.offset + window_start - _LEA_SIZE - code_span.address
        data = image.read(offset, window_end - window_start + _LEA_SIZE)
        pattern, index = (high_half % _CODE_WINDOW_SIZE).to_bytes(2, "little"), 4
        while (index := data.find(pattern, index + 1)) >= 0:
            low_half = int.from_bytes(data[index - 2 : index], "little")
            distance = index + 2 - _LEA_SIZE  # from `window_start` to the instruction's end
            if data[index - 4] == _LEA_OPCODE and low_half == max_low_half - distance:
                yield window_start + distance
        window_start = window_end + 1


def _format_mkl_version(year: int, update: int, patch: int) -> str:
    if year < 2021:
        return format_version((year, 0, update))
    return format_version((year, update, patch) if patch else (year, update))
