"""`toolkit install`: lock the environment, solve, apply the transaction, and run the smoke test."""

import contextlib
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from toolkit.conda.prefix_layout import (
    HISTORY_PATH,
    METADATA_DIRECTORY,
    PINNED_PATH,
    TRANSACTION_DIRECTORY,
)
from toolkit.conda.public_channel import get_channel_config
from toolkit.core import progress
from toolkit.core.context import Context
from toolkit.core.errors import InputError, ToolError
from toolkit.core.results import Result
from toolkit.install.environment import (
    read_environment,
    reject_frozen_environment,
    reject_pixi_environment,
    validate_prefix,
)
from toolkit.install.filesystem import is_file_or_symlink
from toolkit.install.history import format_history_entry, read_history, render_history_file
from toolkit.install.host_requirements import reject_host_dependent_removals
from toolkit.install.journal import TransactionJournal
from toolkit.install.link_scripts import ScriptRunner
from toolkit.install.locking import METADATA_LOCK_NAME, lock_metadata, lock_prefix
from toolkit.install.metadata import reject_active_conda_transaction
from toolkit.install.package_changes import compute_changes
from toolkit.install.pins import render_pinned_file
from toolkit.install.request import InstallRequest
from toolkit.install.solver import ChannelSolver
from toolkit.install.transaction import Transaction
from toolkit.install.variant_selection import select_variant
from toolkit.install.yanked_builds import describe_replacements, request_replacements
from toolkit.model.platforms import PLATFORMS
from toolkit.model.variant import Variant
from toolkit.network.client_config import get_client_config

if TYPE_CHECKING:  # The smoke test imports doctor, which is slow to load.
    from toolkit.install.smoke_test import SmokeTestResult


@dataclass(frozen=True)
class InstallResult(Result):
    prefix: Path
    channel: str
    variant: str
    dry_run: bool
    added: list[str]  # the packages' file names
    removed: list[str]
    notes: list[str]
    proof: "SmokeTestResult | None" = None  # the field's name is a JSON key

    @property
    def ok(self) -> bool:
        return not self.proof or self.proof.ok


def install_environment(
    context: Context,
    request: InstallRequest,
    solver: ChannelSolver,
    prefix: Path,
    *,
    dry_run: bool = False,
    smoke_test: bool = False,
) -> InstallResult:
    """Create or update the environment at `prefix`. It stays locked until the smoke test ends."""
    should_test = smoke_test and not dry_run
    if should_test:
        _check_smoke_test_support(context, request.platform)
    progress.log_info(f"solve with {solver.private_channel.url}, then {solver.public_channel_name}")
    if dry_run and not prefix.exists():
        return _apply_request(context, request, solver, prefix, dry_run=True)[0]
    if not prefix.is_dir():
        validate_prefix(prefix)
    with lock_prefix(prefix):
        result, variant = _apply_request(context, request, solver, prefix, dry_run=dry_run)
        if not should_test:
            return result
        from toolkit.install.smoke_test import run_smoke_test

        progress.log_info("run the smoke test: doctor and a oneDNN call")
        return replace(result, proof=run_smoke_test(context, prefix, variant))


def _check_smoke_test_support(context: Context, platform: str) -> None:
    """Raise before anything is installed if the smoke test could not run."""
    if not PLATFORMS[platform].can_run_on_host:
        raise InputError(f"the smoke test cannot run {platform} code on this host. Add --no-proof.")
    if get_client_config(context).is_offline:
        from toolkit.consumers.emulator import get_python_command

        get_python_command(context, PLATFORMS[platform])  # raises if an emulator is not cached


def _apply_request(
    context: Context, request: InstallRequest, solver: ChannelSolver, prefix: Path, *, dry_run: bool
) -> tuple[InstallResult, Variant]:
    channel = solver.private_channel
    script_runner = ScriptRunner(context, prefix, is_native=PLATFORMS[request.platform].is_host)
    journal = TransactionJournal(prefix, script_runner)
    _prepare_prefix(journal, dry_run=dry_run)

    environment = read_environment(context, prefix, request.platform)
    yanked_records = list(filter(channel.is_yanked, environment.records.values()))
    extended_request = request_replacements(request, yanked_records, environment, channel)
    selection = select_variant(extended_request, solver, environment)
    solution = selection.solution
    changes = compute_changes(prefix, environment, solution)
    reject_host_dependent_removals(
        context, changes.removed, request.package_names, request.platform
    )
    transaction = Transaction(context, journal, environment, solution, changes)
    notes = [
        *describe_replacements(yanked_records, solution),
        *selection.notes,
        *transaction.check_python_change(),
        *(f"{name} has missing files, and is relinked." for name in changes.incomplete_names),
    ]

    def render_metadata_files() -> dict[str, bytes]:
        entry = format_history_entry(
            read_history(prefix),
            selection.requested_specs,
            get_channel_config(context),
            unchanged=changes.unchanged,
            added=changes.added,
            removed=changes.removed,
        )
        return {
            PINNED_PATH: render_pinned_file(prefix, selection.variant, solution),
            HISTORY_PATH: render_history_file(prefix, entry),
        }

    if not dry_run:
        with _translate_write_errors(journal), _remove_script_output_on_failure(prefix):
            notes += transaction.apply_changes(render_metadata_files, solver)
        notes += script_runner.notes
    result = InstallResult(
        prefix=prefix,
        channel=channel.url,
        variant=selection.variant.name,
        dry_run=dry_run,
        added=[record.file_name for record in changes.added],
        removed=[record.file_name for record in changes.removed],
        notes=notes,
    )
    return result, selection.variant


def _prepare_prefix(journal: TransactionJournal, *, dry_run: bool) -> None:
    """Reject a prefix that must not change, and recover an interrupted transaction."""
    prefix = journal.prefix
    reject_pixi_environment(prefix)
    if not dry_run:
        reject_frozen_environment(prefix)
        with _translate_write_errors(journal), lock_metadata(prefix):  # waits for a running mamba
            reject_active_conda_transaction(prefix)
            journal.recover_transaction()
    elif journal.is_pending:
        raise InputError(
            f"an install in {prefix} was interrupted. Run without --dry-run to recover it."
        )
    validate_prefix(prefix)


@contextlib.contextmanager
def _translate_write_errors(journal: TransactionJournal) -> Iterator[None]:
    """Re-raise `OSError` as an `InputError` that names the prefix instead of an internal path."""
    try:
        yield
    except OSError as error:
        path = Path(error.filename or journal.prefix)
        if path.is_relative_to(journal.staging.work_directory) or path.name == METADATA_LOCK_NAME:
            path = journal.prefix
        hint = "Run the command again to finish." if journal.is_pending else "Nothing was changed."
        raise InputError(f"cannot write to {path}: {error.strerror or error}. {hint}") from None


@contextlib.contextmanager
def _remove_script_output_on_failure(prefix: Path) -> Iterator[None]:
    """Files that a link script leaves in a new prefix would make the next install reject it."""
    was_empty = not any(prefix.iterdir())
    try:
        yield
    except ToolError:
        markers = prefix / METADATA_DIRECTORY, prefix / TRANSACTION_DIRECTORY
        if was_empty and not any(map(Path.exists, markers)):
            for path in prefix.iterdir():
                (Path.unlink if is_file_or_symlink(path) else shutil.rmtree)(path)
        raise
