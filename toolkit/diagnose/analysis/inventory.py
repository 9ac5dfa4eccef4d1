"""One pass over an input that collects its binaries, oneDNN headers and nested archives."""

import contextlib
import os
import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from toolkit.artifacts import Archive, CondaPackage, CorruptArtifactError, FileTree, Member, Package
from toolkit.artifacts.binaries import read_binary
from toolkit.artifacts.detection import is_archive, is_tensor_file
from toolkit.artifacts.discovery import OTHER_ARCHIVE_PATTERN, get_archive_class
from toolkit.artifacts.file_tree import Stream
from toolkit.binary.formats import HEAD_BYTES
from toolkit.binary.metadata import Binary, Format
from toolkit.diagnose.analysis.header_parser import ONEDNN_HEADER_PATTERN, Header, parse_header
from toolkit.diagnose.analysis.platform_tags import get_declared_format

HEADER_SUFFIXES = (".h", ".hpp", ".hh", ".hxx", ".cuh")
# Most files of an environment have one of these suffixes. Others are identified by content.
_SOURCE_SUFFIXES = (*HEADER_SUFFIXES, ".py", ".pyi", ".pyc", ".cmake", ".pc")
_MAX_THREAD_COUNT = 4
_LARGE_FILE_BYTES = 1 << 16

MemberVisitor = Callable[[Member], None]


