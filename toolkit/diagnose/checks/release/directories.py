"""Check a directory's channel indexes against its files, and report what the scan skipped."""

import functools
import hashlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from toolkit.artifacts import CorruptArtifactError
from toolkit.artifacts.channel_index import IndexEntry, is_index, read_index
from toolkit.artifacts.detection import is_archive_file
from toolkit.artifacts.discovery import DirectoryScan, scan_directory
from toolkit.core.formatting import format_truncated_list
from toolkit.core.location import strip_credentials
from toolkit.diagnose.checks.release.registries import DIRECTORY_CHECKS
from toolkit.findings import codes
from toolkit.findings.finding import ERROR, WARNING, Finding


@DIRECTORY_CHECKS.register
def check_indexes(scan: DirectoryScan) -> Iterator[Finding]:
    """Each file is hashed and reported once, even if several indexes list it."""
    compute_digest = functools.cache(_compute_digest)
    reported_paths: set[Path] = set()
    index_paths = filter(is_index, scan.other_files)
    for index_path in sorted(index_paths, key=lambda path: (len(path.name), path)):
        try:
            entries = read_index(index_path)
        except (CorruptArtifactError, OSError) as error:
            reason = error.reason if isinstance(error, CorruptArtifactError) else error.strerror
            message = f"{index_path} is unreadable: {reason}"
            fix = "restore it, or index the channel again"
            yield Finding(codes.UNREADABLE, ERROR, message, fix, str(index_path))
            continue
        for entry in entries:
            path = entry.location
            if not isinstance(path, Path) or path in reported_paths:
                continue
            if mismatch := _describe_mismatch(path, entry, compute_digest):
                reported_paths.add(path)
                message = f"{index_path} lists {path.name}, which {mismatch}"
                fix = "restore the file that was indexed, or index the channel again"
                yield Finding(codes.INDEX_MISMATCH, ERROR, message, fix, str(path))
        if urls := [entry.location for entry in entries if isinstance(entry.location, str)]:
            message = (
                f"{index_path} lists files outside the directory, which were not read:"
                f" {format_truncated_list(map(strip_credentials, urls), 2)}"
            )
            fix = "download them, and verify them as files"
            yield Finding(codes.NOT_READ, WARNING, message, fix, str(index_path))


@DIRECTORY_CHECKS.register
def check_skipped_paths(scan: DirectoryScan) -> Iterator[Finding]:
    for path, reason in scan.read_errors.items():
        fix = "make it readable, or pass its real path"
        yield Finding(codes.NOT_READ, ERROR, f"{path} was not read: {reason}", fix, str(path))
    for path in *scan.other_archives, *filter(_is_possible_archive, scan.other_files):
        message = f"{path} was not read: it is neither a conda package nor a wheel"
        fix = "pass it to toolkit doctor, which reads zip and tar archives"
        yield Finding(codes.NOT_READ, WARNING, message, fix, str(path))
    for directory in scan.builder_directories:
        if archive_paths := scan_directory(directory, recursive=True).archives:
            names = format_truncated_list(path.name for path in archive_paths)
            message = f"the builder's work directory {directory} was not read: it contains {names}"
            fix = "remove that directory, or pass it explicitly to verify it too"
            yield Finding(codes.NOT_READ, WARNING, message, fix, str(directory))


def _is_possible_archive(path: Path) -> bool:
    try:
        return not is_index(path) and is_archive_file(path)
    except OSError:
        return True


def _describe_mismatch(
    path: Path, entry: IndexEntry, compute_digest: Callable[[Path, str], str]
) -> str | None:
    """Return how the file `path` differs from `entry`, or None if it matches."""
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for an invalid name)
        return "is missing"
    try:
        if entry.algorithm and compute_digest(path, entry.algorithm) != entry.digest:
            return f"does not have the {entry.algorithm} {entry.digest}"
        size = path.stat().st_size
    except OSError as error:
        return f"cannot be read: {error.strerror}"
    return None if entry.size in (None, size) else f"has {size} bytes, expected {entry.size}"


def _compute_digest(path: Path, algorithm: str) -> str:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False))
    return digest.hexdigest()
