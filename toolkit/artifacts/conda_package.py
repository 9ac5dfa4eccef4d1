"""Read a conda package in the .conda or .tar.bz2 format as a stream."""

import bz2
import contextlib
import json
from collections.abc import Generator, Iterator
from functools import cached_property
from typing import IO, Any, cast

import zstandard

from toolkit.artifacts.archive import is_unsafe_path
from toolkit.artifacts.detection import open_zstd
from toolkit.artifacts.file_tree import CorruptArtifactError, Member
from toolkit.artifacts.limits import EntryCounter, open_zip, translate_decoder_errors
from toolkit.artifacts.package import Package
from toolkit.artifacts.tar_archive import TarArchive
from toolkit.artifacts.zip_decompression import open_zip_member
from toolkit.model.variant import QUICK_BUILD_KEY

_MAX_ZSTD_HEADER_BYTES = 18


class CondaPackage(TarArchive):
    artifact_type = "conda package"
    _unique_names = ("info/index.json", "info/paths.json")

    @cached_property
    def package(self) -> Package:
        with translate_decoder_errors(self.path):
            return Package.from_conda(self.index)

    @cached_property
    def index(self) -> dict[str, Any]:
        """The content of info/index.json."""
        if not (index := self.read_info_json("index.json")):
            raise CorruptArtifactError(self.path, "it has no info/index.json")
        return index

    @cached_property
    def about(self) -> dict[str, Any]:
        """The content of info/about.json; empty if that file is missing."""
        return self.read_info_json("about.json")

    @cached_property
    def path_entries(self) -> list[dict[str, Any]]:
        """The entries of info/paths.json, which determine the files that are installed."""
        entries = self.read_info_json("paths.json").get("paths", [])
        if not isinstance(entries, list) or not all(
            isinstance(entry, dict) and isinstance(entry.get("_path"), str) for entry in entries
        ):
            reason = "paths in info/paths.json is not a list of objects that each have a _path"
            raise CorruptArtifactError(self.path, reason)
        return entries

    @property
    def is_quick(self) -> bool:
        extra = self.about.get("extra")
        return isinstance(extra, dict) and bool(extra.get(QUICK_BUILD_KEY))

    @property
    def _is_legacy_format(self) -> bool:
        return self.path.name.lower().endswith(".tar.bz2")

    def list_unsafe_paths(self) -> list[str]:
        """Return the paths in info/paths.json that are outside the installation directory."""
        return [entry["_path"] for entry in self.path_entries if is_unsafe_path(entry["_path"])]

    def list_missing_paths(self) -> list[str]:
        """Return the files in info/paths.json that a complete `iter_members` pass did not yield."""
        return [
            entry["_path"]
            for entry in self.path_entries
            if entry.get("path_type") != "directory" and not self.has_member(entry["_path"])
        ]

    def get_zstd_window_size(self) -> int:
        """Return the largest window of the package's zstd streams in bytes; 0 for a .tar.bz2."""
        if self._is_legacy_format:
            return 0
        window_sizes = [0]
        with translate_decoder_errors(self.path), open_zip(self.path) as zip_file:
            for info in zip_file.infolist():
                if info.filename.endswith(".tar.zst"):
                    with open_zip_member(zip_file, info) as stream:
                        header = stream.read(_MAX_ZSTD_HEADER_BYTES)
                    window_sizes.append(zstandard.get_frame_parameters(header).window_size)
        return max(window_sizes)

    def get_index_integer(self, key: str) -> int:
        """Return the value of `key` in info/index.json, such as `build_number`; 0 by default."""
        value = self.index.get(key, 0)
        if not isinstance(value, int) or value < 0:
            reason = f"its {key} is {value!r:.40}, expected a non-negative integer"
            raise CorruptArtifactError(self.path, reason)
        return value

    def read_info_json(self, name: str) -> dict[str, Any]:
        """Parse the JSON object in `info/NAME`. Return an empty one if the file is missing."""
        with contextlib.closing(self._iter_components("info")) as members:
            for member in members:
                if member.path == f"info/{name}" and member.link_target is None:
                    return self.read_json_object(member)
        return {}

    def read_json_object(self, member: Member) -> dict[str, Any]:
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(document := json.loads(member.read()), dict):
                return document
        raise CorruptArtifactError(self.path, f"{member.path} is not a JSON object")

    def iter_metadata_members(self) -> Iterator[Member]:
        return (
            member
            for member in self._iter_components("info")
            if member.path.startswith("info/") and member.link_target is None
        )

    def _iter_entries(self) -> Iterator[Member]:
        return self._iter_components("info", "pkg")

    def _iter_components(self, *components: str) -> Generator[Member, None, None]:
        """Yield the members of each `COMPONENT-*.tar.zst`, or all members of a .tar.bz2."""
        counter = EntryCounter(self.path)
        with translate_decoder_errors(self.path):
            if self._is_legacy_format:
                with bz2.open(self.path) as stream:
                    yield from self._iter_tar_members(stream, counter)
                return
            with open_zip(self.path) as zip_file:
                for component in components:
                    prefix = f"{component}-"
                    names = [name for name in zip_file.namelist() if name.startswith(prefix)]
                    if len(names) != 1:
                        reason = f"it contains {len(names)} {prefix}*.tar.zst files, expected 1"
                        raise CorruptArtifactError(self.path, reason)
                    with (
                        open_zip_member(zip_file, zip_file.getinfo(names[0])) as zstd_stream,
                        open_zstd(cast(IO[bytes], zstd_stream)) as tar_stream,
                    ):
                        yield from self._iter_tar_members(tar_stream, counter)