class Inventory:
    """The contents of `file_tree`.

    `visit` is called with every regular file, so that the caller needs no second pass.
    """

    def __init__(self, file_tree: FileTree, visit: MemberVisitor | None = None) -> None:
        self.file_tree = file_tree
        self.binaries: dict[str, Binary] = {}
        self.foreign_binaries: dict[str, Binary] = {}  # for another operating system
        self.headers: dict[str, Header] = {}
        self.symlinks: list[str] = []
        self.nested_archives: set[str] = set()  # these are not opened
        self.packages_with_headers: set[Package | None] = set()  # under an `include` directory
        self.is_complete = True  # False if an archive could not be read to its end
        self._external_binaries: dict[str, Binary | None] = {}
        try:
            self._scan(visit)
        except CorruptArtifactError as error:
            self.is_complete = False
            file_tree.read_errors[file_tree.path.name] = error.reason
        self.binaries = dict(sorted(self.binaries.items()))
        self.format = self._move_foreign_binaries()
        for symlink in filter(ONEDNN_HEADER_PATTERN.fullmatch, self.symlinks):
            target_path = file_tree.resolve(file_tree.get_install_path(symlink))
            if header := self.headers.get(target_path or ""):
                self.headers[symlink] = header

    @property
    def is_archive(self) -> bool:
        return isinstance(self.file_tree, Archive)

    @property
    def package(self) -> Package | None:
        """The package that the input is. None for an environment, which contains many."""
        return next(iter(self.file_tree.packages), None) if self.is_archive else None

    def find_binary(self, install_path: str) -> Binary | None:
        """Return the binary that the loader finds at `install_path`, in or outside the input."""
        path = self.file_tree.resolve(install_path)
        if path is None or path in self.binaries:
            return self.binaries.get(path or "")
        if path not in self._external_binaries:
            member = self.file_tree.get_external_member(path)
            self._external_binaries[path] = read_binary(self.file_tree, member) if member else None
        return self._external_binaries[path]

    def get_owner_name(self, path: str | None) -> str | None:
        """Return the name and version of the package that owns `path`."""
        owner = self.file_tree.get_owner(path) if path else None
        return str(owner) if owner else None

    def iter_texts(self, path_filter: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
        """Yield the path and text of each file that `path_filter` accepts, in a new pass."""
        with contextlib.suppress(CorruptArtifactError):  # the first pass has recorded it
            for member in self.file_tree.iter_members():
                if member.link_target is None and path_filter(member.path):
                    with contextlib.suppress(CorruptArtifactError):  # skip only this file
                        yield member.path, member.read_text()

    def _move_foreign_binaries(self) -> Format:
        """Move binaries for other operating systems, such as pip's launchers, out of `binaries`.

        Return the format of the input's operating system, or else that of most of its libraries.
        """
        native_format = get_declared_format(self.file_tree)
        if not native_format and self.file_tree.is_environment:
            python = self.find_binary(self.file_tree.get_install_path("bin/python"))
            native_format = python.format if python else None
        if not native_format:
            formats = [
                binary.format for binary in self.binaries.values() if not binary.is_executable
            ]
            return max(Format, key=formats.count)
        for path, binary in list(self.binaries.items()):
            if binary.format is not native_format and not binary.corruption:
                self.foreign_binaries[path] = self.binaries.pop(path)
        return native_format

    def _scan(self, visit: MemberVisitor | None) -> None:
        file_tree = self.file_tree
        metadata_prefixes = ("info/",) if isinstance(file_tree, CondaPackage) else ()
        large_members: list[Member] = []
        with file_tree.open_for_random_access():
            for member in file_tree.iter_members():
                if member.link_target is not None:
                    self.symlinks.append(member.path)
                    continue
                is_installed = not member.path.startswith(metadata_prefixes)
                is_source = member.path.endswith(_SOURCE_SUFFIXES)
                # An environment has too many source files to open each one.
                if is_installed and is_source and not file_tree.is_environment:
                    self._try_visit(self._add_if_archive, member)
                if visit:
                    self._try_visit(visit, member)
                if not is_installed:
                    continue
                if get_archive_class(member.path) or OTHER_ARCHIVE_PATTERN.fullmatch(member.path):
                    self.nested_archives.add(member.path)
                if member.path.endswith(HEADER_SUFFIXES):
                    self._try_visit(self._add_header, member)
                elif is_source:
                    continue
                elif file_tree.supports_random_access and member.size > _LARGE_FILE_BYTES:
                    large_members.append(member)
                else:
                    self._add_binary(member)
            self._add_binaries_in_parallel(sorted(large_members, key=lambda member: -member.size))

    def _add_binaries_in_parallel(self, members: list[Member]) -> None:
        """Only a wheel gains from threads: decompression is the one step that releases the GIL."""
        possible_copies: dict[tuple[str, int], list[Member]] = {}
        for member in members:
            unversioned_path = re.sub(r"(?<=\.so)[.\d]+$", "", member.path)
            possible_copies.setdefault((unversioned_path, member.size), []).append(member)
        from concurrent.futures import ThreadPoolExecutor  # slow to import

        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREAD_COUNT))
        try:
            list(pool.map(self._add_possible_copies, possible_copies.values()))
        finally:
            pool.shutdown(cancel_futures=True)

    def _add_possible_copies(self, members: list[Member]) -> None:
        """Add files such as libx.so, libx.so.1 and libx.so.1.2, and parse identical ones once."""
        first_member, *other_members = members
        self._add_binary(first_member)
        first_binary = self.binaries.get(first_member.path)
        for member in other_members:
            if first_binary and self.file_tree.is_copy(first_member, member):
                self.binaries[member.path] = replace(first_binary, path=member.path)
            else:
                self._add_binary(member)

    def _try_visit(self, visit: MemberVisitor, member: Member) -> None:
        """Call `visit`, and record the error if `member` is corrupt."""
        try:
            visit(member)
        except CorruptArtifactError as error:
            self.file_tree.read_errors[member.path] = error.reason

    def _add_header(self, member: Member) -> None:
        if "include" in posixpath.dirname(member.path).split("/"):
            self.packages_with_headers.add(self.file_tree.get_owner(member.path))
        if ONEDNN_HEADER_PATTERN.fullmatch(member.path):
            self.headers[member.path] = parse_header(member.read_text())

    def _add_binary(self, member: Member) -> None:
        if binary := read_binary(self.file_tree, member, partial(self._detect_archive, member)):
            self.binaries[member.path] = binary

    def _add_if_archive(self, member: Member) -> None:
        with member.open() as stream:
            self._detect_archive(member, stream.read(HEAD_BYTES), stream)

    def _detect_archive(self, member: Member, head: bytes, rest: Stream) -> None:
        if is_archive(head, rest) and not is_tensor_file(self.file_tree, member, head, rest):
            self.nested_archives.add(member.path)
