"""Map each file of an environment to its package, from conda-meta and from RECORD files."""

import base64
import contextlib
import csv
import json
import posixpath
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from toolkit.artifacts.file_tree import MAX_MANIFEST_BYTES, CorruptArtifactError, Member
from toolkit.artifacts.package import Package
from toolkit.artifacts.wheel import parse_wheel_tags
from toolkit.conda.prefix_layout import CLOBBERS_DIRECTORY, METADATA_DIRECTORY

_RECORD_SUFFIX, _WHEEL_SUFFIX = ".dist-info/RECORD", ".dist-info/WHEEL"
_CONDA_METADATA_PREFIX, _CLOBBERS_PREFIX = f"{METADATA_DIRECTORY}/", f"{CLOBBERS_DIRECTORY}/"
_BUCKET_COUNT = 65_521
_MANIFEST_ERRORS = (
    CorruptArtifactError, ValueError, TypeError, KeyError, AttributeError, RecursionError,
    csv.Error,
)  # fmt: skip


class FileClaim(NamedTuple):
    """A manifest's entry for a file."""

    package: Package
    digest: str | None  # of the file as `package` shipped it, in the format of its manifest


class _OwnerTable:
    """Maps the hash of a path to a package index, in 16 bytes per file. A dict would use 200."""

    def __init__(self) -> None:
        # Each bucket alternates between hashes and package indexes.
        self._buckets: defaultdict[int, array[int]] = defaultdict(partial(array, "q"))

    def get(self, path: str) -> int | None:
        path_hash = hash(path)
        if not (bucket := self._buckets.get(path_hash % _BUCKET_COUNT)):
            return None
        hashes = bucket[::2]
        return bucket[2 * hashes.index(path_hash) + 1] if path_hash in hashes else None

    def add(self, path: str, package_index: int) -> None:
        self._buckets[hash(path) % _BUCKET_COUNT].extend((hash(path), package_index))


class InstalledPackages:
    """The packages that have a manifest among `members`.

    Invalid manifests are added to `read_errors`. `compute_sha256` hashes a member by its path.
    """

    def __init__(
        self,
        members: Iterable[Member],
        read_errors: dict[str, str],
        compute_sha256: Callable[[str], str],
    ) -> None:
        self.packages: list[Package] = []
        self.conflicts: dict[str, list[FileClaim]] = {}  # the files that have several owners
        self._compute_sha256 = compute_sha256
        self._first_owners = _OwnerTable()
        self._resolved_owners: dict[str, Package] = {}  # for paths in `conflicts`
        self._manifest_paths: dict[Package, str] = {}
        self._metadata = {member.path: member for member in members if _is_metadata(member.path)}
        for path in sorted(self._metadata, key=lambda path: not path.endswith(".json")):
            try:
                self._add_package(path)
            except _MANIFEST_ERRORS as error:
                read_errors[path] = f"it is not a valid package manifest ({error})"
        self._insert_first_claims()

    def get_owner(self, path: str) -> Package | None:
        """Return the package that lists `path`. In a conflict, prefer the one with its hash."""
        if path not in self.conflicts:
            return self._get_first_owner(path)
        if path not in self._resolved_owners:
            claims, digests = self.conflicts[path], self._compute_digests(path)
            matches = (claim for claim in claims if (claim.digest or "").rstrip("=") in digests)
            self._resolved_owners[path] = next(matches, claims[0]).package
        return self._resolved_owners[path]

    def _compute_digests(self, path: str) -> tuple[str, ...]:
        """Return the file's SHA-256 in conda's format and in the format of RECORD."""
        with contextlib.suppress(OSError):
            hex_digest = self._compute_sha256(path)
            base64_digest = base64.urlsafe_b64encode(bytes.fromhex(hex_digest)).decode().rstrip("=")
            return hex_digest, f"sha256={base64_digest}"
        return ()

    def _get_first_owner(self, path: str) -> Package | None:
        package_index = self._first_owners.get(path)
        return None if package_index is None else self.packages[package_index]

    def _add_package(self, manifest_path: str) -> None:
        if manifest_path.endswith(_WHEEL_SUFFIX) or self._is_installed_by_conda(manifest_path):
            return
        package, files = self._read_manifest(manifest_path)
        self.packages.append(package)
        self._manifest_paths[package] = manifest_path
        for path, digest in files:
            if path.endswith(".pyc"):
                continue
            if not (first_owner := self._get_first_owner(path)):
                self._first_owners.add(path, len(self.packages) - 1)
            elif first_owner is not package:
                self.conflicts.setdefault(path, []).append(FileClaim(package, digest))

    def _is_installed_by_conda(self, manifest_path: str) -> bool:
        """A Python package from conda has a RECORD too. conda's manifests are read first."""
        paths = manifest_path, f"{posixpath.dirname(manifest_path)}/METADATA"
        owners = filter(None, map(self._get_first_owner, paths))
        return any(owner.package_type == "conda" for owner in owners)

    def _insert_first_claims(self) -> None:
        """Reread the manifest of each conflict's first owner, whose digests were not stored."""
        for package in dict.fromkeys(filter(None, map(self._get_first_owner, self.conflicts))):
            _, files = self._read_manifest(self._manifest_paths[package])
            for path, digest in dict(files).items():
                if path in self.conflicts and self._get_first_owner(path) is package:
                    self.conflicts[path].insert(0, FileClaim(package, digest))

    def _read_manifest(self, manifest_path: str) -> tuple[Package, list[tuple[str, str | None]]]:
        """Return the package, and (path, digest) for each of its files."""
        manifest = self._metadata[manifest_path]
        if manifest_path.endswith(".json"):
            prefix_record = json.loads(manifest.read())
            return Package.from_conda(prefix_record), list(_iter_conda_files(prefix_record))
        dist_info_stem = manifest_path.removesuffix(_RECORD_SUFFIX)
        site_directory, name_and_version = posixpath.split(dist_info_stem)
        rows = filter(None, csv.reader(manifest.read_text(MAX_MANIFEST_BYTES).splitlines()))
        files = [
            (posixpath.normpath(posixpath.join(site_directory, row[0])), _get_row_digest(row))
            for row in rows
        ]
        wheel_file = self._metadata.get(dist_info_stem + _WHEEL_SUFFIX)
        tags = parse_wheel_tags(wheel_file.read_text()) if wheel_file else []
        return Package.from_wheel(name_and_version, tags), files


def _is_metadata(path: str) -> bool:
    if path.endswith((_RECORD_SUFFIX, _WHEEL_SUFFIX)):
        return "vendor/" not in path
    return path.startswith(_CONDA_METADATA_PREFIX) and path.endswith(".json")


def _get_row_digest(row: list[str]) -> str | None:
    return row[1] if len(row) > 1 and row[1] else None


def _iter_conda_files(prefix_record: dict[str, Any]) -> Iterator[tuple[str, str | None]]:
    """Yield (path, SHA-256). A file that rattler moved in a conflict has its original path."""
    entries = (prefix_record.get("paths_data") or {}).get("paths") or ()
    digests = {
        entry.get("original_path") or entry["_path"]: entry.get("sha256") for entry in entries
    }
    for raw_path in prefix_record.get("files") or digests:
        path = raw_path.replace("\\", "/")  # some installers write backslashes on Windows
        if path.startswith(_CLOBBERS_PREFIX):
            path = path.split("/", 2)[-1]
        yield path, digests.get(path)
