"""Protect the files that no conda package owns: pip's packages, and the user's files."""

import posixpath
import shutil
import tempfile
import time
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path

from toolkit.conda.prefix_layout import BACKUP_DIRECTORY, METADATA_DIRECTORY
from toolkit.conda.records import RepoDataRecord
from toolkit.core.errors import InputError
from toolkit.core.formatting import format_truncated_list, quote_shell_command
from toolkit.install.environment import InstalledEnvironment
from toolkit.install.filesystem import is_file_or_symlink

_MAX_LISTED_NAMES = 20


def get_site_packages(python: RepoDataRecord | None) -> str | None:
    """Return the directory of pure Python packages, relative to the prefix."""
    if not python:
        return None
    series = ".".join(str(python.version).split(".")[:2])
    return python.python_site_packages_path or f"lib/python{series}/site-packages"


class UnownedFiles:
    def __init__(self, prefix: Path, environment: InstalledEnvironment) -> None:
        self._prefix, self._environment = prefix, environment
        self._site_packages = get_site_packages(environment.records.get("python"))

    def check_python_change(self, new_python: RepoDataRecord | None) -> list[str]:
        """Reject a Python that cannot import pip's packages. Return a note on other modules."""
        if not self._site_packages or self._site_packages == get_site_packages(new_python):
            return []
        directory = self._prefix / self._site_packages
        if distributions := self._find_pip_distributions():
            freeze_command = quote_shell_command(self._prefix / "bin/python", "-m", "pip", "freeze")
            raise InputError(
                f"the new Python would not import these packages that pip installed in "
                f"{directory}: {_format_names(distributions)}. Install into a new prefix. Or save "
                f"the output of `{freeze_command}`, remove them with pip, and reinstall them "
                "afterwards. Nothing was changed."
            )
        modules = [
            entry.name
            for entry in sorted(directory.glob("*"))
            if entry.name not in self._owned_site_entries
            and (entry.suffix in (".py", ".pth", ".so") or (entry / "__init__.py").exists())
        ]
        if not modules:
            return []
        module_list = format_truncated_list(modules)
        return [f"the new Python does not import {module_list}, which stay in {directory}."]

    def reject_pip_conflicts(self, outgoing: Collection[str], new_directory: Path) -> None:
        """Reject a transaction that deletes a file of a pip package, or changes its content."""
        outgoing_paths = set(outgoing)
        conflicts = {}
        for distribution in self._find_pip_distributions() if outgoing_paths else ():
            shared_paths = sorted(outgoing_paths.intersection(self._read_pip_record(distribution)))
            for path in shared_paths:
                if self._is_content_lost(path, new_directory):
                    conflicts[distribution] = path
                    break
        if conflicts:
            raise InputError(
                f"the install would replace or delete {format_truncated_list(conflicts.values())}, "
                f"from these packages that pip installed: {_format_names(conflicts)}. Install into "
                "a new prefix, or remove them with pip first. Nothing was changed."
            )

    def stage_backups(self, replaced_paths: Iterable[str], new_directory: Path) -> list[str]:
        """Stage a copy of each unowned file in `replaced_paths`, and return a note on each."""
        paths = [
            path
            for path in sorted(replaced_paths)
            if not path.startswith(f"{METADATA_DIRECTORY}/")
            and is_file_or_symlink(self._prefix / path)
            and self._is_content_lost(path, new_directory)
            and path not in self._owned_paths
        ]
        if not paths:
            return []
        (new_directory / BACKUP_DIRECTORY).mkdir(exist_ok=True)
        timestamp = time.strftime("%Y%m%d-%H%M%S-")
        directory = Path(tempfile.mkdtemp(prefix=timestamp, dir=new_directory / BACKUP_DIRECTORY))
        for path in paths:
            (directory / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self._prefix / path, directory / path, follow_symlinks=False)
        final_directory = self._prefix / directory.relative_to(new_directory)
        path_list = format_truncated_list(paths, _MAX_LISTED_NAMES)
        return [f"replaced {path_list}, which no package owned. A copy is in {final_directory}."]

    def _is_content_lost(self, path: str, new_directory: Path) -> bool:
        """Return whether an outgoing file's content is lost. Cached bytecode is ignored."""
        old_file, new_file = self._prefix / path, new_directory / path
        if old_file.suffix == ".pyc" and old_file.parent.name == "__pycache__":
            return False
        if old_file.is_symlink() or new_file.is_symlink():
            are_symlinks = old_file.is_symlink() and new_file.is_symlink()
            return not (are_symlinks and old_file.readlink() == new_file.readlink())
        import filecmp

        return not (new_file.is_file() and filecmp.cmp(old_file, new_file, shallow=False))

    def _find_pip_distributions(self) -> list[Path]:
        """Return the metadata path of each Python distribution that conda did not install."""
        if not self._site_packages:
            return []
        return [
            entry
            for entry in sorted((self._prefix / self._site_packages).glob("*"))
            if _is_distribution(entry)
            and not _has_conda_installer(entry)
            and entry.name not in self._owned_site_entries
        ]

    def _read_pip_record(self, distribution: Path) -> list[str]:
        import csv

        if not (distribution / "RECORD").is_file():
            return []
        text = (distribution / "RECORD").read_text(encoding="utf-8", errors="surrogateescape")
        try:
            rows = list(filter(None, csv.reader(text.splitlines())))
        except csv.Error as error:
            raise InputError(f"{distribution / 'RECORD'} is not valid CSV: {error}.") from None
        return [posixpath.normpath(f"{self._site_packages}/{row[0]}") for row in rows]

    @cached_property
    def _owned_paths(self) -> set[str]:
        return {
            path
            for name in self._environment.records
            for path in self._environment.list_files(name)
        }

    @cached_property
    def _owned_site_entries(self) -> set[str]:
        root = f"{self._site_packages}/"
        paths = (path for path in self._owned_paths if path.startswith(root))
        return {path.removeprefix(root).partition("/")[0] for path in paths}


def _is_distribution(entry: Path) -> bool:
    if entry.suffix in (".dist-info", ".egg-info") and entry.is_dir():
        return any((entry / name).exists() for name in ("METADATA", "PKG-INFO", "RECORD"))
    return entry.suffix in (".egg-info", ".egg-link", ".egg")


def _has_conda_installer(distribution: Path) -> bool:
    """Read the INSTALLER file, which is faster than reading every package record."""
    file = distribution / "INSTALLER"
    return file.is_file() and file.read_bytes().strip() == b"conda"


def _format_names(distributions: Iterable[Path]) -> str:
    return format_truncated_list((entry.stem for entry in distributions), _MAX_LISTED_NAMES)
