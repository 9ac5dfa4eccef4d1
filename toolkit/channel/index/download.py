"""Download packages and wheels from a channel, and validate each against its index entry."""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import urljoin

from toolkit.artifacts import CondaPackage, Wheel
from toolkit.channel.index.builds import Build
from toolkit.channel.index.repodata import Entry, Repodata
from toolkit.channel.index.simple import IndexedWheel, get_page_key
from toolkit.channel.local_files import is_safe_key
from toolkit.channel.storage.base import ChannelReader
from toolkit.core.errors import InputError
from toolkit.network.download import save_verified


def download_package(
    reader: ChannelReader, build: Build, directory: Path, repodata: Repodata | None = None
) -> Path:
    """Download `build` to `directory / build.key`, and return that path.

    If `repodata`, the index of the build's subdir, has a `base_url`, the file is read from there.
    """
    url = reader.get_url(build.key)
    if repodata and (base_url := (repodata.get("info") or {}).get("base_url")):
        url = urljoin(url, f"{base_url.rstrip('/')}/{url.rpartition('/')[2]}")
    return _download_file(reader, url, directory, build.key, build.entry)


def download_wheel(reader: ChannelReader, wheel: IndexedWheel, directory: Path) -> Path:
    """Download `wheel` to `directory / wheel.key`, and return that path."""
    url = reader.get_url(wheel.key)
    if "/" in wheel.link.href:
        url = urljoin(reader.get_url(get_page_key(wheel.project)), wheel.link.href)
    return _download_file(reader, url, directory, wheel.key, {"sha256": wheel.link.sha256})


@contextlib.contextmanager
def open_package(reader: ChannelReader, build: Build) -> Iterator[CondaPackage]:
    """Yield a temporary copy of `build`."""
    if not build.entry:  # another tool removed it, and preserved no hash
        build = replace(build, entry={"sha256": reader.compute_sha256(build.key)})
    with tempfile.TemporaryDirectory() as temp_directory:
        yield CondaPackage(download_package(reader, build, Path(temp_directory)))


@contextlib.contextmanager
def open_wheel(reader: ChannelReader, wheel: IndexedWheel) -> Iterator[Wheel]:
    """Yield a temporary copy of `wheel`."""
    if not wheel.link.sha256:  # another tool wrote the link
        wheel = replace(wheel, link=replace(wheel.link, sha256=reader.compute_sha256(wheel.key)))
    with tempfile.TemporaryDirectory() as temp_directory:
        yield Wheel(download_wheel(reader, wheel, Path(temp_directory)))


def _download_file(
    reader: ChannelReader, url: str, directory: Path, key: str, entry: Entry
) -> Path:
    if not is_safe_key(key):
        raise InputError(
            f"the index of {reader.url} lists {key!r}, which is not a valid file name."
        )
    path = directory / key
    path.parent.mkdir(parents=True, exist_ok=True)
    save_verified(reader.stream(url), path, url, entry)
    return path
