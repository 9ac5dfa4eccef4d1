"""The steps of a publish, and the interface of a target that plans and executes them."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from toolkit.channel.index.repodata import RepodataCache, split_extension
from toolkit.channel.local_files import LocalFile, PackageFile


class PublishAction(enum.StrEnum):
    UPLOAD = "upload"
    INDEX = "index"  # the file is stored but not indexed, as after an interrupted publish
    REPAIR = "repair"  # the index has the file's hash, and the file is missing or corrupt
    UNCHANGED = "unchanged"
    YANKED = "withdrawn"  # the target has yanked or removed the build, and it stays so
    KEPT = "kept"  # the target has this dependency package or signature with different content

    @property
    def is_write(self) -> bool:
        return self in (PublishAction.UPLOAD, PublishAction.INDEX, PublishAction.REPAIR)

    @property
    def adds_entry(self) -> bool:
        return self in (PublishAction.UPLOAD, PublishAction.INDEX)

    @property
    def writes_file(self) -> bool:
        return self in (PublishAction.UPLOAD, PublishAction.REPAIR)


@dataclass(frozen=True)
class SignatureStep:
    key: str
    path: Path
    sha256: str
    action: PublishAction


@dataclass(frozen=True)
class PublishStep:
    file: LocalFile
    action: PublishAction
    signatures: Sequence[SignatureStep] = ()


class Target(Protocol):
    url: str
    repodata_cache: RepodataCache

    def plan_steps(self, files: Sequence[LocalFile]) -> list[PublishStep]:
        """Return a step for each file, and write nothing. Raises `FileConflictError`."""

    def get_public_reason(self) -> str | None:
        """Return why anyone could download from the target, or None if nothing indicates that."""

    def prepare_to_publish(self) -> None:
        """Called before `execute_steps`. It may write, but no package and no index."""

    def execute_steps(self, steps: Sequence[PublishStep]) -> None: ...


def create_plan(target: Target, files: Sequence[LocalFile]) -> list[PublishStep]:
    """Like `target.plan_steps`, but a repacked dependency package is no conflict."""
    repacked_keys = {file.key for file in files if _is_repacked(file, target.repodata_cache)}
    steps = iter(target.plan_steps([file for file in files if file.key not in repacked_keys]))
    return [
        PublishStep(file, PublishAction.KEPT) if file.key in repacked_keys else next(steps)
        for file in files
    ]


def _is_repacked(file: LocalFile, repodata_cache: RepodataCache) -> bool:
    """Return whether `file` is a dependency package that the target has with another hash.

    Each build host repacks such a package's pinned inputs into a different archive.
    """
    if not (isinstance(file, PackageFile) and file.is_dependency_package):
        return False
    stem, entries = split_extension(file.path.name)[0], repodata_cache.get_entries(file.subdir)
    file_names = entries.keys() & {f"{stem}.conda", f"{stem}.tar.bz2"}
    hashes = [entries[name].get("sha256") for name in file_names]
    return bool(hashes) and file.sha256 not in hashes
