"""Resolve the sources of a publish: files, directories, and channels to promote.

A source channel's yanks and patches apply to a file however the user refers to it: by the channel's
URL or directory, by a subdirectory, by its own path, or through a symlink.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from toolkit.artifacts.discovery import scan_directory
from toolkit.channel.dependencies.wheels import WheelGraph
from toolkit.channel.index.builds import Build
from toolkit.channel.index.channel_index import ChannelIndex, read_channel_index
from toolkit.channel.index.download import download_package, download_wheel
from toolkit.channel.index.repodata import Entry, split_extension
from toolkit.channel.index.simple import IndexedWheel
from toolkit.channel.local_files import (
    SIMPLE_DIRECTORY,
    LocalFile,
    PackageFile,
    WheelFile,
    is_safe_key,
)
from toolkit.channel.signatures import download_signatures
from toolkit.channel.storage.base import SUBDIR_PATTERN, ChannelReader
from toolkit.channel.storage.build_manifest import BuildManifest
from toolkit.channel.storage.directory import DirectoryStore
from toolkit.core import progress
from toolkit.core.context import Context
from toolkit.core.filesystem import compute_sha256
from toolkit.core.formatting import format_truncated_list
from toolkit.core.parallel import run_in_parallel

_DELETABLE_FIELDS = ("constrains", "features", "track_features")
_PATCHABLE_FIELDS = (
    *_DELETABLE_FIELDS,
    "depends",
    "license",
    "license_family",
    "python_site_packages_path",
    "revoked",
)


class SourceChannels:
    """The channels that contain the input files of one command."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._local_channels: dict[Path, ChannelIndex] = {}  # by root directory
        self._remote_channels: list[ChannelIndex] = []
        self._downloaded_entries: dict[Path, Entry] = {}  # by the path of the download
        self._yanked_stems: dict[Path, set[str]] = {}  # by directory

    def resolve(
        self, source: Path | ChannelReader, download_directory: Path, *, include_wheels: bool
    ) -> list[Path]:
        """Return the local paths for `source`. For a channel, those are its available files."""
        if isinstance(source, DirectoryStore):
            read_channel_index(source)  # a file: URL must be a channel
            source = source.root
        if isinstance(source, ChannelReader):
            self._remote_channels.append(channel := read_channel_index(source))
            return self._fetch_channel(channel, download_directory, None, include_wheels)
        if not (source.is_dir() and (channel := self._get_local_channel(source)).has_index()):
            return [source]
        paths = self._fetch_channel(channel, download_directory, source, include_wheels)
        return paths + _find_unindexed_files(channel, source)

    def is_yanked(self, path: Path) -> bool:
        """Return whether `path` is in a channel's directory, and that channel has yanked it."""
        for channel, channel_path in self._iter_containing_channels(path):
            directory = channel_path.parent
            if directory not in self._yanked_stems:
                if channel_path.suffix == ".whl":
                    wheels = channel.get_wheels(directory.name)
                    file_names = [wheel.link.name for wheel in wheels if wheel.is_yanked]
                else:
                    file_names = channel.repodata_cache.list_removed_files(directory.name)
                # Both package formats of a build are yanked together.
                self._yanked_stems[directory] = {split_extension(name)[0] for name in file_names}
            if split_extension(channel_path.name)[0] in self._yanked_stems[directory]:
                return True
        return False

    def get_patch(self, package: PackageFile) -> dict[str, object]:
        """Return the fields in which the source's index differs from `package`.

        The value None means that the index has deleted the field.
        """
        source_entry = self._downloaded_entries.get(package.path)
        for channel, channel_path in self._iter_containing_channels(package.path):
            entries = channel.repodata_cache.get_entries(channel_path.parent.name)
            entry = entries.get(channel_path.name, {})
            if any(entry.get(key) == package.entry[key] for key in ("sha256", "md5")):
                source_entry = source_entry or entry
        if not source_entry:
            return {}
        return {
            key: source_entry.get(key)
            for key in _PATCHABLE_FIELDS
            if (key in source_entry or key in _DELETABLE_FIELDS)
            and (source_entry.get(key) or None) != (package.entry.get(key) or None)
        }

    def exclude_yanked_wheels(self, files: Sequence[LocalFile]) -> list[LocalFile]:
        """Drop each wheel that a source channel has yanked, or whose build it has yanked."""
        if not (local_wheels := [file for file in files if isinstance(file, WheelFile)]):
            return list(files)
        yanked_keys: set[str] = set()
        for channel in [*self._local_channels.values(), *self._remote_channels]:
            graph = WheelGraph(self._context, channel, local_wheels)
            wheels = graph.get_local_wheels()
            yanked = [wheel for wheel in wheels if wheel.is_yanked]
            available = [wheel for wheel in wheels if not wheel.is_yanked]
            yanked += graph.find_wheels_of_yanked_builds(available)
            yanked_keys.update(wheel.key for wheel in graph.add_shared_wheels(wheels, yanked))
        log_yanked_files([wheel.path.name for wheel in local_wheels if wheel.key in yanked_keys])
        return [file for file in files if file.key not in yanked_keys]

    def _get_local_channel(self, directory: Path) -> ChannelIndex:
        if (root := directory.resolve()) not in self._local_channels:
            self._local_channels[root] = ChannelIndex(DirectoryStore(root))
        return self._local_channels[root]

    def _iter_containing_channels(self, path: Path) -> Iterator[tuple[ChannelIndex, Path]]:
        """Yield each channel that may contain `path`, with the file's path in that channel."""
        unresolved_path = Path(os.path.abspath(path))  # noqa: PTH100 (it must not follow symlinks)
        candidate_paths = unresolved_path, path.parent.resolve() / path.name, path.resolve()
        for candidate_path in dict.fromkeys(candidate_paths):
            directory = candidate_path.parent
            if candidate_path.suffix == ".whl":
                if directory.parent.name == SIMPLE_DIRECTORY and directory.is_dir():
                    yield self._get_local_channel(directory.parent.parent), candidate_path
            elif SUBDIR_PATTERN.fullmatch(directory.name) and directory.is_dir():
                yield self._get_local_channel(directory.parent), candidate_path

    def _fetch_channel(
        self,
        channel: ChannelIndex,
        download_directory: Path,
        local_root: Path | None,
        include_wheels: bool,
    ) -> list[Path]:
        """Return a local path for each available file, validated against the index.

        A valid file under `local_root` is not copied.
        """
        reader = channel.reader
        builds = [build for build in channel.builds if not build.is_yanked]
        wheels = [wheel for wheel in channel.wheels if not wheel.is_yanked]
        if wheels and not include_wheels:
            progress.log_notice(f"skipping the wheels of {reader.url}: the target accepts none.")
            wheels = []
        log_yanked_files(
            [build.file_name for build in channel.builds if build.is_yanked]
            + [wheel.link.name for wheel in channel.wheels if wheel.is_yanked]
        )
        if isinstance(reader, DirectoryStore):
            builds = _exclude_deleted_builds(reader, builds)
        elif file_count := len(builds) + len(wheels):
            progress.log_info(f"download {file_count} files from {reader.url}")

        def fetch_file(file: Build | IndexedWheel) -> Path:
            sha256 = file.entry.get("sha256") if isinstance(file, Build) else file.link.sha256
            if local_root and is_safe_key(file.key):
                path = local_root / file.key
                if path.is_file() and compute_sha256(path) == sha256:
                    return path
            if isinstance(file, Build):
                repodata = channel.repodata_cache.get_repodata(file.subdir)
                path = download_package(reader, file, download_directory, repodata)
                self._downloaded_entries[path] = file.entry
            else:
                path = download_wheel(reader, file, download_directory)
            download_signatures(reader, file.key, path)
            return path

        files: list[Build | IndexedWheel] = [*builds, *wheels]
        return run_in_parallel(fetch_file, files)


