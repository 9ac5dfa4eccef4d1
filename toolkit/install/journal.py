"""Apply a transaction atomically, recover it after a crash, and preserve concurrent changes."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from os.path import lexists
from pathlib import Path

from toolkit.conda.prefix_layout import JOURNAL_PATH, PINNED_PATH
from toolkit.core import progress
from toolkit.core.errors import InputError, ToolError
from toolkit.core.formatting import format_truncated_list, quote_shell_command
from toolkit.core.signals import block_signals
from toolkit.install.environment import read_record
from toolkit.install.filesystem import copy_owner, is_file_or_symlink, sync_paths, walk_tree
from toolkit.install.link_scripts import ScriptRunner
from toolkit.install.metadata import reject_concurrent_change
from toolkit.install.staging import StagingArea
from toolkit.install.transaction_plan import TransactionPlan, TransactionProgress


class TransactionJournal:
    """`commit_plan` and `recover_transaction` require the lock of `lock_metadata`."""

    def __init__(self, prefix: Path, script_runner: ScriptRunner) -> None:
        self.prefix = prefix
        self.script_runner = script_runner
        self.staging = StagingArea(prefix)
        self._path = prefix / JOURNAL_PATH

    @property
    def is_pending(self) -> bool:
        return self._path.exists()

    @contextlib.contextmanager
    def open_staging_area(self) -> Iterator[StagingArea]:
        try:
            self.staging.create_directories()
            yield self.staging
        finally:
            self._clean_up()

    def commit_plan(self, plan: TransactionPlan, after_unlink: Callable[[], None]) -> None:
        """Apply `plan` or roll it back. `after_unlink` runs between the moves out and in."""
        try:
            self._write_journal(plan)
            self._reject_metadata_change(plan)
            self._move_out(plan)
            after_unlink()
            if plan.has_pre_link_scripts:
                self._reject_metadata_change(plan)
            self._move_in(plan)
            if plan.edits:
                self._reject_metadata_change(plan)
            for edit in plan.edits:
                edit.apply_edit(self.prefix)
            self._run_post_link_scripts(plan, set())
            self._finalize(plan)
        except BaseException:
            with block_signals():
                if self.is_pending:
                    state = self._get_progress(plan)
                    # Link scripts modify files too, so only changed metadata shows an installer.
                    if changed_paths := state.find_changed_metadata() - {PINNED_PATH}:
                        self._reject_conflicts(plan, state.find_rollback_conflicts(changed_paths))
                    self._roll_back(plan)
            raise

    def recover_transaction(self) -> None:
        """Finish the transaction of a killed command, or roll it back if it is stale."""
        if not self.staging.work_directory.exists():
            return
        try:
            if self.is_pending:
                self._recover_plan(self._read_journal())
        finally:
            self._clean_up()

    def _recover_plan(self, plan: TransactionPlan) -> None:
        state = self._get_progress(plan)
        changed_paths = state.find_changed_metadata()
        if not state.are_moves_complete and (
            changed_paths or plan.has_pre_link_scripts or state.has_replay_conflict()
        ):
            self._reject_conflicts(plan, state.find_rollback_conflicts(changed_paths))
            with block_signals():
                self._roll_back(plan)
            progress.log_notice(f"rolled back the interrupted install in {self.prefix}.")
            return
        progress.log_info(f"finish the interrupted install in {self.prefix}")
        try:
            if not state.has_moved_in:
                self._move_out(plan)
            self._move_in(plan)
        except OSError:
            with block_signals():
                state = self._get_progress(plan)
                if not state.find_rollback_conflicts(changed_paths):
                    self._roll_back(plan)
            raise
        for edit in plan.edits:
            if edit.path not in changed_paths:
                edit.apply_edit(self.prefix)
        try:
            self._run_post_link_scripts(plan, changed_paths)
        except ToolError:  # the packages may have been in use since, so they stay installed
            self._finalize(plan)
            raise
        self._finalize(plan)

    def _get_progress(self, plan: TransactionPlan) -> TransactionProgress:
        return TransactionProgress(self.prefix, plan, self._path)

    def _reject_metadata_change(self, plan: TransactionPlan) -> None:
        reject_concurrent_change(self.prefix, self._get_progress(plan).find_changed_metadata())

    def _write_journal(self, plan: TransactionPlan) -> None:
        """Staged files reach the disk before the journal, and the journal before any rename."""
        staging = self.staging
        if plan.old_metadata:  # a new environment has no data to protect
            staged_roots = [self.prefix / staged_path for _, staged_path in plan.incoming]
            entries = [entry for root in staged_roots for entry in walk_tree(root)]
            # A staged file that is lost with its parent directory would count as moved in.
            parents = {parent for root in staged_roots for parent in root.parents}
            auxiliary_directories = staging.list_auxiliary_directories()
            sync_paths(
                [
                    *entries,
                    *(parent for parent in parents if parent.is_relative_to(self.prefix)),
                    *auxiliary_directories,
                    *(directory.parent for directory in auxiliary_directories),
                ]
            )
        temp_file = self._path.with_suffix(".part")
        temp_file.write_bytes(plan.to_json())
        sync_paths([temp_file])
        temp_file.rename(self._path)
        sync_paths([staging.work_directory])

    def _read_journal(self) -> TransactionPlan:
        for directory in self.staging.list_auxiliary_directories():
            if not directory.is_dir():
                raise InputError(
                    f"the interrupted install in {self.prefix} requires {directory}, which is "
                    "missing. Mount its file system, or create the environment again."
                )
        try:
            return TransactionPlan.from_json(self._path.read_bytes())
        except (ValueError, TypeError, KeyError):
            raise InputError(
                f"{self._path} is corrupt, so the interrupted install cannot be recovered. Create "
                f"the environment again. The replaced files are in {self.staging.old_directory}."
            ) from None

    def _reject_conflicts(self, plan: TransactionPlan, conflicts: list[str]) -> None:
        if not conflicts:
            return
        names = sorted(plan.get_package_names())
        reinstall_command = quote_shell_command(
            "conda", "install", "--force-reinstall", "--prefix", self.prefix
        )
        raise InputError(
            f"an install in {self.prefix} did not finish, and another process has since changed "
            f"{format_truncated_list(conflicts)}. Finishing or reverting the install would destroy "
            f"that change. These packages may be incomplete: {' '.join(names) or 'all'}. Reinstall "
            f"those that you need with `{reinstall_command} NAME...`, move "
            f"{self.staging.work_directory} out of the environment, and run this command again."
        )

    def _move_out(self, plan: TransactionPlan) -> None:
        for path, backup_path in plan.outgoing:
            source, backup = self.prefix / path, self.prefix / backup_path
            if lexists(source) and not lexists(backup):
                if is_file_or_symlink(source):
                    source.rename(backup)
                else:  # an emptied directory; one in a container's image cannot be renamed
                    shutil.move(source, backup)
        self._sync_parents(path for move in plan.outgoing for path in move)

    def _move_in(self, plan: TransactionPlan) -> None:
        for path, staged_path in plan.directories:
            if not lexists(self.prefix / path):
                (self.prefix / path).mkdir()
                copy_owner((self.prefix / staged_path).stat(), self.prefix / path)
        for path, staged_path in plan.incoming:
            staged, target = self.prefix / staged_path, self.prefix / path
            if lexists(staged):
                if lexists(target):
                    reject_concurrent_change(self.prefix, {path})
                staged.rename(target)
        self._sync_parents(path for path, _ in (*plan.directories, *plan.incoming))

    def _run_post_link_scripts(self, plan: TransactionPlan, changed_metadata: set[str]) -> None:
        """A marker file records each script that has run, so that recovery does not repeat it."""
        for index, record_path in enumerate(plan.post_link_records):
            marker = self.staging.work_directory / f"post-link-{index}"
            if record_path not in changed_metadata and not marker.exists():
                self.script_runner.run_script("post-link", read_record(self.prefix / record_path))
                marker.touch()

    def _finalize(self, plan: TransactionPlan) -> None:
        with block_signals():
            for directory in {(self.prefix / path).parent for path, _ in plan.outgoing}:
                with contextlib.suppress(OSError):  # it stops at a nonempty directory
                    os.removedirs(directory)
            self._path.unlink()
            if plan.outgoing or plan.post_link_records:  # before the backups are deleted
                sync_paths([self.staging.work_directory])

    def _roll_back(self, plan: TransactionPlan) -> None:
        if self._get_progress(plan).are_moves_complete:
            for edit in plan.edits:
                edit.revert_edit(self.prefix)
        for marker in self.staging.work_directory.glob("post-link-*"):
            marker.unlink()
        for path, staged_path in reversed(plan.incoming):
            if lexists(self.prefix / path) and not lexists(self.prefix / staged_path):
                (self.prefix / path).rename(self.prefix / staged_path)
        for path, _ in reversed(plan.directories):
            with contextlib.suppress(OSError):  # it is missing, or a script has written to it
                (self.prefix / path).rmdir()
        for path, backup_path in reversed(plan.outgoing):
            if lexists(self.prefix / backup_path):
                (self.prefix / path).parent.mkdir(parents=True, exist_ok=True)
                (self.prefix / backup_path).rename(self.prefix / path)
        self._sync_parents(path for move in (*plan.incoming, *plan.outgoing) for path in move)
        self._path.unlink()
        sync_paths([self.staging.work_directory])

    def _sync_parents(self, paths: Iterable[str]) -> None:
        parents = {path.rpartition("/")[0] for path in paths}
        sync_paths((self.prefix / parent).resolve() for parent in parents)

    def _clean_up(self) -> None:
        """While a journal remains, the next command needs the work directory."""
        with block_signals():
            if not self.is_pending:
                self.staging.remove_directories()
