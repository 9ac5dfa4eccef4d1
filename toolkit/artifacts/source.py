"""oneDNN's source code: identify the release in an archive, directory or URL, and extract it."""

import hashlib
import lzma
import os
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from toolkit.core.cache import ensure_cache_entry
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.core.filesystem import compute_sha256
from toolkit.core.location import Location
from toolkit.model.command_settings import SourceSettings
from toolkit.model.release import Release, parse_sha256, parse_version
from toolkit.network.download import download_file

MAX_UNPACKED_BYTES = 2 * 2**30  # a release unpacks to about 0.1 GiB
MAX_ENTRIES = 100_000  # a release has about 4,000
_MAX_CMAKE_BYTES = 2**20
_CMAKE_FILE = "CMakeLists.txt"


def read_release(context: Context, settings: SourceSettings) -> Release:
    """Return the release that `settings.source` contains, with the version in its CMakeLists.txt.

    Raise `InputError` if that release contradicts `settings.onednn` or `settings.sha256`.
    """
    assert settings.source
    location = Location(settings.source)
    expected_sha256 = parse_sha256(settings.sha256) if settings.sha256 else None
    if location.is_http:
        path = download_file(context, location, expected_sha256)
    elif location.is_local:
        path = location.to_path(strict=False)
    else:
        raise InputError(
            f"--source must be a path or an http, https or file URL, got a {location.scheme} URL."
        )
    if not path.exists():
        # A mistyped URL may contain credentials, which `str(location)` omits.
        raise InputError(f"--source {location if location.resembles_url else path} does not exist.")
    version = _read_version(path)
    if settings.onednn and parse_version(settings.onednn) != version:
        raise InputError(f"{path} contains oneDNN {version}, but --onednn is {settings.onednn}.")
    sha256 = _compute_directory_sha256(path) if path.is_dir() else compute_sha256(path)
    if expected_sha256 not in (None, sha256):
        raise InputError(f"{path} has the sha256 {sha256}, expected {expected_sha256}.")
    if path.is_dir():
        return Release(version, sha256, directory=path)
    if location.is_http:
        return Release(version, sha256, url=str(location), public_url=str(location))
    return Release(version, sha256, url=path.as_uri())


def get_source_directory(context: Context, release: Release) -> Path:
    """Return a local directory with the source of `release`. Callers must not modify it."""
    if release.directory:
        return release.directory

    def populate_cache_entry(output_directory: Path) -> None:
        location = Location(release.archive_url)
        if location.is_local:
            archive_path = location.to_path(strict=False)
        else:
            archive_path = download_file(context, location, release.sha256)
        _extract_archive(archive_path, output_directory)

    cache_entry = ensure_cache_entry(context, "sources", release.sha256[:16], populate_cache_entry)
    return _find_source_root(cache_entry)


def _extract_archive(archive_path: Path, output_directory: Path) -> None:
    with _translate_archive_errors(archive_path):
        if zipfile.is_zipfile(archive_path):
            with zipfile.ZipFile(archive_path) as zip_file:
                sizes = [info.file_size for info in zip_file.infolist()]
            _validate_size(archive_path, len(sizes), sum(sizes))
            shutil.unpack_archive(archive_path, output_directory, "zip")
        else:
            with tarfile.open(archive_path) as tar_file:
                members = _iter_tar_members(archive_path, tar_file)
                tar_file.extractall(output_directory, members, filter="data")


def _compute_directory_sha256(root: Path) -> str:
    """Hash the names and contents of the files that a build receives, which exclude `.git`."""
    paths = []
    for parent, directory_names, file_names in os.walk(root, followlinks=True):
        directory_names[:] = [name for name in directory_names if name != ".git"]
        paths += [Path(parent, name).relative_to(root) for name in file_names if name != ".git"]
        _validate_size(root, len(paths), 0)
    paths = [path for path in sorted(paths) if (root / path).is_file()]
    _validate_size(root, len(paths), sum((root / path).stat().st_size for path in paths))
    lines = (f"{compute_sha256(root / path)}  {path.as_posix()}\n" for path in paths)
    return hashlib.sha256(os.fsencode("".join(lines))).hexdigest()


def _find_source_root(directory: Path) -> Path:
    """Return `directory` or its subdirectory, whichever contains the root CMakeLists.txt."""
    if (directory / _CMAKE_FILE).exists():
        return directory
    for cmake_path in directory.glob(f"*/{_CMAKE_FILE}"):
        return cmake_path.parent
    raise _create_invalid_source_error(directory)


def _read_version(source_path: Path) -> str:
    text = _read_root_cmake_file(source_path).decode(errors="replace")
    version_match = re.search(r'set\(PROJECT_VERSION "([\d.]+)"\)', text)
    if not version_match or not re.search(r'set\(PROJECT_NAME "[^"]*(DNN|DNNL)"\)', text):
        raise _create_invalid_source_error(source_path)
    return parse_version(version_match[1])


def _read_root_cmake_file(source_path: Path) -> bytes:
    """Return the root CMakeLists.txt of a directory or archive; empty if it is missing."""
    if source_path.is_dir():
        cmake_path = source_path / _CMAKE_FILE
        return cmake_path.read_bytes() if cmake_path.is_file() else b""
    with _translate_archive_errors(source_path):
        if zipfile.is_zipfile(source_path):
            with zipfile.ZipFile(source_path) as zip_file:
                for name in filter(_is_root_cmake_file, zip_file.namelist()):
                    return zip_file.open(name).read(_MAX_CMAKE_BYTES)
        else:
            with tarfile.open(source_path) as tar_file:
                for member in _iter_tar_members(source_path, tar_file):
                    if member.isfile() and _is_root_cmake_file(member.name):
                        stream = tar_file.extractfile(member)
                        return stream.read(_MAX_CMAKE_BYTES) if stream else b""
    return b""


def _is_root_cmake_file(member_name: str) -> bool:
    *directory_names, file_name = PurePosixPath(member_name).parts or ("",)
    return file_name == _CMAKE_FILE and len(directory_names) <= 1


def _iter_tar_members(archive_path: Path, tar_file: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    total_bytes = 0
    for entry_count, member in enumerate(tar_file, 1):
        total_bytes += member.size
        _validate_size(archive_path, entry_count, total_bytes)
        yield member


def _validate_size(source_path: Path, entry_count: int, total_bytes: int) -> None:
    if entry_count > MAX_ENTRIES or total_bytes > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{source_path} is too large for oneDNN's source: the limits are {MAX_ENTRIES:,} "
            f"entries and {MAX_UNPACKED_BYTES // 2**30} GiB unpacked."
        )


@contextmanager
def _translate_archive_errors(archive_path: Path) -> Iterator[None]:
    try:
        yield
    except (tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError) as error:
        reason = str(error).splitlines()[0].rstrip(":")
        raise InputError(f"{archive_path} is not a valid tar or zip archive: {reason}.") from error


def _create_invalid_source_error(source_path: Path) -> InputError:
    return InputError(
        f"{source_path} is not oneDNN's source: expected a root CMakeLists.txt that sets oneDNN's "
        "PROJECT_NAME and PROJECT_VERSION."
    )
