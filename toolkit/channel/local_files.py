"""Local conda packages and wheels to publish, with the metadata that their index entries need."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.metadata import parse_email
from packaging.requirements import Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from toolkit.artifacts import Archive, CondaPackage, CorruptArtifactError
from toolkit.channel.storage.base import SUBDIR_PATTERN
from toolkit.conda.records import InvalidMetadataError, read_archive_record, to_repodata_entry
from toolkit.core.errors import InputError
from toolkit.core.filesystem import compute_md5, compute_sha256
from toolkit.model.packages import is_dependency_package
from toolkit.model.runtimes import MUTEX_PACKAGE

SIMPLE_DIRECTORY = "simple"
SAFE_NAME_PATTERN = re.compile(r"\w[\w.+!-]*", re.ASCII)


@dataclass(frozen=True)
class PackageFile:
    path: Path
    sha256: str
    name: str
    subdir: str
    entry: dict[str, Any]  # its unpatched entry in `repodata.json`; must not be modified
    is_quick: bool
    # The fields that the source channel's index has patched. None deletes a field.
    patch: Mapping[str, object] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return f"{self.subdir}/{self.path.name}"

    @property
    def is_dependency_package(self) -> bool:
        """This includes the copies of conda-forge's mutex builds."""
        return self.name == MUTEX_PACKAGE or is_dependency_package(self.name)


@dataclass(frozen=True)
class WheelFile:
    path: Path
    sha256: str
    name: str  # the normalized project name
    metadata: bytes  # the content of METADATA
    is_quick: bool

    @property
    def key(self) -> str:
        return f"{SIMPLE_DIRECTORY}/{self.name}/{self.path.name}"


LocalFile = PackageFile | WheelFile


def is_safe_key(key: str) -> bool:
    """Return whether `key`, which may come from an untrusted index, is a normal relative path."""
    return all(map(SAFE_NAME_PATTERN.fullmatch, key.split("/")))


def read_local_file(archive: Archive) -> LocalFile:
    if isinstance(archive, CondaPackage):
        return read_package_file(archive)
    return _read_wheel_file(archive)


def read_package_file(archive: CondaPackage) -> PackageFile:
    path, package = archive.path, archive.package
    stem = f"{package.name}-{package.version}-{package.build}"
    expected_names = f"{stem}.conda", f"{stem}.tar.bz2"
    if path.name not in expected_names or not SAFE_NAME_PATTERN.fullmatch(stem):
        raise _create_file_name_error(path, stem)
    if not SUBDIR_PATTERN.fullmatch(subdir := package.platforms[0]):
        raise InputError(
            f"{path} has the subdir {subdir!r}, expected a conda platform such as linux-64."
        )
    try:
        record = read_archive_record(path)
    except InvalidMetadataError as error:
        raise CorruptArtifactError(path, error) from None
    record.md5 = bytes.fromhex(compute_md5(path))
    entry = to_repodata_entry(record)
    return PackageFile(
        path, entry["sha256"], record.name.normalized, str(record.subdir), entry, archive.is_quick
    )


def read_wheel_metadata(archive: Archive) -> bytes:
    """Return the content of the wheel's METADATA file."""
    contents = [
        member.read()
        for member in archive.iter_metadata_members()
        if member.path.partition("/")[2] == "METADATA"
    ]
    if len(contents) != 1:
        reason = f"it has {len(contents)} METADATA files, expected 1"
        raise CorruptArtifactError(archive.path, reason)
    return contents[0]


def parse_requirements(metadata: bytes) -> list[Requirement]:
    """Return the `Requires-Dist` entries of a wheel's METADATA."""
    try:
        return [Requirement(line) for line in parse_email(metadata)[0].get("requires_dist", [])]
    except ValueError as error:
        raise InputError(f"a wheel's Requires-Dist is not valid: {error}") from None


def _read_wheel_file(archive: Archive) -> WheelFile:
    path = archive.path
    metadata = read_wheel_metadata(archive)
    project = canonicalize_name(parse_email(metadata)[0].get("name", ""))
    try:
        is_valid_name = parse_wheel_filename(path.name)[0] == project
    except InvalidWheelFilename:
        is_valid_name = False
    if not (is_valid_name and SAFE_NAME_PATTERN.fullmatch(path.name)):
        raise _create_file_name_error(path, project)
    return WheelFile(path, compute_sha256(path), project, metadata, archive.is_quick)


def _create_file_name_error(path: Path, name_in_metadata: str) -> InputError:
    return InputError(
        f"the name of {path} is invalid or does not match its metadata ({name_in_metadata!r}). "
        "Restore the file name that it was built with."
    )
