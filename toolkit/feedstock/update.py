"""The steps that `init`, `bump` and `rerender` share: lint and rerender a copy, then write."""

import contextlib
import shutil
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from toolkit.core import progress
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.feedstock import smithy
from toolkit.feedstock.linting.linter import lint_tree, suppress_existing_errors
from toolkit.feedstock.repository import git, write_log
from toolkit.feedstock.repository.file_tree import (
    Changes,
    Tree,
    apply_changes,
    merge_changes,
    read_tree,
    reject_symlinks,
)
from toolkit.feedstock.repository.layout import FORGE_CONFIG_FILE, FeedstockLayout
from toolkit.feedstock.result import UpdateResult


@dataclass(frozen=True)
class UpdateOptions:
    pinning: str | None = None  # the value of --pinning
    lint: bool = True
    allow_existing_errors: bool = False  # fail only on lint errors that the edits introduce
    commit: bool = False
    dry_run: bool = False


def rerender_feedstock(
    context: Context, layout: FeedstockLayout, options: UpdateOptions
) -> UpdateResult:
    tree = read_tree(layout.root, layout.recipe_directory)
    return update_feedstock(context, layout, tree, {}, "Rerender with conda-smithy", options)


def update_feedstock(
    context: Context,
    layout: FeedstockLayout,
    old_tree: Tree,
    edits: Changes,
    commit_message: str,
    options: UpdateOptions,
    *,
    partially_edited: Collection[str] = (),
) -> UpdateResult:
    """Apply `edits` and rerender. After a failure or a lint error, the feedstock is unchanged.

    `partially_edited` names the files that are edited in place, which preserves
    the user's uncommitted changes.
    """
    root = layout.root
    if options.commit:
        if FORGE_CONFIG_FILE in old_tree and not git.is_repository(root):
            raise InputError(f"{root} is not a git repository. Run git init there, and commit.")
        edited_names = {FORGE_CONFIG_FILE, *edits}
        write_log.reject_user_changes(context, root, old_tree, edited_names, commit=True)
    pending_names = write_log.find_pending_files(context, root, old_tree)
    if not edits:  # the commit message of a rerender does not describe changes to the recipe
        pending_names = {name for name in pending_names if not layout.is_in_recipe_directory(name)}
    edits = {name: file for name, file in edits.items() if file != old_tree.get(name)}

    progress.log_info("finding conda-smithy and the global pinning")
    pinning_path = smithy.find_pinning(context, options.pinning)
    edited_tree = merge_changes(old_tree, edits)
    result = UpdateResult.from_changes(layout, old_tree, edits)
    if options.lint:  # first, because it is faster and reads nothing that rerendering changes
        progress.log_info("linting")
        lint_result = lint_tree(context, layout, edited_tree, pinning_path)
        findings = lint_result.findings
        if options.allow_existing_errors and not lint_result.ok:
            baseline = lint_tree(context, layout, old_tree, pinning_path)
            findings = suppress_existing_errors(lint_result, baseline)
        result = replace(result, findings=findings)
    if not result.ok:
        return result

    progress.log_info("rerendering")
    rerendered = smithy.rerender_tree(context, layout, edited_tree, pinning_path)
    changes = {**rerendered, **_sort_for_writing(layout, edits)}
    if options.commit:
        changes = {name: old_tree.get(name) for name in pending_names - changes.keys()} | changes
    result = UpdateResult.from_changes(layout, old_tree, changes, result.findings)
    if not changes:
        return result

    try:
        reject_symlinks(root, changes)
        overwritten = changes.keys() - set(partially_edited)
        write_log.reject_user_changes(context, root, old_tree, overwritten, commit=options.commit)
    except InputError as error:
        if not options.dry_run:
            raise
        progress.log_notice(f"without --dry-run, the command would fail: {error}")
    if options.dry_run:
        return result
    commit_hash = _write_changes(
        context, root, old_tree, changes, commit_message if options.commit else None
    )
    return replace(result, written=True, commit=commit_hash)


def _write_changes(
    context: Context, root: Path, old_tree: Tree, changes: Changes, commit_message: str | None
) -> str | None:
    """Write `changes`, and commit them if there is a `commit_message`. Return any new commit."""
    with _roll_back_unless_committed(context, root) as rollback:
        if commit_message and not git.is_repository(root):
            new_directory = root / ".git" if root.exists() else root
            rollback.callback(shutil.rmtree, new_directory, ignore_errors=True)
            root.mkdir(parents=True, exist_ok=True)
            git.create_repository(context, root)
        write_log.log_changes(context, root, old_tree, changes)
        apply_changes(root, old_tree, changes, rollback)
        if git.is_repository(root):
            git.save_index(context, root, rollback)
            if commit_message and git.find_uncommitted_files(context, root, changes):
                return git.commit_files(context, root, changes, commit_message)
            git.mark_intent_to_add(context, root, changes)
    return None


def _sort_for_writing(layout: FeedstockLayout, edits: Changes) -> Changes:
    """Order `edits` so that the next command can complete a killed one.

    The recipe and conda-forge.yml define the feedstock's state, so they are written after all the
    files that they refer to. Removals come last, because the old recipe needs its files until then.
    """

    def get_sort_key(name: str) -> tuple[bool, bool, bool]:
        return edits[name] is None, name == FORGE_CONFIG_FILE, name == layout.recipe_name

    return {name: edits[name] for name in sorted(edits, key=get_sort_key)}


@contextlib.contextmanager
def _roll_back_unless_committed(context: Context, root: Path) -> Iterator[contextlib.ExitStack]:
    """Yield a stack of callbacks that run if the block fails while HEAD is unchanged.

    Once HEAD has moved, as during a post-commit hook, a rollback would stage the commit's revert.
    """
    head, rollback = git.get_head(context, root), contextlib.ExitStack()
    try:
        yield rollback
    except BaseException:
        if git.get_head(context, root) == head:
            rollback.close()
        raise
