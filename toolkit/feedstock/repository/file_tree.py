"""An in-memory snapshot of a feedstock's files, and changes to it that can be rolled back."""

import contextlib
import difflib
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from toolkit.core.errors import InputError
from toolkit.core.filesystem import replace_atomically

MAX_FILE_COUNT = 10_000
MAX_TOTAL_BYTES = 256 * 2**20
_MAX_ROOT_FILE_BYTES = 4 * 2**20  # a larger file in the root is a download, and is skipped
# conda-smithy reads or writes these, in addition to the recipe and the files in the root.
_SMITHY_DIRECTORIES = (
    ".azure-pipelines", ".ci_support", ".circleci", ".drone", ".github", ".scripts", ".travis",
    "ci_support", "templates",
)  # fmt: skip


@dataclass(frozen=True)
class File:
    content: bytes
    is_executable: bool = False

    def has_same_text(self, other: "File | None") -> bool:
        """Line endings and modes are ignored, because a checkout on Windows changes both."""
        if other is None:
            return False
        return self.content.replace(b"\r\n", b"\n") == other.content.replace(b"\r\n", b"\n")


# The keys of both are file names: POSIX paths that are relative to the root of the feedstock.
Tree = dict[str, File]
Changes = Mapping[str, File | None]  # None removes the file


def read_tree(root: Path, recipe_directory: str) -> Tree:
    tree: Tree = {}
    total_bytes = 0
    for path in _iter_file_paths(root, recipe_directory):
        if is_temp_file(path):
            continue
        status = path.stat()
        total_bytes += status.st_size
        if total_bytes > MAX_TOTAL_BYTES or len(tree) >= MAX_FILE_COUNT:
            raise InputError(
                f"{root} is too large for a feedstock: the limits are {MAX_FILE_COUNT:,} files "
                f"and {MAX_TOTAL_BYTES // 2**20} MiB. Move build output and sources out of it."
            )
        name = path.relative_to(root).as_posix()
        tree[name] = File(path.read_bytes(), bool(status.st_mode & 0o100))
    return tree


def is_temp_file(path: Path) -> bool:
    """A killed command can leave a temp file, which the next write of its target removes."""
    return path.match(".*.part")


def _iter_file_paths(root: Path, recipe_directory: str) -> Iterator[Path]:
    for path in root.glob("*"):
        if path.name != ".git" and path.is_file() and path.stat().st_size <= _MAX_ROOT_FILE_BYTES:
            yield path
    for directory_name in (recipe_directory, *_SMITHY_DIRECTORIES):
        for directory, subdirectories, file_names in os.walk(root / directory_name):
            subdirectories[:] = [n for n in subdirectories if n not in (".git", "__pycache__")]
            yield from (path for name in file_names if (path := Path(directory, name)).is_file())


def merge_changes(tree: Tree, changes: Changes) -> Tree:
    """Return a copy of `tree` with `changes` applied."""
    return {name: file for name, file in {**tree, **changes}.items() if file}


def write_tree(root: Path, changes: Changes) -> None:
    for name, file in changes.items():
        if file is None:
            _remove_file(root, name)
        else:
            _write_file(root / name, file)


def reject_symlinks(root: Path, names: Iterable[str]) -> None:
    """A write through a symlink would change a file that git does not track under that name."""
    resolved_root = root.resolve()
    for name in names:
        target = Path(os.path.realpath(resolved_root / name))
        if target != resolved_root / name:
            is_internal = target.is_relative_to(resolved_root)
            raise InputError(
                f"cannot write {root / name}: it resolves through a symlink to "
                f"{'another file' if is_internal else 'a path outside the feedstock'}. "
                "Replace the symlink with a copy. Nothing was changed."
            )


def apply_changes(
    root: Path, old_tree: Tree, changes: Changes, rollback: contextlib.ExitStack
) -> None:
    """Write `changes`, and add callbacks to `rollback` that restore the files of `old_tree`."""
    for name in changes:
        path = root / name
        current_content = path.read_bytes() if path.exists() else None
        if current_content != (old_tree[name].content if name in old_tree else None):
            raise InputError(f"{path} changed while the command ran. Nothing was changed.")
    for name, file in changes.items():
        rollback.callback(_restore_file, root, name, old_tree.get(name))
        write_tree(root, {name: file})


def _restore_file(root: Path, name: str, file: File | None) -> None:
    with contextlib.suppress(OSError):  # the write that caused the rollback may fail again
        write_tree(root, {name: file})


def _write_file(path: Path, file: File) -> None:
    with replace_atomically(path) as temp_path:
        temp_path.write_bytes(file.content)
        mode = temp_path.stat().st_mode
        execute_bits = (mode & 0o444) >> 2  # for each class of user that can read the file
        temp_path.chmod(mode | execute_bits if file.is_executable else mode & ~0o111)


def _remove_file(root: Path, name: str) -> None:
    (root / name).unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # stop at the first parent that is not empty
        for parent in Path(name).parents[:-1]:
            (root / parent).rmdir()


def format_diff(name: str, old_file: File | None, new_file: File | None) -> str:
    """Return a unified diff. None stands for a file that does not exist."""
    old_lines, new_lines = (
        file.content.decode(errors="replace").splitlines() if file else []
        for file in (old_file, new_file)
    )
    labels = f"a/{name}" if old_file else "/dev/null", f"b/{name}" if new_file else "/dev/null"
    return "\n".join(difflib.unified_diff(old_lines, new_lines, *labels, lineterm=""))
