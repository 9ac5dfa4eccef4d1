"""Detect deleted or modified files in a directory without reading every file each time.

A manifest stores each file's mode, size, mtime and hash. A file is read only if its mtime has
changed. The ctime cannot be used, because every new hard link changes it.
"""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from toolkit.core.filesystem import compute_sha256, write_with_lock

PathPredicate = Callable[[str], bool]  # receives a path relative to the directory


class ManifestEntry(NamedTuple):
    mode: int
    size: int
    mtime_ns: int
    content: str  # a file's SHA-256, or a symlink's target


def create_manifest(
    directory: Path, is_excluded: PathPredicate, known_hashes: Mapping[str, str] = {}
) -> dict[str, ManifestEntry]:
    """Return the entries by relative path. A file in `known_hashes` is not read."""
    files = _iter_files(os.fspath(directory), "", is_excluded)
    return {name: _create_entry(file, known_hashes.get(name)) for name, file in files}


def save_manifest(entries: dict[str, ManifestEntry], manifest_path: Path) -> None:
    write_with_lock(manifest_path, json.dumps(entries).encode())


def is_intact(
    directory: Path, manifest_path: Path, is_excluded: PathPredicate, *, allow_new_files: bool
) -> bool:
    """Return whether `directory` matches its manifest. Changed mtimes are saved to the manifest."""
    try:
        entries = json.loads(manifest_path.read_bytes())
        files = dict(_iter_files(os.fspath(directory), "", is_excluded))
        if entries.keys() - files.keys() or (len(files) > len(entries) and not allow_new_files):
            return False
        updated_entries = {}
        for name, (mode, size, mtime_ns, content) in entries.items():
            file_stat = files[name].stat(follow_symlinks=False)
            if (file_stat.st_mode, file_stat.st_size) != (mode, size):
                return False
            if file_stat.st_mtime_ns != mtime_ns:
                updated_entries[name] = _create_entry(files[name])
                if updated_entries[name].content != content:
                    return False
    except (OSError, ValueError, TypeError, AttributeError):  # the manifest may be corrupt too
        return False
    if updated_entries and os.access(manifest_path.parent, os.W_OK):
        save_manifest(entries | updated_entries, manifest_path)
    return True


def _create_entry(file: os.DirEntry[str], sha256: str | None = None) -> ManifestEntry:
    file_stat, path = file.stat(follow_symlinks=False), Path(file)
    content = str(path.readlink()) if file.is_symlink() else sha256 or compute_sha256(path)
    return ManifestEntry(file_stat.st_mode, file_stat.st_size, file_stat.st_mtime_ns, content)


def _iter_files(
    directory: str, name_prefix: str, is_excluded: PathPredicate
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    with os.scandir(directory) as entries:
        for entry in entries:
            name = name_prefix + entry.name
            if is_excluded(name):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _iter_files(entry.path, f"{name}/", is_excluded)
            else:
                yield name, entry
