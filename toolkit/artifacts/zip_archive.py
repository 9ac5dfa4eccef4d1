"""The base class of wheels and zip archives, whose members can be opened in any order."""

import contextlib
import zipfile
from collections.abc import Iterator
from functools import partial

from toolkit.artifacts.archive import Archive, normalize_member_name
from toolkit.artifacts.file_tree import CorruptArtifactError, Member, Stream
from toolkit.artifacts.limits import open_zip, translate_decoder_errors
from toolkit.artifacts.zip_decompression import has_same_content, open_zip_member


class ZipArchive(Archive):
    _zip_file: zipfile.ZipFile | None = None  # set within `open_for_random_access`

    def is_copy(self, member: Member, other_member: Member) -> bool:
        """Copies are common, because a wheel stores each symlink to a library as a full copy."""
        with (
            contextlib.suppress(CorruptArtifactError, KeyError),
            translate_decoder_errors(self.path),
            self.open_for_random_access() as zip_file,
        ):
            infos = zip_file.getinfo(member.path), zip_file.getinfo(other_member.path)
            return has_same_content(zip_file, *infos)
        return False

    @contextlib.contextmanager
    def open_for_random_access(self) -> Iterator[zipfile.ZipFile]:
        if self._zip_file:
            yield self._zip_file
            return
        with open_zip(self.path) as self._zip_file:
            try:
                yield self._zip_file
            finally:
                self._zip_file = None

    def _iter_zip_entries(self) -> Iterator[tuple[Member, int]]:
        """Yield each non-directory entry as a regular file, with its Unix mode."""
        manager = contextlib.nullcontext(self._zip_file) if self._zip_file else open_zip(self.path)
        with manager as zip_file:
            for info in zip_file.infolist():
                if not info.filename.endswith("/"):
                    name, mode = normalize_member_name(info.filename), info.external_attr >> 16
                    opener = partial(self._open_member, zip_file, info)
                    yield Member(name, opener, None, bool(mode & 0o100), info.file_size), mode

    @contextlib.contextmanager
    def _open_member(self, zip_file: zipfile.ZipFile, info: zipfile.ZipInfo) -> Iterator[Stream]:
        with translate_decoder_errors(self.path), open_zip_member(zip_file, info) as stream:
            yield stream
