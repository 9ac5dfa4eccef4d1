"""Stage new files inside an environment, and plan the renames that install them."""

import contextlib
import functools
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from os.path import lexists
from pathlib import Path

from toolkit.conda.prefix_layout import METADATA_DIRECTORY, TRANSACTION_DIRECTORY
from toolkit.core.errors import InputError
from toolkit.install.filesystem import copy_owner, get_mount_key, is_file_or_symlink, walk_tree

# A path in the environment, and its backup or staged path. Both are relative to the prefix.
Move = tuple[str, str]


class StagingArea:
    """The work directory, and an auxiliary one on each other mount that the transaction changes."""

    def __init__(self, prefix: Path) -> None:
        self.prefix = prefix
        self.work_directory = prefix / TRANSACTION_DIRECTORY
        self.new_directory = self.work_directory / "new"  # has the layout of the environment
        self.old_directory = (
            self.work_directory / "old"
        )  # files are named by their index in the plan
        self._auxiliary_links = self.work_directory / "mounts"
        self._work_directories = {"": TRANSACTION_DIRECTORY}  # by parent directory
        self._get_mount_key = functools.cache(get_mount_key)

    def create_directories(self) -> None:
        (self.new_directory / METADATA_DIRECTORY).mkdir(parents=True)
        self.old_directory.mkdir()

    def list_auxiliary_directories(self) -> list[Path]:
        if not self._auxiliary_links.is_dir():
            return []
        targets = (link.readlink() for link in self._auxiliary_links.iterdir())
        return [target for target in targets if target.name.startswith(f"{TRANSACTION_DIRECTORY}-")]

    def remove_directories(self) -> None:
        for directory in self.list_auxiliary_directories():
            shutil.rmtree(directory, ignore_errors=True)
        for _ in range(3):  # the linker's last write can race with this
            shutil.rmtree(self.work_directory, ignore_errors=True)

    def plan_paths(self, unlinked_paths: Iterable[str]) -> tuple[list[str], list[str]]:
        """Return the paths to move out, and the paths to move in. This changes nothing."""
        outgoing = {path: None for path in unlinked_paths if is_file_or_symlink(self.prefix / path)}
        incoming = list(self._find_incoming_paths("", outgoing))
        return list(outgoing), incoming

    def assign_backup_paths(self, outgoing: list[str]) -> list[Move]:
        return [
            (path, f"{self._get_work_directory(path)}/old/{index}")
            for index, path in enumerate(outgoing)
        ]

    def assign_staged_paths(self, incoming: list[str]) -> list[Move]:
        """Move each staged file to the mount of its target, and give it its owner and mode."""
        moves = []
        for index, path in enumerate(incoming):
            staged_path = f"{TRANSACTION_DIRECTORY}/new/{path}"
            if (work_directory := self._get_work_directory(path)) != TRANSACTION_DIRECTORY:
                staged_path = f"{work_directory}/new/{index}"
                shutil.move(self.new_directory / path, self.prefix / staged_path)
            self._set_attributes(self.prefix / staged_path, self.prefix / path)
            moves.append((path, staged_path))
        return moves

    def expand_directories(self, incoming: list[Move]) -> tuple[list[Move], list[Move]]:
        """Split `incoming` into its directories, parents first, and a move for each file."""
        directories: list[Move] = []
        files: list[Move] = []
        for path, staged_path in incoming:
            for entry in walk_tree(self.prefix / staged_path):
                suffix = entry.relative_to(self.prefix / staged_path)
                move = str(path / suffix), str(staged_path / suffix)
                (files if is_file_or_symlink(entry) else directories).append(move)
        return directories, files

    def _find_incoming_paths(self, directory: str, outgoing: dict[str, None]) -> Iterator[str]:
        """A new directory moves as one path. Each replaced path is added to `outgoing`."""
        for source in sorted((self.new_directory / directory).iterdir()):
            path = f"{directory}{source.name}"
            target = self.prefix / path
            is_file = is_file_or_symlink(source)
            if path in outgoing or not lexists(target):
                yield path
            elif not is_file and target.is_dir():
                yield from self._find_incoming_paths(f"{path}/", outgoing)
            elif is_file and self._is_replaceable(target, outgoing):
                outgoing[path] = None
                yield path
            else:
                actual, expected = ("directory", "file") if is_file else ("file", "directory")
                raise InputError(
                    f"cannot install {path}: {target} is a {actual}, expected a {expected}. "
                    "Move or delete it. Nothing was changed."
                )

    def _is_replaceable(self, target: Path, outgoing: dict[str, None]) -> bool:
        """A directory is replaceable only if every file in it is outgoing."""
        if is_file_or_symlink(target):
            return True
        files = filter(is_file_or_symlink, walk_tree(target))
        return all(str(file.relative_to(self.prefix)) in outgoing for file in files)

    def _get_work_directory(self, path: str) -> str:
        """Return a work directory from which `path` can be reached by a rename."""
        parent = path.rpartition("/")[0]
        if parent not in self._work_directories:
            directory = self.prefix / parent
            work_directory = self._get_work_directory(parent)
            if self._get_mount_key(directory) != self._get_mount_key(directory.parent):
                work_directory = self._create_auxiliary_directory(directory)
            self._work_directories[parent] = work_directory
        return self._work_directories[parent]

    def _create_auxiliary_directory(self, parent: Path) -> str:
        """The symlink is created first, so that cleanup finds the directory after SIGKILL."""
        token = os.urandom(6).hex()  # several environments can share `parent`
        directory = parent.resolve() / f"{TRANSACTION_DIRECTORY}-{token}"
        self._auxiliary_links.mkdir(exist_ok=True)
        link = self._auxiliary_links / token
        link.symlink_to(directory)
        for name in "new", "old":
            (directory / name).mkdir(parents=True)
        return str(link.relative_to(self.prefix))

    def _set_attributes(self, staged_file: Path, target: Path) -> None:
        """A rewritten file in `conda-meta` preserves its owner and mode.

        A path that root adds to a user's environment gets the owner of its directory, so that the
        user can still change it. A hard link is shared with the package cache, and is skipped.
        """
        parent_stat = target.parent.stat()
        if target.parent.name == METADATA_DIRECTORY and target.is_file():
            with contextlib.suppress(FileNotFoundError):
                copy_owner(target.stat(), staged_file)
                shutil.copymode(target, staged_file)
        elif os.geteuid() == 0 and (parent_stat.st_uid, parent_stat.st_gid) != (0, 0):
            for entry in walk_tree(staged_file):
                entry_stat = entry.lstat()
                if stat.S_ISDIR(entry_stat.st_mode) or entry_stat.st_nlink == 1:
                    copy_owner(parent_stat, entry)
