"""Change an environment to match a solution, atomically.

Packages are downloaded, verified and linked into a staging area, and then renamed into the prefix.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from toolkit.conda.environments import link_records
from toolkit.conda.package_download import fetch_packages
from toolkit.conda.prefix_layout import (
    HISTORY_PATH,
    METADATA_DIRECTORY,
    PINNED_PATH,
    TRANSACTION_CHANNEL_PATH,
)
from toolkit.conda.records import RepoDataRecord, write_empty_prefix_record
from toolkit.core.context import Context
from toolkit.install.environment import InstalledEnvironment, read_record
from toolkit.install.file_edit import FileEdit
from toolkit.install.journal import TransactionJournal
from toolkit.install.link_scripts import ScriptAction, find_packages_with_script
from toolkit.install.locking import lock_metadata
from toolkit.install.metadata import (
    find_changed_paths,
    hash_metadata,
    reject_active_conda_transaction,
    reject_concurrent_change,
)
from toolkit.install.package_changes import PackageChanges, find_packages_to_relink
from toolkit.install.solver import ChannelSolver, Solution
from toolkit.install.staging import StagingArea
from toolkit.install.transaction_plan import TransactionPlan
from toolkit.install.unowned_files import UnownedFiles

# Returns the new content of files in `conda-meta`, by path relative to the prefix.
MetadataRenderer = Callable[[], Mapping[str, bytes]]


class Transaction:
    def __init__(
        self,
        context: Context,
        journal: TransactionJournal,
        environment: InstalledEnvironment,
        solution: Solution,
        changes: PackageChanges,
    ) -> None:
        self._context, self._journal = context, journal
        self._environment, self._solution = environment, solution
        self._prefix, self._staging = journal.prefix, journal.staging
        self._unowned_files = UnownedFiles(self._prefix, environment)
        relinked_names = find_packages_to_relink(environment, solution, changes)
        added_names = [record.name.normalized for record in changes.added]
        removed_names = [record.name.normalized for record in changes.removed]
        self._linked_names = added_names + relinked_names
        self._unlinked_names = removed_names + relinked_names

    def check_python_change(self) -> list[str]:
        return self._unowned_files.check_python_change(self._solution.get("python"))

    def apply_changes(self, render_metadata: MetadataRenderer, solver: ChannelSolver) -> list[str]:
        """Commit the packages and the result of `render_metadata` atomically, and return notes."""
        prefix, environment = self._prefix, self._environment
        file_paths = [
            path for name in self._unlinked_names for path in environment.list_files(name)
        ]
        record_paths = [
            f"{METADATA_DIRECTORY}/{environment.record_paths[name].name}"
            for name in self._unlinked_names
        ]
        with self._journal.open_staging_area() as staging:
            # `doctor` puts the channel in the command that recovers an interrupted install.
            (prefix / TRANSACTION_CHANNEL_PATH).write_text(solver.private_channel.url, "utf-8")
            if records := [self._solution[name] for name in self._linked_names]:
                fetch_packages(self._context, records, solver.stream_package)
                _stage_packages(staging, records, self._solution.get("python"))
            with lock_metadata(prefix):
                reject_active_conda_transaction(prefix)
                reject_concurrent_change(
                    prefix, find_changed_paths(environment.metadata_hashes, hash_metadata(prefix))
                )
                bytecode_paths = _iter_bytecode_paths(prefix, file_paths)
                return self._commit([*file_paths, *bytecode_paths, *record_paths], render_metadata)

    def _commit(self, unlinked_paths: list[str], render_metadata: MetadataRenderer) -> list[str]:
        staging = self._staging
        outgoing, _ = staging.plan_paths(unlinked_paths)
        self._unowned_files.reject_pip_conflicts(outgoing, staging.new_directory)
        old_hashes = dict(self._environment.metadata_hashes)
        if self._run_unlink_scripts("pre-unlink"):  # a script may edit the pins
            old_hashes.pop(PINNED_PATH, None)
            if pinned_hash := hash_metadata(self._prefix).get(PINNED_PATH):
                old_hashes[PINNED_PATH] = pinned_hash
            outgoing, _ = staging.plan_paths(unlinked_paths)
        replaced_paths = set(outgoing) - set(unlinked_paths)
        notes = self._unowned_files.stage_backups(replaced_paths, staging.new_directory)
        edits = self._stage_metadata(render_metadata())
        outgoing, incoming = staging.plan_paths(unlinked_paths)
        if not (outgoing or incoming or edits):
            return notes
        pre_link_directories = {
            name: Path(str(read_record(staging.new_directory / path).extracted_package_dir))
            for name, path in self._find_staged_scripts("pre-link").items()
        }
        # Read the staged files first: `assign_staged_paths` can move them to another mount.
        post_link_records = list(self._find_staged_scripts("post-link").values())
        new_hashes = hash_metadata(staging.new_directory)
        plan = TransactionPlan(
            outgoing=staging.assign_backup_paths(outgoing),
            incoming=staging.assign_staged_paths(incoming),
            old_metadata=old_hashes,
            new_metadata=new_hashes,
            edits=edits,
            post_link_records=post_link_records,
            has_pre_link_scripts=bool(pre_link_directories),
        )
        if pre_link_directories:  # a script may create a directory that is staged as one rename
            plan.directories, plan.incoming = staging.expand_directories(plan.incoming)

        def run_intermediate_scripts() -> None:
            # As in conda, a post-unlink script runs only if it was not unlinked with its package.
            self._run_unlink_scripts("post-unlink")
            for name, directory in pre_link_directories.items():
                self._journal.script_runner.run_script("pre-link", self._solution[name], directory)

        self._journal.commit_plan(plan, run_intermediate_scripts)
        return notes

    def _run_unlink_scripts(self, action: ScriptAction) -> bool:
        """Run the `action` script of each unlinked package, and return whether there was one."""
        records = self._environment.records
        names = find_packages_with_script(self._prefix, action, self._unlinked_names, records)
        for name in reversed(names):
            self._journal.script_runner.run_script(action, records[name])
        return bool(names)

    def _find_staged_scripts(self, action: ScriptAction) -> dict[str, str]:
        """Map each linked package that has an `action` script to its record path, in link order."""
        names = find_packages_with_script(
            self._staging.new_directory, action, self._linked_names, self._solution
        )
        return {name: _get_record_path(self._solution[name]) for name in names}

    def _stage_metadata(self, contents: Mapping[str, bytes]) -> list[FileEdit]:
        """Return an edit for each file that is changed in place, and stage the other files.

        A `pinned` that is a link may be shared with other environments, so it is replaced.
        """
        edits = []
        for path, new_content in contents.items():
            file = self._prefix / path
            old_content = file.read_bytes() if file.exists() else None
            if new_content == old_content:
                continue
            if old_content is not None and (path == HISTORY_PATH or _is_editable(file)):
                edits.append(FileEdit.from_contents(path, old_content, new_content))
            else:
                (self._staging.new_directory / path).write_bytes(new_content)
        return edits


def _is_editable(file: Path) -> bool:
    return not file.is_symlink() and file.stat().st_nlink == 1 and os.access(file, os.W_OK)


def _get_record_path(record: RepoDataRecord) -> str:
    return f"{METADATA_DIRECTORY}/{record.name.normalized}-{record.version}-{record.build}.json"


def _stage_packages(
    staging: StagingArea, records: list[RepoDataRecord], python: RepoDataRecord | None
) -> None:
    """Link `records` into the staging area. `python` is the solution's Python, if it has one."""
    stub_record_path = None
    if python and all(record.name.normalized != "python" for record in records):
        # A record with no files tells py-rattler where site-packages is, and links nothing.
        stub_record_path = staging.new_directory / _get_record_path(python)
        write_empty_prefix_record(python, stub_record_path)
        records = [*records, python]
    # After a failure or Ctrl-C, py-rattler's threads continue to link, and would recreate the
    # directory. So they access it through a descriptor, which is then redirected to /dev/null.
    descriptor = os.open(staging.work_directory, os.O_RDONLY)
    try:
        output_directory = Path(f"/proc/self/fd/{descriptor}", staging.new_directory.name)
        link_records(records, output_directory, staging.prefix)
    except BaseException:
        with Path(os.devnull).open() as null_file:
            os.dup2(null_file.fileno(), descriptor, inheritable=False)
        raise
    os.close(descriptor)
    if stub_record_path:
        stub_record_path.unlink()
    # py-rattler creates an empty history, and a tag that makes backup tools skip the environment.
    for path in HISTORY_PATH, "CACHEDIR.TAG":
        (staging.new_directory / path).unlink(missing_ok=True)


def _iter_bytecode_paths(prefix: Path, paths: Iterable[str]) -> Iterator[str]:
    """Yield the cached bytecode of the Python modules in `paths`.

    If it stayed, the directories that contain it could still be imported as namespace packages.
    """
    module_paths = {path.removesuffix(".py") for path in paths if path.endswith(".py")}
    for directory in {Path(module_path).parent for module_path in module_paths}:
        for bytecode_file in (prefix / directory / "__pycache__").glob("*.pyc"):
            if str(directory / bytecode_file.name.partition(".")[0]) in module_paths:
                yield str(bytecode_file.relative_to(prefix))
