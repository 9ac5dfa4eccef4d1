"""The git operations that the feedstock commands use. None of them contacts a remote."""

import contextlib
import os
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

from toolkit.conda import tools
from toolkit.core import process
from toolkit.core.context import Context
from toolkit.core.filesystem import write_atomically

# A git hook that runs the toolkit has these set for its own repository.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
_FALLBACK_IDENTITY = {"user.name": "onednn-toolkit", "user.email": "onednn-toolkit@localhost"}


def strip_repository_variables(env: Mapping[str, str]) -> dict[str, str]:
    """Return `env` without the variables that would make git use another repository."""
    return {name: value for name, value in env.items() if name not in _REPOSITORY_VARIABLES}


def is_repository(root: Path) -> bool:
    """Return whether `root` is the root of a repository. A parent's repository does not count."""
    return (root / ".git").exists()


def create_repository(context: Context, root: Path) -> None:
    _run_git(context, root, "init", "--quiet", "--initial-branch=main")


def find_git_directory(context: Context, root: Path) -> Path | None:
    """Return the .git directory of the repository that contains `root`, also a parent's."""
    if not root.is_dir():
        return None
    output = _run_git(context, root, "rev-parse", "--absolute-git-dir", check=False)
    return Path(output.rstrip("\n")) if output else None


def get_head(context: Context, root: Path) -> str:
    """Return the hash of HEAD, or "" if `root` has no repository of its own or no commit."""
    if not is_repository(root):
        return ""
    args = "--git-dir=.git", "rev-parse", "--quiet", "--verify", "HEAD"
    return _run_git(context, root, *args, check=False)


def list_tracked_files(context: Context, root: Path) -> set[str]:
    return _split_entries(_run_git(context, root, "ls-files", "-z"))


def find_uncommitted_files(context: Context, root: Path, names: Collection[str]) -> set[str]:
    """Return the `names` that differ from HEAD, or outside a repository all that exist.

    This compares contents, because `git status` skips files that are marked assume-unchanged.
    """
    if not names:
        return set()
    committed_hashes = _read_committed_hashes(context, root)
    existing_names = [name for name in names if (root / name).is_file()]
    uncommitted = {name for name in names if name in committed_hashes} | set(existing_names)
    if comparable_names := [name for name in existing_names if name in committed_hashes]:
        for flags in [], ["--no-filters"]:  # with and without git's conversion of line endings
            hashes = _run_git(context, root, "hash-object", *flags, "--", *comparable_names).split()
            pairs = zip(comparable_names, hashes, strict=True)
            uncommitted -= {name for name, digest in pairs if committed_hashes[name] == digest}
    return uncommitted


def find_index_only_files(context: Context, root: Path) -> set[str]:
    """Return the files whose staged version differs from both HEAD and the working tree."""
    if not is_repository(root):
        return set()
    diff_args = "--no-optional-locks", "diff", "--name-only", "--no-renames", "-z"
    staged = _split_entries(_run_git(context, root, *diff_args, "--cached"))
    return staged & _split_entries(_run_git(context, root, *diff_args))


def mark_intent_to_add(context: Context, root: Path, names: Collection[str]) -> None:
    """Make `git commit -a` include new files, most of which a feedstock's .gitignore matches."""
    untracked = set(names) - list_tracked_files(context, root)
    if new_names := [name for name in untracked if (root / name).exists()]:
        _run_git(context, root, "add", "--force", "--intent-to-add", "--", *new_names)


def commit_files(context: Context, root: Path, names: Collection[str], message: str) -> str:
    """Commit `names` and no other file. Return the short hash of the commit."""
    identity_args = []
    for key, value in _FALLBACK_IDENTITY.items():
        if not _run_git(context, root, "config", key, check=False):
            identity_args += ["-c", f"{key}={value}"]
    existing_names = {name for name in names if (root / name).exists()}
    names_to_add = existing_names | (list_tracked_files(context, root) & set(names))
    names_to_commit = existing_names | (_read_committed_hashes(context, root).keys() & set(names))
    # Stage first, so that the index matches HEAD even if git is killed right after the commit.
    _run_git(context, root, "add", "--force", "--", *names_to_add)
    commit_args = "commit", "--quiet", "--message", message, "--", *names_to_commit
    _run_git(context, root, *identity_args, *commit_args)
    return _run_git(context, root, "rev-parse", "--short", "HEAD").strip()


def save_index(context: Context, root: Path, rollback: contextlib.ExitStack) -> None:
    """Add a callback to `rollback` that restores the current index."""
    index_path = root / _run_git(context, root, "rev-parse", "--git-path", "index").strip()
    if index_path.exists():
        rollback.callback(write_atomically, index_path, index_path.read_bytes())
    else:
        rollback.callback(index_path.unlink, missing_ok=True)


def _read_committed_hashes(context: Context, root: Path) -> dict[str, str]:
    """Return the blob hash of each file in HEAD. The result is empty if there is no commit."""
    if not root.is_dir():
        return {}
    output = _run_git(context, root, "ls-tree", "-r", "-z", "HEAD", check=False)
    entries = (entry.split("\t", 1) for entry in _split_entries(output))
    return {name: metadata.split()[2] for metadata, name in entries}


def _split_entries(output: str) -> set[str]:
    return set(output.split("\0")) - {""}


def _run_git(context: Context, root: Path, *args: str, check: bool = True) -> str:
    executable = shutil.which("git") or tools.ensure_environment(context, "git") / "bin" / "git"
    command = [executable, "--literal-pathspecs", *args]
    env = strip_repository_variables(os.environ)
    return process.run_command(context, command, cwd=root, env=env, check=check).stdout