def log_yanked_files(file_names: Sequence[str]) -> None:
    if file_names:
        progress.log_notice(f"skipping yanked files: {format_truncated_list(sorted(file_names))}.")


def log_read_errors(read_errors: Mapping[Path, str]) -> None:
    for path, reason in read_errors.items():
        progress.log_notice(f"{path} was not read, and is not published: {reason}.")


def _exclude_deleted_builds(store: DirectoryStore, builds: Sequence[Build]) -> list[Build]:
    """Drop the packages that `toolkit build` wrote and the user has since deleted."""
    manifest = BuildManifest(store)
    return [
        build
        for build in builds
        if (store.root / build.key).exists()
        or not manifest.contains(build.key, build.entry.get("sha256"))
    ]


def _find_unindexed_files(channel: ChannelIndex, root: Path) -> list[Path]:
    """Return the files under `root` to publish although no index lists them.

    Such a file is skipped if its directory has an index, except in the output directory of
    `toolkit build`, where users may add packages.
    """
    assert isinstance(channel.reader, DirectoryStore)
    scan = scan_directory(root)
    log_read_errors(scan.read_errors)
    indexed_paths = {root / build.key for build in channel.builds}
    indexed_paths |= {root / wheel.key for wheel in channel.wheels}
    indexed_directories = {root / SIMPLE_DIRECTORY / project for project in channel.projects}
    if not BuildManifest(channel.reader).is_build_output:
        indexed_directories |= {root / subdir for subdir in channel.repodata_by_subdir}
    paths = [path for path in scan.archives if path not in indexed_paths]
    if skipped_paths := [path for path in paths if path.parent in indexed_directories]:
        progress.log_notice(
            f"skipping files that the index of {root} does not list: "
            f"{format_truncated_list(skipped_paths)}. To publish such a file, pass its path."
        )
    return [path for path in paths if path.parent not in indexed_directories]
