"""Save a download and verify its hash. The download cache names each file by its SHA-256."""

import hashlib
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from toolkit.core import progress
from toolkit.core.cache import get_cache_directory
from toolkit.core.context import Context
from toolkit.core.errors import InputError, NetworkError
from toolkit.core.filesystem import compute_md5, compute_sha256
from toolkit.core.location import Location


def download_file(context: Context, location: Location, sha256: str | None = None) -> Path:
    """Return the cached file with `sha256`, or else download `location` with its credentials.

    For a file on conda-forge use `PublicChannel.download_file`, which reads the mirror.
    """

    def open_stream() -> tuple[str, Iterable[bytes]]:
        from toolkit.network.http_client import HttpClient

        client = HttpClient.from_url(context, location)
        return client.url, client.stream(client.url)

    return ensure_download(open_stream, sha256)


def ensure_download(
    open_stream: Callable[[], tuple[str, Iterable[bytes]]], sha256: str | None
) -> Path:
    """Return a file's path in the download cache.

    On a cache miss, `open_stream` is called for the URL to display and the content.
    """
    directory = get_cache_directory("downloads")
    if sha256 and (directory / sha256).is_file() and compute_sha256(directory / sha256) == sha256:
        return directory / sha256
    url, chunks = open_stream()
    with (
        tempfile.TemporaryDirectory(dir=directory) as temp_directory,
        progress.track_task(f"download {url.rpartition('/')[2]}"),
    ):
        temp_path = Path(temp_directory, "file")
        actual_sha256 = _save_and_hash(chunks, temp_path)
        if sha256 not in (None, actual_sha256):
            raise InputError(
                f"{url} has the sha256 {actual_sha256}, expected {sha256}. "
                "The download was discarded."
            )
        return temp_path.replace(directory / actual_sha256)


def save_verified(chunks: Iterable[bytes], path: Path, url: str, entry: Mapping[str, Any]) -> str:
    """Write `chunks` to `path`, verify them against the index `entry`, and return their SHA-256."""
    size = entry.get("size")
    sha256 = _save_and_hash(chunks, path, size if isinstance(size, int) else None)
    if entry.get("sha256"):
        actual_hash, expected_hash = sha256, entry["sha256"]
    elif entry.get("md5"):
        actual_hash, expected_hash = compute_md5(path), entry["md5"]
    else:
        raise InputError(f"the index has no hash for {url}. Reindex the channel.")
    if actual_hash != str(expected_hash).lower():
        raise NetworkError(
            f"{url} is corrupt: its hash does not match the index. Nothing was changed. "
            "To repair the channel, publish the original file again."
        )
    return sha256


def _save_and_hash(chunks: Iterable[bytes], path: Path, expected_size: int | None = None) -> str:
    """Write `chunks` and return their SHA-256. Stop reading once `expected_size` is exceeded."""
    hasher = hashlib.sha256()
    with path.open("wb") as file:
        for chunk in chunks:
            hasher.update(chunk)
            file.write(chunk)
            if expected_size and file.tell() > expected_size:
                break
    return hasher.hexdigest()
