"""Distinguish a user's uncommitted changes from those that the toolkit made.

A file may be replaced if it matches HEAD, or if the toolkit wrote it and it is unchanged since. To
detect the second case, the hash of each file is logged before the file is written. Without the log,
more files count as the user's, so deleting it cannot cause data loss.
"""

import hashlib
import json
from collections.abc import Collection
from pathlib import Path

from toolkit.core.cache import get_cache_directory
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.core.filesystem import compute_short_hash, write_atomically
from toolkit.core.formatting import format_truncated_list
from toolkit.feedstock.repository import git
from toolkit.feedstock.repository.file_tree import Changes, File, Tree

_LOG_FILE = "onednn-toolkit-written.json"
_REMOVED = "removed"  # logged instead of a hash


def find_pending_files(context: Context, root: Path, tree: Tree) -> set[str]:
    """Return the files that an earlier command changed but did not commit."""
    return git.find_uncommitted_files(context, root, _find_logged_files(context, root, tree))


def reject_user_changes(
    context: Context, root: Path, tree: Tree, names: Collection[str], *, commit: bool
) -> None:
    """Raise `InputError` if the user has uncommitted changes in any of `names`.

    They would be overwritten, or with `commit` be included in a commit that does not describe them.
    """
    modified_names = _find_user_changes(context, root, tree, names)
    if commit:
        modified_names |= git.find_index_only_files(context, root) & set(names)
    if not modified_names:
        return
    name_list = format_truncated_list(sorted(modified_names))
    if git.find_git_directory(context, root) is None:
        raise InputError(
            f"{root} is not a git repository, so overwriting {name_list} could not be undone. "
            "Run git init there, and commit. Nothing was changed."
        )
    raise InputError(
        f"{root} has uncommitted changes in {name_list}. Commit them (an ignored file needs "
        "git add --force), or move them elsewhere. Nothing was changed."
    )


def log_changes(context: Context, root: Path, tree: Tree, changes: Changes) -> None:
    """Call this before writing `changes`. A killed command can leave the old or the new content."""
    logged_hashes = read_log(context, root)
    # A file that is edited in place still contains the user's changes, so it is not logged.
    for name in changes.keys() - _find_user_changes(context, root, tree, changes):
        old_hash, hashes = _hash_file(tree.get(name)), [_hash_file(changes[name])]
        if old_hash in logged_hashes.get(name, ()):
            hashes.append(old_hash)
        logged_hashes[name] = hashes
    write_atomically(_get_log_path(context, root), json.dumps(logged_hashes).encode())


def read_log(context: Context, root: Path) -> dict[str, list[str]]:
    """Return the hashes of each file that a command wrote or was about to write."""
    try:
        return dict(json.loads(_get_log_path(context, root).read_bytes()))
    except (FileNotFoundError, TypeError, ValueError):
        return {}


def _find_user_changes(
    context: Context, root: Path, tree: Tree, names: Collection[str]
) -> set[str]:
    uncommitted = git.find_uncommitted_files(context, root, tree.keys() & set(names))
    return uncommitted - _find_logged_files(context, root, tree)


def _find_logged_files(context: Context, root: Path, tree: Tree) -> set[str]:
    """Return the files that are unchanged since the toolkit wrote or removed them."""
    logged_hashes = read_log(context, root)
    return {name for name, hashes in logged_hashes.items() if _hash_file(tree.get(name)) in hashes}


def _get_log_path(context: Context, root: Path) -> Path:
    if git.is_repository(root) and (git_directory := git.find_git_directory(context, root)):
        return git_directory / _LOG_FILE
    return get_cache_directory("feedstocks") / f"{compute_short_hash(str(root.resolve()))}.json"


def _hash_file(file: File | None) -> str:
    return hashlib.sha256(file.content).hexdigest() if file else _REMOVED
