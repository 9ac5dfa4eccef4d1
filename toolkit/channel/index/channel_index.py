"""A read-only view of all of a channel's conda indexes and wheel pages."""

from collections.abc import Collection
from functools import cached_property

from toolkit.channel.index import simple
from toolkit.channel.index.builds import Build, iter_builds
from toolkit.channel.index.repodata import NOARCH, Repodata, RepodataCache
from toolkit.channel.index.simple import IndexedWheel
from toolkit.channel.storage.base import ChannelReader
from toolkit.channel.storage.http import list_conda_subdirs
from toolkit.core.errors import InputError, NetworkError
from toolkit.core.parallel import run_in_parallel


class ChannelIndex:
    """Each file is read when it is first needed, and at most once."""

    def __init__(self, reader: ChannelReader, repodata_cache: RepodataCache | None = None) -> None:
        self.reader = reader
        self.repodata_cache = repodata_cache or RepodataCache(reader, use_yank_log=True)
        self._pages: dict[str, bytes | None] = {}  # by key
        self._wheels: dict[str, list[IndexedWheel]] = {}  # by project

    @cached_property
    def repodata_by_subdir(self) -> dict[str, Repodata]:
        """This omits the subdirs that have no index."""
        subdirs = _list_subdirs(self.reader)
        documents = run_in_parallel(self.repodata_cache.get_repodata, subdirs)
        pairs = zip(subdirs, documents, strict=True)
        return {subdir: repodata for subdir, repodata in pairs if repodata}

    @cached_property
    def builds(self) -> list[Build]:
        return list(iter_builds(self.repodata_by_subdir))

    @cached_property
    def projects(self) -> list[str]:
        return list(simple.parse_links(self._read_page(simple.ROOT_PAGE_KEY)))

    @cached_property
    def wheels(self) -> list[IndexedWheel]:
        wheel_lists = run_in_parallel(self.get_wheels, self.projects)
        return [wheel for project_wheels in wheel_lists for wheel in project_wheels]

    def get_wheels(self, project: str) -> list[IndexedWheel]:
        if project not in self._wheels:
            page = self._read_page(simple.get_page_key(project))
            self._wheels[project] = simple.parse_wheels(project, page)
        return self._wheels[project]

    def has_index(self) -> bool:
        return bool(self.repodata_by_subdir) or self._read_page(simple.ROOT_PAGE_KEY) is not None

    def reload(self) -> "ChannelIndex":
        return ChannelIndex(self.reader, self.repodata_cache.reload())

    def has_changed(self) -> bool:
        """Return whether another writer has changed or added an index since it was read."""
        return (
            self.repodata_cache.has_changed()
            or any(
                self.repodata_cache.get_repodata(subdir)
                for subdir in _list_subdirs(self.reader)
                if subdir not in self.repodata_by_subdir
            )
            or run_in_parallel(self.reader.read, list(self._pages)) != list(self._pages.values())
        )

    def _read_page(self, key: str) -> bytes | None:
        if key not in self._pages:
            self._pages[key] = self.reader.read(key)
        return self._pages[key]


def read_channel_index(reader: ChannelReader) -> ChannelIndex:
    """Return the index of an existing channel. Raises `InputError` if it has none."""
    channel = ChannelIndex(reader)
    if not channel.has_index():
        raise InputError(
            f"{reader.url} is not a channel: it has neither a repodata.json nor "
            f"{simple.ROOT_PAGE_KEY}. Check the location."
        )
    return channel


def list_visible_subdirs(reader: ChannelReader, subdirs: Collection[str]) -> list[str]:
    """Return the subdirs in which the packages of `subdirs` can find their dependencies."""
    other_subdirs = _list_subdirs(reader) if NOARCH in subdirs else [NOARCH]
    return sorted({*subdirs, *other_subdirs}) if subdirs else []


def _list_subdirs(reader: ChannelReader) -> list[str]:
    try:
        return reader.list_subdirs()
    except NetworkError:
        # A bucket's policy may forbid listing. Any other failure recurs when an index is read.
        return list_conda_subdirs()
