"""File trees on disk: a conda environment, a virtual environment, a directory or one binary."""

import contextlib
import os
import re
from collections.abc import Iterator
from functools import cached_property, partial
from io import BufferedReader
from pathlib import Path

from toolkit.artifacts.file_tree import CorruptArtifactError, FileTree, Member, Stream
from toolkit.artifacts.installed_packages import InstalledPackages
from toolkit.artifacts.package import Package
from toolkit.binary.formats import HEAD_BYTES, detect_format
from toolkit.binary.library_names import LIBRARY_NAME_PATTERN
from toolkit.binary.loaded_binary import is_absolute
from toolkit.conda.prefix_layout import (
    BACKUP_DIRECTORY,
    CLOBBERS_DIRECTORY,
    METADATA_DIRECTORY,
    TRANSACTION_DIRECTORY,
)
from toolkit.core.errors import InputError
from toolkit.core.filesystem import compute_sha256

_SKIPPED_DIRECTORIES = frozenset({"__pycache__", ".git"})
# These can be in a conda prefix, but their files are not installed in that environment.
_SKIPPED_CONDA_DIRECTORIES = frozenset(
    {"pkgs", "envs", "conda-bld", CLOBBERS_DIRECTORY, TRANSACTION_DIRECTORY, BACKUP_DIRECTORY}
)
_VENV_CONFIG_FILE = "pyvenv.cfg"
_SYSTEM_SITE_PACKAGES_PATTERN = re.compile(rb"(?i)include-system-site-packages\s*=\s*true")


class Directory(FileTree):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._root = path.resolve().as_posix().rstrip("/") + "/"
        # Some installers fill an environment with symlinks into their cache, which count as files.
        self._members_by_external_path: dict[str, str] = {}
        self._is_conda_environment = (path / METADATA_DIRECTORY).is_dir()
        if (path / _VENV_CONFIG_FILE).is_file():
            self.artifact_type = "virtual environment"
        elif self._is_conda_environment:
            self.artifact_type = "conda environment"
        else:
            self.artifact_type = "folder"

    def iter_members(self) -> Iterator[Member]:
        pending_directories = [""]
        while pending_directories:
            directory = pending_directories.pop()
            for entry in self._list_entries(directory):
                path = directory + entry.name
                if entry.is_dir(follow_symlinks=False):
                    if not self._is_skipped(path):
                        pending_directories.append(f"{path}/")
                elif entry.is_symlink():
                    yield Member(path, partial(self._open, path), self._inspect_symlink(path))
                elif entry.is_file():
                    if path == _VENV_CONFIG_FILE:
                        self._detect_system_site_packages()
                    yield Member(path, partial(self._open, path))

    @cached_property
    def installed(self) -> InstalledPackages:
        return InstalledPackages(self.iter_members(), self.read_errors, self._compute_sha256)

    @property
    def packages(self) -> list[Package]:
        return self.installed.packages

    def get_owner(self, path: str) -> Package | None:
        return self.installed.get_owner(path)

    def get_install_path(self, path: str) -> str:
        return path if is_absolute(path) else self._root + path

    def resolve(self, install_path: str) -> str | None:
        """For a file outside the directory, the result is an absolute path."""
        if not os.path.isfile(install_path):  # noqa: PTH113
            return None
        real_path = _get_real_path(install_path)
        return self._members_by_external_path.get(real_path) or real_path.removeprefix(self._root)

    @contextlib.contextmanager
    def open_descriptor(self, member: Member, head: bytes, stream: Stream) -> Iterator[int]:
        with self._open(member.path) as file:
            yield file.fileno()

    def get_file_id(self, path: str) -> object:
        with contextlib.suppress(OSError):
            stat_result = Path(self.get_install_path(path)).stat()
            if stat_result.st_ino:
                return stat_result.st_dev, stat_result.st_ino
        return path

    def get_external_member(self, path: str) -> Member | None:
        return Member(path, partial(self._open, path))

    def _compute_sha256(self, path: str) -> str:
        file_path = Path(self.get_install_path(path))
        return compute_sha256(file_path) if file_path.is_file() else ""

    def _is_skipped(self, directory: str) -> bool:
        components = directory.split("/")
        if self._is_conda_environment and components[0] in _SKIPPED_CONDA_DIRECTORIES:
            return True
        return not _SKIPPED_DIRECTORIES.isdisjoint(components)

    def _detect_system_site_packages(self) -> None:
        with contextlib.suppress(OSError):  # the scan for binaries reports an unreadable file
            if _SYSTEM_SITE_PACKAGES_PATTERN.search((self.path / _VENV_CONFIG_FILE).read_bytes()):
                reason = "it adds the base Python's site-packages"
                self.external_directories[_VENV_CONFIG_FILE] = reason

    def _list_entries(self, directory: str) -> list[os.DirEntry[str]]:
        """Return the sorted entries. An unreadable subdirectory is added to `read_errors`."""
        try:
            with os.scandir(self._root + directory) as entries:
                return sorted(entries, key=lambda entry: entry.name)
        except OSError as error:
            if not directory:
                raise
            self.read_errors[directory] = str(error.strerror)
            return []

    def _inspect_symlink(self, path: str) -> str | None:
        """Return the target of the symlink `path`, or None if it counts as a regular file.

        The first symlink to each external file counts as that file, except in `bin/`, where a
        virtual environment links to its interpreter. A symlink to a directory whose files are not
        listed is added to `external_directories`.
        """
        install_path = self.get_install_path(path)
        real_path = _get_real_path(install_path)
        is_external = not f"{real_path}/".startswith(self._root)
        if os.path.isdir(real_path):  # noqa: PTH112
            if is_external or self._is_skipped(real_path.removeprefix(self._root)):
                self.external_directories[path] = f"it is a link to the directory {real_path}"
        elif (
            is_external
            and not path.startswith("bin/")
            and os.path.isfile(real_path)  # noqa: PTH113
            and self._members_by_external_path.setdefault(real_path, path) == path
        ):
            return None
        return os.readlink(install_path)  # noqa: PTH115

    @contextlib.contextmanager
    def _open(self, path: str) -> Iterator[BufferedReader]:
        try:
            with open(self.get_install_path(path), "rb") as file:  # noqa: PTH123
                yield file
        except OSError as error:
            raise CorruptArtifactError(path, error.strerror) from error


class SingleBinary(Directory):
    """One library or executable. Its dependencies are resolved from its real directory."""

    def __init__(self, path: Path) -> None:
        real_path = path.resolve()
        super().__init__(real_path.parent)
        self.path = path
        self.artifact_type = "library"
        self._file_name = real_path.name
        with real_path.open("rb") as file:
            head = file.read(HEAD_BYTES)
        if not (detect_format(head) or LIBRARY_NAME_PATTERN.match(path.name)):
            raise InputError(
                f"{path} is not an environment, a directory, a wheel, a conda package or a library"
            )

    def iter_members(self) -> Iterator[Member]:
        yield Member(self._file_name, partial(self._open, self._file_name))


def _get_real_path(path: str) -> str:
    return os.path.realpath(path).replace(os.sep, "/")
