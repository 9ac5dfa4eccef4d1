"""The base class of archives. Only `extract` uses a member's name as a filesystem path."""

import contextlib
import posixpath
import tempfile
from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import IO

from toolkit.artifacts.file_tree import CorruptArtifactError, FileTree, Member, Stream
from toolkit.artifacts.package import Package

# An RPATH cannot contain NUL, so only $ORIGIN can refer to a member of an archive.
VIRTUAL_PREFIX = "/\0/prefix"
_MAX_SYMLINKS = 40  # the limit of Linux's path resolution
_CHUNK_SIZE = 1 << 18


def is_unsafe_path(name: str) -> bool:
    """Return whether a member called `name` could be extracted outside the output directory."""
    return name.startswith("/") or ".." in name.split("/")


def normalize_member_name(name: str) -> str:
    """Remove `./` and repeated slashes. An unsafe name is unchanged, so that it stays unsafe."""
    return name if is_unsafe_path(name) else posixpath.normpath(name)


class Archive(FileTree):
    """`unsafe_entries`, `has_member` and `resolve` need a complete pass of `iter_members`."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.unsafe_entries: dict[str, str] = {}  # the reason for each that must not be extracted
        self._file_paths: dict[str, str] = {}  # by install path
        self._link_targets: dict[str, str] = {}  # by install path
        self._is_indexed = False  # whether those two are complete

    @property
    @abstractmethod
    def package(self) -> Package:
        """The package's identity, for which only the metadata is read."""

    @property
    def is_quick(self) -> bool:
        """Whether the archive comes from an unoptimized `--quick` build."""
        return False

    def iter_metadata_members(self) -> Iterator[Member]:
        """Yield the files in `info/` or `.dist-info/`."""
        return iter(())

    @abstractmethod
    def _iter_entries(self) -> Iterator[Member]:
        """Yield every file and link, including those with unsafe names."""

    def iter_members(self) -> Iterator[Member]:
        for member in self._iter_entries():
            if is_unsafe_path(member.path):
                self.unsafe_entries[member.path] = "its path is outside the installation directory"
                continue
            if member.link_target is None:
                self._file_paths[self.get_install_path(member.path)] = member.path
            else:
                self._link_targets[self.get_install_path(member.path)] = member.link_target
            yield member
        self._is_indexed = True
        if self._link_targets:
            self._mark_entries_below_links()

    @cached_property
    def packages(self) -> list[Package]:
        try:
            return [self.package]
        except CorruptArtifactError as error:
            self.read_errors.setdefault(self.path.name, error.reason)
            return []

    def get_owner(self, path: str) -> Package | None:
        return next(iter(self.packages), None)

    def get_install_path(self, path: str) -> str:
        return f"{VIRTUAL_PREFIX}/{path}"

    def has_member(self, path: str) -> bool:
        install_path = self.get_install_path(path)
        return install_path in self._file_paths or install_path in self._link_targets

    def resolve(self, install_path: str) -> str | None:
        resolved_path, link_count = "", 0
        pending_components = install_path.split("/")[::-1]
        while pending_components and link_count <= _MAX_SYMLINKS:
            component = pending_components.pop()
            if component == "..":
                resolved_path = resolved_path.rpartition("/")[0]
            elif (target := self._link_targets.get(f"{resolved_path}/{component}")) is not None:
                if target.startswith("/"):
                    resolved_path = ""
                pending_components += target.split("/")[::-1]
                link_count += 1
            elif component not in ("", "."):
                resolved_path = f"{resolved_path}/{component}"
        return None if pending_components else self._file_paths.get(resolved_path)

    @contextlib.contextmanager
    def open_descriptor(self, member: Member, head: bytes, stream: Stream) -> Iterator[int]:
        with tempfile.TemporaryFile() as temp_file:
            temp_file.write(head)
            _copy_stream(stream, temp_file)
            temp_file.flush()
            yield temp_file.fileno()

    def extract(self, output_directory: Path) -> None:
        """Extract the archive into `output_directory`, which should be new.

        Raise `CorruptArtifactError` for an unsafe entry. Links are created last, and a link whose
        target is outside `output_directory` is omitted.
        """
        output_directory.mkdir(parents=True, exist_ok=True)
        root = output_directory.resolve()
        links = []
        for member in self.iter_members():
            if member.link_target is None:
                output_path = self._prepare_output_path(root, member.path)
                with member.open() as stream, output_path.open("xb") as file:
                    _copy_stream(stream, file)
                output_path.chmod(0o755 if member.is_executable else 0o644)
            else:
                links.append((member.path, member.link_target))
        for name, reason in self.unsafe_entries.items():
            raise CorruptArtifactError(self.path, f"{name!r} is unsafe: {reason}")
        # Create every parent directory before any link, so that no link can redirect one.
        targets_by_path = {self._prepare_output_path(root, name): target for name, target in links}
        for link_path, target in targets_by_path.items():
            link_path.unlink(missing_ok=True)
            link_path.symlink_to(target)
        for link_path in [path for path in targets_by_path if not _is_inside(path, root)]:
            link_path.unlink()

    def _mark_entries_below_links(self) -> None:
        for install_path in *self._file_paths, *self._link_targets:
            if any(parent in self._link_targets for parent in _iter_parents(install_path)):
                link_path = install_path.removeprefix(f"{VIRTUAL_PREFIX}/")
                path = self._file_paths.get(install_path) or link_path
                self.unsafe_entries[path] = "it would be written through a link"

    def _prepare_output_path(self, root: Path, name: str) -> Path:
        """Return `root / name`, after creating its parent and removing any existing file."""
        output_path = root / name
        if output_path == root or not _is_inside(output_path.parent, root):
            raise CorruptArtifactError(self.path, f"{name!r} would be written outside {root}")
        output_path.parent.mkdir(parents=True, exist_ok=True)
        output_path.unlink(missing_ok=True)
        return output_path


def _copy_stream(stream: Stream, file: IO[bytes]) -> None:
    while chunk := stream.read1(_CHUNK_SIZE):
        file.write(chunk)


def _iter_parents(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def _is_inside(path: Path, root: Path) -> bool:
    return Path(posixpath.realpath(path)).is_relative_to(root)
