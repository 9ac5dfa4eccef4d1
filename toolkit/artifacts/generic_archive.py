"""A zip or tar archive that is not a package, such as an SDK or a .jar file."""

import stat
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from toolkit.artifacts.archive import Archive
from toolkit.artifacts.detection import (
    ZIP_MAGICS,
    get_decompressor,
    is_archive_file,
    is_tar_header,
    is_unsupported_archive,
    open_decompressed,
    read_head,
)
from toolkit.artifacts.file_tree import Member
from toolkit.artifacts.limits import EntryCounter
from toolkit.artifacts.package import Package
from toolkit.artifacts.tar_archive import TarArchive
from toolkit.artifacts.zip_archive import ZipArchive
from toolkit.core.errors import InputError

_MAX_LINK_TARGET_BYTES = 4096
_ZIP_SUFFIXES = (".zip", ".jar", ".aar", ".egg", ".nupkg")
_TAR_SUFFIXES = (
    ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz", ".tbz2", ".tar.xz", ".txz", ".tar.lzma",
    ".tar.zst",
)  # fmt: skip


class UnsupportedArchiveError(InputError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} has an unsupported archive format, expected zip or tar. Unpack it first."
        )


class GenericArchive(Archive):
    artifact_type = "archive"

    @property
    def package(self) -> Package:
        raise InputError(f"{self.path} is neither a conda package nor a wheel")

    @cached_property
    def packages(self) -> list[Package]:
        return []


class GenericZipArchive(GenericArchive, ZipArchive):
    def _iter_entries(self) -> Iterator[Member]:
        for member, mode in self._iter_zip_entries():
            if stat.S_ISLNK(mode):
                yield replace(member, link_target=member.read_text(_MAX_LINK_TARGET_BYTES))
            else:
                yield member


class GenericTarArchive(GenericArchive, TarArchive):
    def _iter_entries(self) -> Iterator[Member]:
        with open_decompressed(self.path) as stream:
            yield from self._iter_tar_members(stream, EntryCounter(self.path))


def open_generic_archive(path: Path) -> GenericArchive | None:
    """Select the format by content, or return None if `path` is not an archive.

    The file name is used only if the header is unknown, as in a truncated archive or a zip file
    that starts with a launcher.
    """
    head, name = read_head(path), path.name.lower()
    if is_unsupported_archive(head):
        raise UnsupportedArchiveError(path)
    if is_tar_header(head) or (get_decompressor(head) and is_archive_file(path)):
        return GenericTarArchive(path)
    if head.startswith(ZIP_MAGICS) or name.endswith(_ZIP_SUFFIXES):
        return GenericZipArchive(path)
    return GenericTarArchive(path) if name.endswith(_TAR_SUFFIXES) else None
