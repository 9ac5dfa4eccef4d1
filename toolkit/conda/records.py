"""py-rattler's value types, and constructors for them that raise `InvalidMetadataError`.

Call a type directly only with a value that is known to be valid: py-rattler's own exceptions
share no base class but `Exception`.
"""

import json
from pathlib import Path
from typing import Any

import rattler
from rattler import MatchSpec, PackageRecord, PrefixRecord, RepoDataRecord, Version

from toolkit.conda.coroutines import run_coroutine
from toolkit.conda.errors import InvalidMetadataError, translate_metadata_errors

__all__ = [
    "InvalidMetadataError",
    "MatchSpec",
    "PackageRecord",
    "PrefixRecord",
    "RepoDataRecord",
    "Version",
    "create_package_record",
    "parse_conda_version",
    "parse_dependency",
    "read_archive_record",
    "read_prefix_record",
    "to_repodata_entry",
    "write_empty_prefix_record",
]


def parse_conda_version(version: str) -> Version:
    with translate_metadata_errors:
        return Version(version)


def parse_dependency(dependency: str) -> MatchSpec:
    """Parse an entry of `depends` or `constrains`. For a user's spec, see `match_spec.py`."""
    with translate_metadata_errors:
        return MatchSpec(dependency)


def create_package_record(
    name: str, version: str, build: str, build_number: int = 0, subdir: str = ""
) -> PackageRecord:
    """Return a record with only the fields that a match spec usually tests."""
    with translate_metadata_errors:
        return PackageRecord(name, version, rattler.BuildString(build), build_number, subdir)


def read_archive_record(archive_path: Path) -> RepoDataRecord:
    """Return the repodata record of a `.conda` or `.tar.bz2` file, with its sha256 and size."""
    with translate_metadata_errors:
        return run_coroutine(RepoDataRecord.from_package_archive(archive_path.absolute()))


def to_repodata_entry(record: RepoDataRecord) -> dict[str, Any]:
    """Return the record's entry in `repodata.json`, with sorted keys and without its location."""
    fields = json.loads(record.to_json())
    return {key: fields[key] for key in sorted(fields.keys() - {"fn", "url", "channel"})}


def read_prefix_record(record_path: Path) -> PrefixRecord:
    """Read an installed package's file in `conda-meta`."""
    with translate_metadata_errors:
        return PrefixRecord.from_path(record_path)


def write_empty_prefix_record(record: RepoDataRecord, record_path: Path) -> None:
    """Write a `conda-meta` file that lists `record` as installed, with no files."""
    PrefixRecord(record, rattler.PrefixPaths()).write_to_path(record_path, pretty=False)
