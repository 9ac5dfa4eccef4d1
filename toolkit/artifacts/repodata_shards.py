"""Parse and serialize sharded repodata (CEP 16): a shard index, and one shard per package name.

The functions take and return uncompressed MessagePack. On invalid data they raise ValueError,
KeyError, TypeError or AttributeError.
"""

from dataclasses import dataclass
from typing import Any

SHARD_INDEX_FILE = "repodata_shards.msgpack.zst"
_HASH_FIELDS = ("sha256", "md5")


@dataclass(frozen=True)
class ShardIndex:
    """The properties are views of `document`, so `serialize` preserves unknown keys."""

    document: dict[str, Any]

    @property
    def info(self) -> dict[str, Any]:
        info: dict[str, Any] = self.document["info"]
        return info

    @property
    def digests(self) -> dict[str, bytes]:
        """The SHA-256 digest of each shard, by package name."""
        digests: dict[str, bytes] = self.document["shards"]
        return digests

    @property
    def shards_base_url(self) -> str:
        return self.info.get("shards_base_url") or ""

    def serialize(self) -> bytes:
        return _pack_document(self.document)


def parse_shard_index(data: bytes) -> ShardIndex:
    return ShardIndex(_unpack_document(data))


def format_shard_name(digest: bytes) -> str:
    return f"{digest.hex()}.msgpack.zst"


def parse_shard(data: bytes) -> dict[str, Any]:
    """Return the shard in the format of `repodata.json`, which has hexadecimal hashes."""
    return _convert_hashes(_unpack_document(data), to_bytes=False)


def serialize_shard(shard: dict[str, Any]) -> bytes:
    """The inverse of `parse_shard`."""
    return _pack_document(_convert_hashes(shard, to_bytes=True))


def _convert_hashes(document: dict[str, Any], *, to_bytes: bool) -> dict[str, Any]:
    converted = dict(document)
    for key, value in document.items():
        if isinstance(value, dict):
            converted[key] = _convert_hashes(value, to_bytes=to_bytes)
        elif isinstance(value, bytes) and not to_bytes:
            converted[key] = value.hex()
        elif to_bytes and key in _HASH_FIELDS and isinstance(value, str):
            converted[key] = bytes.fromhex(value)
    return converted


def _unpack_document(data: bytes) -> dict[str, Any]:
    import msgpack

    return dict(msgpack.unpackb(data))


def _pack_document(document: dict[str, Any]) -> bytes:
    import msgpack

    return bytes(msgpack.packb(document))
