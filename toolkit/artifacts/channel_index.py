"""List the files that the indexes of a local channel refer to, with their checksums."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urljoin, urlsplit

from toolkit.artifacts.detection import open_decompressed
from toolkit.artifacts.file_tree import CorruptArtifactError
from toolkit.artifacts.repodata_shards import (
    SHARD_INDEX_FILE,
    format_shard_name,
    parse_shard,
    parse_shard_index,
)
from toolkit.artifacts.simple_index import METADATA_ATTRIBUTES, parse_anchors

MAX_INDEX_BYTES = 1 << 30
_REPODATA_FILES = frozenset(
    f"{prefix}repodata.json{suffix}"
    for prefix in ("", "current_")
    for suffix in ("", ".zst", ".bz2")
)
_REPODATA_SECTIONS = ("packages", "packages.conda")
_SIMPLE_INDEX_ALGORITHMS = ("md5", "sha1", "sha224", "sha256", "sha384", "sha512")


@dataclass(frozen=True)
class IndexEntry:
    location: Path | str  # a str is the URL of a file outside the channel directory
    algorithm: str | None = None
    digest: str | None = None
    size: int | None = None


def is_index(path: Path) -> bool:
    if path.name == "index.html":
        directory = path.absolute().parent
        return "simple" in (directory.name, directory.parent.name)
    return path.name in _REPODATA_FILES or path.name == SHARD_INDEX_FILE


def read_index(path: Path) -> list[IndexEntry]:
    """Return the entries of the index `path`. Raise `CorruptArtifactError` if it is invalid."""
    try:
        if path.name == "index.html":
            return list(_iter_simple_page_entries(path))
        if path.name == SHARD_INDEX_FILE:
            return list(_iter_shard_entries(path))
        repodata = json.loads(_read_decompressed(path))
        return list(_iter_repodata_entries(path, repodata, repodata.get("info") or {}))
    except (ValueError, TypeError, AttributeError, KeyError, RecursionError) as error:
        raise CorruptArtifactError(path, f"it is not a valid index ({error})") from None


def read_yanked_names(directory: Path) -> frozenset[str]:
    """Return `removed` from the `repodata.json` in `directory`; empty if that is unreadable."""
    try:
        return frozenset(json.loads(_read_decompressed(directory / "repodata.json"))["removed"])
    except (OSError, CorruptArtifactError, ValueError, TypeError, KeyError, RecursionError):
        return frozenset()


def _read_decompressed(path: Path) -> bytes:
    data = bytearray()
    with open_decompressed(path) as stream:
        while chunk := stream.read(1 << 20):
            data += chunk
            if len(data) > MAX_INDEX_BYTES:
                reason = f"it exceeds the limit of {MAX_INDEX_BYTES >> 30} GiB for an index"
                raise CorruptArtifactError(path, reason)
    return bytes(data)


def _resolve_reference(index_path: Path, reference: str) -> Path | str:
    """Resolve a URL reference. One that starts with `/` depends on the server, and stays a URL."""
    if urlsplit(reference).scheme not in ("", "file") or reference.startswith("/"):
        return reference
    url = urljoin(index_path.absolute().as_uri(), reference)
    return Path(unquote(urlsplit(url).path, errors="surrogateescape"))


def _join_base_url(base_url: str | None, name: str) -> str:
    return f"{(base_url or '.').rstrip('/')}/{quote(name)}"


def _iter_repodata_entries(
    index_path: Path, repodata: Mapping[str, Any], info: Mapping[str, Any]
) -> Iterator[IndexEntry]:
    yanked_names = set(repodata.get("removed") or ())
    for section in _REPODATA_SECTIONS:
        for name, package_record in (repodata.get(section) or {}).items():
            if name in yanked_names:
                continue
            location = _resolve_reference(index_path, _join_base_url(info.get("base_url"), name))
            algorithm = next((key for key in ("sha256", "md5") if package_record.get(key)), None)
            digest = package_record[algorithm].lower() if algorithm else None
            size = package_record.get("size")
            yield IndexEntry(location, algorithm, digest, None if size is None else int(size))


def _iter_shard_entries(index_path: Path) -> Iterator[IndexEntry]:
    """Yield each shard (CEP 16), followed by the packages that it lists."""
    shard_index = parse_shard_index(_read_decompressed(index_path))
    info = shard_index.info
    for digest in shard_index.digests.values():
        reference = _join_base_url(shard_index.shards_base_url, format_shard_name(digest))
        location = _resolve_reference(index_path, reference)
        yield IndexEntry(location, "sha256", digest.hex())
        if isinstance(location, Path) and location.is_file():
            shard = parse_shard(_read_decompressed(location))
            yield from _iter_repodata_entries(index_path, shard, info)


def _iter_simple_page_entries(page_path: Path) -> Iterator[IndexEntry]:
    """Yield each link (PEP 503), including yanked files, which pip installs for an exact pin."""
    page = _read_decompressed(page_path).decode(errors="surrogateescape")
    for anchor in parse_anchors(page):
        reference, _, checksum = (anchor.attributes.get("href") or "").partition("#")
        if not reference:
            continue
        location = _resolve_reference(page_path, reference)
        if isinstance(location, Path) and (reference.endswith("/") or location.is_dir()):
            location /= "index.html"
        yield _create_simple_entry(location, checksum)
        metadata = next(filter(None, map(anchor.attributes.get, METADATA_ATTRIBUTES)), None)
        if metadata and metadata != "false" and isinstance(location, Path):
            yield _create_simple_entry(Path(f"{location}.metadata"), metadata)


def _create_simple_entry(location: Path | str, checksum: str) -> IndexEntry:
    algorithm, _, digest = checksum.partition("=")
    if algorithm not in _SIMPLE_INDEX_ALGORITHMS:
        return IndexEntry(location)
    return IndexEntry(location, algorithm, digest.lower())
