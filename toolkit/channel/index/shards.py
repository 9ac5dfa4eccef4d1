"""Read and update a subdir's sharded repodata (CEP 16)."""

import hashlib
import posixpath
from collections.abc import Callable, Collection
from typing import Any

import zstandard

from toolkit.artifacts.repodata_shards import (
    SHARD_INDEX_FILE,
    ShardIndex,
    format_shard_name,
    parse_shard,
    parse_shard_index,
    serialize_shard,
)
from toolkit.channel.storage.base import MAX_INDEX_BYTES, ChannelReader, ChannelStore
from toolkit.core.errors import InputError
from toolkit.core.parallel import run_in_parallel

UNPATCHED_SHARD_INDEX_FILE = "repodata_shards_from_packages.msgpack.zst"
DECODE_ERRORS = (zstandard.ZstdError, ValueError, KeyError, TypeError, AttributeError)
_Document = dict[str, Any]


def decompress_zstd(data: bytes) -> bytes:
    return zstandard.ZstdDecompressor().stream_reader(data).read(MAX_INDEX_BYTES)


def read_as_repodata(reader: ChannelReader, subdir: str) -> _Document | None:
    """Merge the shards of `subdir` into one repodata document. Return None if it has no shards."""
    key = f"{subdir}/{SHARD_INDEX_FILE}"
    if (data := reader.read(key)) is None:
        return None
    try:
        shard_index = parse_shard_index(decompress_zstd(data))
        shard_keys = [
            f"{_get_shard_directory(subdir, shard_index)}/{format_shard_name(digest)}"
            for digest in shard_index.digests.values()
        ]
        repodata: _Document = {"info": {"subdir": subdir}}
        if base_url := shard_index.info.get("base_url"):
            repodata = {"info": {"subdir": subdir, "base_url": base_url}, "repodata_version": 2}
        for shard_data in run_in_parallel(reader.read_required, shard_keys):
            _merge_shard(repodata, parse_shard(decompress_zstd(shard_data)))
    except DECODE_ERRORS as error:
        raise InputError(
            f"{reader.get_url(key)} or one of its shards is corrupt ({error}). Reindex the channel."
        ) from None
    return repodata


def update_shards(
    store: ChannelStore,
    subdir: str,
    package_names: Collection[str],
    index_data: bytes,
    modify_shard: Callable[[str, _Document], bool],
) -> bytes:
    """Write the shards of `package_names`, and return the new content of the shard index.

    `index_data` is its old content. `modify_shard(package_name, shard)` returns whether it changed
    the shard.
    """
    shard_index = parse_shard_index(decompress_zstd(index_data))
    directory = _get_shard_directory(subdir, shard_index)
    digests = shard_index.digests
    old_digests = dict(digests)
    for name in package_names:
        shard: _Document = {"packages": {}, "packages.conda": {}}
        if name in digests and (
            old_data := store.read(f"{directory}/{format_shard_name(digests[name])}")
        ):
            shard |= parse_shard(decompress_zstd(old_data))
        if modify_shard(name, shard):
            new_data = zstandard.compress(serialize_shard(shard))
            digests[name] = hashlib.sha256(new_data).digest()
            store.put(f"{directory}/{format_shard_name(digests[name])}", new_data, None)
    return index_data if digests == old_digests else zstandard.compress(shard_index.serialize())


def _get_shard_directory(subdir: str, shard_index: ShardIndex) -> str:
    directory = posixpath.normpath(posixpath.join(subdir, shard_index.shards_base_url))
    if not f"{directory}/".startswith(f"{subdir}/") or ":" in directory:
        raise ValueError(f"shards_base_url must be a relative path inside {subdir}/")
    return directory


def _merge_shard(repodata: _Document, shard: _Document) -> None:
    for key, value in shard.items():
        if isinstance(value, list):
            repodata.setdefault(key, []).extend(value)
        elif key == "v3":
            _merge_shard(repodata.setdefault(key, {}), value)
        elif isinstance(value, dict):
            repodata.setdefault(key, {}).update(value)
