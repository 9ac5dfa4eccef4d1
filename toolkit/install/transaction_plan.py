"""The steps of a transaction, as the journal stores them, and how far they have been applied.

Each step is a rename, so the location of each file shows which steps are complete.
"""

import json
from dataclasses import dataclass, field
from os.path import lexists
from pathlib import Path

from toolkit.conda.prefix_layout import (
    HISTORY_PATH,
    METADATA_DIRECTORY,
    PINNED_PATH,
    TRANSACTION_DIRECTORY,
)
from toolkit.install.file_edit import FileEdit
from toolkit.install.filesystem import walk_tree
from toolkit.install.metadata import (
    MetadataHashes,
    find_changed_paths,
    get_package_name,
    hash_metadata,
    is_record_path,
)
from toolkit.install.staging import Move


@dataclass
class TransactionPlan:
    """The field names are the journal's JSON keys, so renaming one changes the stored format."""

    outgoing: list[Move]
    incoming: list[Move]
    old_metadata: MetadataHashes | None  # None in a journal of the first format
    new_metadata: MetadataHashes = field(default_factory=dict)  # of the staged files
    directories: list[Move] = field(default_factory=list)  # to create for `incoming`
    edits: list[FileEdit] = field(default_factory=list)
    post_link_records: list[str] = field(default_factory=list)  # paths, in the scripts' order
    has_pre_link_scripts: bool = False

    def to_json(self) -> bytes:
        return json.dumps(vars(self)).encode()

    @classmethod
    def from_json(cls, content: bytes) -> "TransactionPlan":
        data = json.loads(content)
        if isinstance(data, list):  # the first format: the outgoing and the incoming paths
            outgoing, incoming = data
            return cls(
                [
                    (path, f"{TRANSACTION_DIRECTORY}/old/{index}")
                    for index, path in enumerate(outgoing)
                ],
                [(path, f"{TRANSACTION_DIRECTORY}/new/{path}") for path in incoming],
                None,
            )
        return cls(**data | {"edits": [FileEdit(*edit) for edit in data["edits"]]})

    def get_package_names(self) -> set[str]:
        paths = [*self.new_metadata, *(path for path, _ in (*self.outgoing, *self.incoming))]
        return {get_package_name(path) for path in paths if is_record_path(path)}


class TransactionProgress:
    """Compares an environment with what the completed steps of `plan` should have left."""

    def __init__(self, prefix: Path, plan: TransactionPlan, journal_file: Path) -> None:
        self._prefix, self._plan = prefix, plan
        self._start_time_ns = journal_file.stat().st_mtime_ns
        self._moved_out = {path for path, backup in plan.outgoing if lexists(f"{prefix}/{backup}")}
        self._moved_in = {path for path, staged in plan.incoming if not lexists(prefix / staged)}

    @property
    def are_moves_complete(self) -> bool:
        if self._plan.incoming:
            return len(self._moved_in) == len(self._plan.incoming)
        return len(self._moved_out) == len(self._plan.outgoing)

    @property
    def has_moved_in(self) -> bool:
        """If any staged file is already moved in, every outgoing file has been moved out."""
        return bool(self._moved_in)

    def find_changed_metadata(self) -> set[str]:
        """Return the paths in `conda-meta` that another process has changed."""
        plan, actual_hashes = self._plan, hash_metadata(self._prefix)
        if plan.old_metadata is None:  # the first format has no hashes, so compare timestamps
            pending_out = {path for path, _ in plan.outgoing} - self._moved_out
            deleted_paths = {
                path
                for path in (self._moved_in | pending_out) - actual_hashes.keys()
                if path in (HISTORY_PATH, PINNED_PATH) or is_record_path(path)
            }
            return set(filter(self._is_modified, actual_hashes)) | deleted_paths
        expected_hashes = {
            path: sha256
            for path, sha256 in plan.old_metadata.items()
            if path not in self._moved_out
        }
        expected_hashes |= {
            path: sha256
            for path, sha256 in plan.new_metadata.items()
            if path in self._moved_in or METADATA_DIRECTORY in self._moved_in
        }
        return find_changed_paths(expected_hashes, actual_hashes) - {
            edit.path
            for edit in plan.edits
            if self.are_moves_complete
            and edit.is_only_change(self._prefix, plan.old_metadata.get(edit.path))
        }

    def has_replay_conflict(self) -> bool:
        """Return whether a remaining step would destroy a newer file, or pip has run since."""
        pending_out = {path for path, _ in self._plan.outgoing} - self._moved_out
        pending_in = {path for path, _ in self._plan.incoming} - self._moved_in
        pip_records = self._prefix.glob("lib/python*/site-packages/*.dist-info/RECORD")
        return (
            any(lexists(self._prefix / path) for path in pending_in - pending_out)
            or any(self._is_modified(path, files_only=True) for path in pending_out)
            or any(map(self._is_modified, pip_records))
        )

    def find_rollback_conflicts(self, changed_metadata: set[str]) -> list[str]:
        """Return the paths at which a rollback would undo another process's change."""
        if not (self._moved_in or self._moved_out):
            return []
        names = self._plan.get_package_names()
        record_paths = filter(is_record_path, changed_metadata)
        conflicts = {path for path in record_paths if get_package_name(path) in names}
        if self.are_moves_complete:
            conflicts |= changed_metadata & {HISTORY_PATH}
        conflicts |= set(filter(self._is_modified, self._moved_in))
        new_directories = {path for path, _ in self._plan.directories}
        vacant_paths = self._moved_out - self._moved_in - new_directories
        return sorted(conflicts | {path for path in vacant_paths if lexists(self._prefix / path)})

    def _is_modified(self, path: str | Path, *, files_only: bool = False) -> bool:
        """Return whether `path`, or an entry below it, is newer than the journal."""
        root = self._prefix / path
        return lexists(root) and any(
            entry.lstat().st_mtime_ns > self._start_time_ns
            for entry in walk_tree(root)
            if not (files_only and entry.is_dir())
        )
