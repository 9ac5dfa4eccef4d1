"""Byte pattern searches in a binary of any format."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count, islice

from toolkit.binary.reader import CHUNK_SIZE, BinaryReader, FormatError, Span

MAX_MATCHES = 20_000
_CHUNK_OVERLAP = 256  # longer than any pattern
_MAX_CONTEXT_BYTES = 128


def find_patterns(
    image: BinaryReader,
    spans: Sequence[Span],
    patterns: Iterable[bytes],
    max_matches: int,
    translation: bytes | None = None,
) -> dict[bytes, list[int]]:
    """Return the addresses of the first `max_matches` occurrences of each literal pattern.

    `translation` is a `bytes.translate` table that is applied to the data before the search.
    """
    matches: dict[bytes, list[int]] = {pattern: [] for pattern in patterns}
    for span in spans:
        for start, chunk in image.iter_chunks(span, _CHUNK_OVERLAP):
            data = chunk.translate(translation) if translation else chunk
            for pattern, addresses in matches.items():
                index = -1
                while len(addresses) < max_matches:
                    index = data.find(pattern, index + 1)
                    if not 0 <= index < CHUNK_SIZE:  # the next chunk reports one in the overlap
                        break
                    addresses.append(span.address + start + index)
    return matches


def find_constant(image: BinaryReader, pattern: bytes, max_matches: int) -> list[int]:
    """Return the addresses of the first `max_matches` occurrences of `pattern` in the constants."""
    return find_patterns(image, image.get_constant_spans(), [pattern], max_matches)[pattern]


def read_enclosing_string(image: BinaryReader, address: int) -> bytes:
    """Return the NUL-delimited string around `address`, up to `_MAX_CONTEXT_BYTES` each way."""
    offset = image.locate(address).offset
    start = max(offset - _MAX_CONTEXT_BYTES, 0)
    data = image.read(start, min(offset + _MAX_CONTEXT_BYTES, image.size) - start)
    before, after = data[: offset - start], data[offset - start :]
    return before.rpartition(b"\0")[2] + after.partition(b"\0")[0]


def find_names_by_prefix(
    image: BinaryReader, table: Span, name_offsets: Sequence[int], prefixes: Iterable[bytes]
) -> Iterator[tuple[int, str]]:
    """Yield (index in `name_offsets`, name) for each name that starts with one of `prefixes`.

    `name_offsets` are relative to the string table `table`. Only the range they cover is searched.
    """
    if not name_offsets:
        return
    first, last = min(name_offsets), max(name_offsets)
    if last >= table.size:
        raise FormatError(f"a name has the offset {last}, in a string table of {table.size} bytes")
    span = Span(table.offset + first, min(last + _CHUNK_OVERLAP, table.size) - first, first)
    matches = find_patterns(image, [span], prefixes, MAX_MATCHES)
    matched_offsets = {offset for offsets in matches.values() for offset in offsets}
    indexes = compress(count(), map(matched_offsets.__contains__, name_offsets))
    for index in islice(indexes, MAX_MATCHES):
        yield index, image.read_string(table, name_offsets[index])
