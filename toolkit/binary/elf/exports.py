"""A compact set of exported symbol names, which stores a 4-byte hash of each."""

import functools
from array import array
from bisect import bisect_left
from collections.abc import Callable


@functools.lru_cache(maxsize=16_384)
def compute_gnu_hash(name: bytes) -> int:
    """Return the hash that the DT_GNU_HASH table stores for `name`."""
    value = 5381
    for byte in name:
        value = (value * 33 + byte) & 0xFFFFFFFF
    return value


class ExportSet:
    """Supports only `in`. A hash collision gives a false positive in rare cases."""

    def __init__(self, hashes: "array[int]", hash_function: Callable[[bytes], int]) -> None:
        self._hashes = hashes
        self._hash_function = hash_function

    @functools.cached_property
    def _sorted_hashes(self) -> "array[int]":
        return array("I", sorted(self._hashes))

    def __contains__(self, name: object) -> bool:
        # DT_GNU_HASH uses the lowest bit of a hash to mark the end of a chain.
        name_hash = self._hash_function(str(name).encode()) & ~1
        index = bisect_left(self._sorted_hashes, name_hash)
        return index < len(self._sorted_hashes) and self._sorted_hashes[index] & ~1 == name_hash
