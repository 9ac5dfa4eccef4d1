"""The caches of extracted conda packages: py-rattler's, which rattler-build shares, and conda's.

An environment's files are hard links to the cache, so editing one also edits the cache. No
installer detects that, or a deleted file. So each entry is validated against a manifest before use.
"""

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from rattler import RepoDataRecord

from toolkit.core.cache import get_cache_directory
from toolkit.core.locking import acquire_lock
from toolkit.core.manifest import ManifestEntry, create_manifest, is_intact, save_manifest

# The manifest is inside the entry, so an installer that replaces the entry also deletes it.
_MANIFEST_PATH = "info/toolkit-manifest"
_CONDA_RECORD_PATH = "info/repodata_record.json"  # conda writes it last, and may rewrite it
# py-rattler's ENTRY.lock contains a big-endian revision counter, and then the archive's sha256.
_REVISION_SIZE = 8
_MAX_TEMP_DIRECTORY_AGE_SECONDS = 86_400
_MAX_EXTRACTION_SECONDS = 600
_READ_ERRORS = (OSError, ValueError, KeyError, TypeError)


def get_package_cache_directory() -> Path:
    return get_cache_directory("rattler", "pkgs")


def is_cached(record: RepoDataRecord) -> bool:
    """Return whether the archive with the record's sha256 is in the cache, and unmodified."""
    entry = _get_entry_path(record)
    return _read_lock_file(entry)[_REVISION_SIZE:] == record.sha256 and _is_valid_entry(entry)


def add_package(record: RepoDataRecord, extracted_directory: Path, sha256: str) -> None:
    """Move `extracted_directory`, which is under `create_temp_directory()`, into the cache."""
    file_hashes = {}
    with contextlib.suppress(*_READ_ERRORS):  # The archive is verified, so its hashes are trusted.
        file_hashes = {
            path_entry["_path"]: path_entry.get("sha256", "")
            for path_entry in _read_paths_json(extracted_directory)
        }
    manifest = create_manifest(extracted_directory, _is_installer_metadata, file_hashes)
    save_manifest(manifest, extracted_directory / _MANIFEST_PATH)
    entry = _get_entry_path(record)
    with _lock_cache():
        if is_cached(record):  # another process added it first, and may be about to link it
            return
        revision = int.from_bytes(_read_lock_file(entry)[:_REVISION_SIZE]) + 1
        _remove_entry(entry)
        revision_bytes = (revision % 256**_REVISION_SIZE).to_bytes(_REVISION_SIZE)
        Path(f"{entry}.lock").write_bytes(revision_bytes + bytes.fromhex(sha256))
        extracted_directory.rename(entry)


def remove_corrupt_packages() -> None:
    """Validate both caches before rattler-build or conda-build runs, so that it refetches."""
    for entry in _list_entries(get_package_cache_directory()):
        if not _is_valid_entry(entry):
            with _lock_cache():  # waits for an extraction that is in progress
                if not _is_valid_entry(entry):
                    _remove_entry(entry)
    for entry in _list_entries(get_cache_directory("conda-pkgs")):
        is_extracting = (
            not (entry / _CONDA_RECORD_PATH).exists()
            and _get_age_seconds(entry) < _MAX_EXTRACTION_SECONDS
        )
        if not is_extracting and not _is_valid_entry(entry):
            _remove_entry(entry)
            for suffix in ".conda", ".tar.bz2":
                Path(f"{entry}{suffix}").unlink(missing_ok=True)


@contextlib.contextmanager
def create_temp_directory() -> Iterator[Path]:
    """Yield a directory on the cache's file system, and delete those of killed processes."""
    parent = get_cache_directory("rattler", "unpacking")
    for path in parent.iterdir():
        if _get_age_seconds(path) > _MAX_TEMP_DIRECTORY_AGE_SECONDS:
            shutil.rmtree(path, ignore_errors=True)
    # After a failure, other threads may still be writing to the directory.
    with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as directory:
        yield Path(directory)


def _is_valid_entry(entry: Path) -> bool:
    """Validate `entry` against its manifest. One from another installer gets a manifest here."""
    manifest_path = entry / _MANIFEST_PATH
    if manifest_path.exists():
        return is_intact(entry, manifest_path, _is_installer_metadata, allow_new_files=True)
    try:
        manifest = create_manifest(entry, _is_installer_metadata)
        if not _matches_paths_json(entry, manifest):
            return False
    except _READ_ERRORS:
        return False
    save_manifest(manifest, manifest_path)
    return True


def _matches_paths_json(entry: Path, manifest: dict[str, ManifestEntry]) -> bool:
    """Return whether `manifest` has each file in the package's `paths.json`, with its hash."""
    if "info/index.json" not in manifest:
        return False
    for path_entry in _read_paths_json(entry):
        path, path_type = path_entry["_path"], path_entry["path_type"]
        if path_type != "directory" and path not in manifest:
            return False
        if path_type == "hardlink" and manifest[path].content != path_entry.get("sha256"):
            return False
    return True


def _read_paths_json(entry: Path) -> list[dict[str, str]]:
    return list(json.loads((entry / "info/paths.json").read_bytes())["paths"])


def _is_installer_metadata(path: str) -> bool:
    return path.startswith((_MANIFEST_PATH, _CONDA_RECORD_PATH, "info/.toolkit-manifest"))


def _get_entry_path(record: RepoDataRecord) -> Path:
    entry_name = f"{record.name.normalized}-{record.version}-{record.build}"
    return get_package_cache_directory() / entry_name.replace("/", "_")


def _list_entries(cache_directory: Path) -> list[Path]:
    return [path for path in cache_directory.glob("[!.]*-*-*") if path.is_dir()]


def _read_lock_file(entry: Path) -> bytes:
    try:
        return Path(f"{entry}.lock").read_bytes()
    except FileNotFoundError:
        return b""


def _remove_entry(entry: Path) -> None:
    """Rename `entry` before deleting it, so that no installer sees a partial entry."""
    with create_temp_directory() as temp_directory, contextlib.suppress(FileNotFoundError):
        shutil.move(entry, temp_directory)


def _get_age_seconds(path: Path) -> float:
    """Use the file system's clock, which on a network share can differ from the host's."""
    try:
        with tempfile.TemporaryFile(dir=get_cache_directory("rattler")) as new_file:
            return os.fstat(new_file.fileno()).st_ctime - path.stat().st_ctime
    except FileNotFoundError:
        return 0


@contextlib.contextmanager
def _lock_cache() -> Iterator[None]:
    """Acquire the lock that py-rattler acquires to extract and link packages."""
    with (get_package_cache_directory() / ".cache.lock").open("ab") as lock_file:
        acquire_lock(lock_file.fileno(), "the package cache")
        yield
