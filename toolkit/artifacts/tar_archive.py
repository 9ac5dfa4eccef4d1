"""The base class of conda packages and tar archives, whose members must be read in order."""

import contextlib
import posixpath
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from toolkit.artifacts.archive import Archive, is_unsafe_path, normalize_member_name
from toolkit.artifacts.file_tree import CorruptArtifactError, Member, PrefixedStream, Stream
from toolkit.artifacts.limits import EntryCounter, iter_tar_entries, translate_decoder_errors
from toolkit.binary.formats import HEAD_BYTES

_MAX_NAME_LENGTH = 4096


class TarArchive(Archive):
    supports_random_access = False
    _unique_names: tuple[str, ...] = ()  # the metadata files for which a duplicate is unsafe

    def _iter_tar_members(self, stream: IO[bytes], counter: EntryCounter) -> Iterator[Member]:
        for tar_file, info in iter_tar_entries(self.path, stream):
            counter.add(info.size, info.name + info.linkname)
            if info.size < 0 or max(len(info.name), len(info.linkname)) > _MAX_NAME_LENGTH:
                raise CorruptArtifactError(
                    self.path,
                    f"a tar header has a negative size or a name longer than {_MAX_NAME_LENGTH}",
                )
            name = normalize_member_name(info.name)
            if name in self._unique_names and not counter.add_unique_name(name):
                self.unsafe_entries[name] = "it occurs twice, and installers use different copies"
            if info.isreg() or info.issym() or (info.islnk() and not is_unsafe_path(info.linkname)):
                opener = _MemberReader(self.path, tar_file, info).open
                is_executable = bool(info.mode & 0o100)
                yield Member(name, opener, _get_link_target(name, info), is_executable, info.size)
            elif not info.isdir():
                self.unsafe_entries[name] = "it is a device, a FIFO or an external hard link"


def _get_link_target(name: str, info: tarfile.TarInfo) -> str | None:
    """Return None for a regular file. A hard link is converted to a relative symlink."""
    if info.islnk():
        return posixpath.relpath(f"/{info.linkname}", f"/{posixpath.dirname(name)}")
    return info.linkname if info.issym() else None


class _MemberReader:
    """Caches a member's first `HEAD_BYTES`, because a decompressor cannot seek backward.

    A caller that has read no more than those bytes can open the member again.
    """

    def __init__(self, path: Path, tar_file: tarfile.TarFile, info: tarfile.TarInfo) -> None:
        self._path = path
        self._tar_file = tar_file
        self._info = info
        self._stream: tarfile.ExFileObject | None = None
        self._head = b""

    @contextlib.contextmanager
    def open(self) -> Iterator[Stream]:
        with translate_decoder_errors(self._path):
            if not self._stream or self._stream.tell() != len(self._head):
                self._stream = tarfile.ExFileObject(self._tar_file, self._info)
                self._head = self._stream.read(HEAD_BYTES)
            yield PrefixedStream(self._head, self._stream)
