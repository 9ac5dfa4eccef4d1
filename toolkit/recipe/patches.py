"""`--patch`: read patch files, validate them with `git apply`, and add them to a recipe."""

import codecs
import hashlib
import os
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.model.build_spec import Patch
from toolkit.recipe.diffs import (
    GIT_APPLY_ARGS,
    GIT_ENVIRONMENT,
    Diff,
    count_added_bytes,
    split_patch,
)
from toolkit.recipe.schema import RecipeFiles
from toolkit.recipe.scripts import render_template

PATCH_DIRECTORY = "patches"  # in a recipe
GIT_APPLY_DIRECTORY = "git-apply"  # in a recipe whose build script applies the patches
SERIES_FILE = f"{GIT_APPLY_DIRECTORY}/series"  # that recipe's patch files, in order
MAX_PATCH_BYTES = 8 * 2**20
_VALID_NAME = re.compile(r"[\w.+=@, ()-]+")
_BINARY_DIFF = re.compile(r"^(?:GIT binary patch|Binary files .* differ)$", re.M)
_APPLY_SCRIPT = f"{GIT_APPLY_DIRECTORY}/apply.cmake"


def read_patch(context: Context, path: Path) -> Patch:
    if not path.is_file():
        raise InputError(
            f"--patch {path} {'is not a file' if path.exists() else 'does not exist'}."
        )
    if path.stat().st_size > MAX_PATCH_BYTES:
        raise InputError(f"--patch {path} is over the limit of {MAX_PATCH_BYTES // 2**20} MiB.")
    content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"--patch {path} is UTF-16, not UTF-8 text. Save it as UTF-8.")
    # No tool ends a header line in CRLF, so an editor converted the file. Otherwise each CR
    # belongs to a line of the patched file.
    if content.partition(b"\n")[0].endswith(b"\r"):
        content = content.replace(b"\r\n", b"\n")
    return parse_patch(context, path.name, content.decode(errors="surrogateescape"))


def parse_patch(context: Context, name: str, text: str) -> Patch:
    """`text` represents bytes that are not UTF-8 as surrogate escapes."""
    if not _VALID_NAME.fullmatch(name):
        raise InputError(
            f"--patch {name!r}: invalid file name, expected letters, digits, spaces and . + - _"
        )
    text = text.removesuffix("\n") + "\n"
    patch = Patch(name, hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest(), text)
    diffs = split_patch(text)
    if not diffs:
        raise InputError(f"--patch {name} contains no change in the format of git diff or diff -u.")
    for diff in diffs:
        if _BINARY_DIFF.search(diff.text):
            raise InputError(
                f"--patch {name} changes a binary file. Only text files can be patched."
            )
        _list_paths(context, name, diff)
    return patch


def read_patches(
    context: Context, paths: Sequence[str], base_patches: Sequence[Patch] = ()
) -> tuple[Patch, ...]:
    """Return `base_patches`, then the patches at `paths`. A patch replaces one of the same name."""
    patches = [read_patch(context, Path(path).expanduser()) for path in paths]
    for name, count in Counter(patch.name.lower() for patch in patches).items():
        if count > 1:
            raise InputError(f"--patch names {name} twice, expected a unique name for each patch.")
    return tuple({patch.name.lower(): patch for patch in (*base_patches, *patches)}.values())


def compute_growth(patches: Sequence[Patch]) -> dict[str, int]:
    """Return the number of bytes by which `patches` grow each file that they change."""
    added_bytes: Counter[str] = Counter()
    for diff in _iter_diffs(patches):
        added_bytes.update(count_added_bytes(diff))
    return dict(added_bytes)


def validate_patches(context: Context, patches: Sequence[Patch], source_directory: Path) -> None:
    """Raise `InputError` unless `patches` apply in order and without fuzz.

    They are applied to temporary copies of the files that they name.
    """
    diffs = [(patch.name, diff) for patch in patches for diff in split_patch(patch.text)]
    paths = {path for name, diff in diffs for path in _list_paths(context, name, diff)}
    with tempfile.TemporaryDirectory() as temp_directory:
        for path in sorted(paths):
            original, copy = source_directory / path, Path(temp_directory, path)
            is_file = original.is_file() or original.is_symlink()
            expected_parent = source_directory.resolve() / Path(path).parent
            if is_file and original.parent.resolve() == expected_parent:  # no parent is a link
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(original, copy, follow_symlinks=False)
        for name, diff in diffs:
            message = f"--patch {name} does not apply to this source with -p{diff.strip_level}"
            if "\r\n" in diff.text:
                message += " (its CRLF line endings must match the source's)"
            _run_git_apply(context, diff, message, cwd=Path(temp_directory))


def list_builder_patches(patches: Sequence[Patch]) -> list[str]:
    """Return the recipe's `source.patches`, which is empty if the build script applies them."""
    return [] if requires_git(patches) else [f"{PATCH_DIRECTORY}/{patch.name}" for patch in patches]


def list_build_requirements(patches: Sequence[Patch]) -> list[str]:
    return ["git"] if requires_git(patches) else []


def render_patch_files(patches: Sequence[Patch]) -> RecipeFiles:
    """Return the files that `patches` add to a recipe. The build script runs `apply.cmake`."""
    files = {f"{PATCH_DIRECTORY}/{patch.name}": patch.text for patch in patches}
    if not requires_git(patches):
        return files
    files[SERIES_FILE] = "".join(f"{path}\n" for path in files)
    diffs = {f"{number:04}.diff": diff for number, diff in enumerate(_iter_diffs(patches), 1)}
    files[_APPLY_SCRIPT] = render_template(
        _APPLY_SCRIPT, environment=GIT_ENVIRONMENT, git_args=GIT_APPLY_ARGS, diffs=diffs
    )
    return files | {f"{GIT_APPLY_DIRECTORY}/{name}": diff.text for name, diff in diffs.items()}


def requires_git(patches: Sequence[Patch]) -> bool:
    """Return whether the build script, and not the builder, must apply `patches`.

    A builder applies its patches before the script runs, so one such patch decides for all.
    """
    return not all(diff.is_portable for diff in _iter_diffs(patches))


def _iter_diffs(patches: Sequence[Patch]) -> Iterator[Diff]:
    return (diff for patch in patches for diff in split_patch(patch.text))


def _list_paths(context: Context, patch_name: str, diff: Diff) -> set[str]:
    """Return the paths that `diff` reads or writes. --reverse reports a rename's old path."""
    message = f"--patch {patch_name} is truncated or corrupt, or its paths are missing a/ and b/"
    output = "".join(
        _run_git_apply(context, diff, message, "--numstat", *flags)
        for flags in ((), ("--reverse",))
    )
    paths = {_decode_path(line.split("\t", 2)[2]) for line in output.splitlines()}
    for path in paths:
        if path.startswith("/") or ".." in path.split("/"):
            raise InputError(
                f"--patch {patch_name}: {path!r} is outside the source. Expected a path "
                "with one leading directory, as in a/src/common/verbose.cpp."
            )
    return paths


def _decode_path(path: str) -> str:
    """git writes a path with special characters as a C string literal."""
    if not path.startswith('"'):
        return path
    return os.fsdecode(path[1:-1].encode().decode("unicode_escape").encode("latin-1"))


def _run_git_apply(
    context: Context, diff: Diff, message: str, *flags: str, cwd: Path | None = None
) -> str:
    """Return git's stdout. If git fails, raise `InputError` with `message` and git's stderr."""
    from toolkit.conda import tools
    from toolkit.core import process

    with tempfile.TemporaryDirectory() as directory:
        diff_file = Path(directory, "diff")
        diff_file.write_bytes(diff.text.encode(errors="surrogateescape"))
        git = tools.ensure_executable(context, "git")
        result = process.run_command(
            context,
            [git, *GIT_APPLY_ARGS, f"-p{diff.strip_level}", *flags, diff_file],
            cwd=cwd or Path(directory),
            env={**GIT_ENVIRONMENT, "LC_ALL": "C"},
            check=False,
        )
    if result.returncode:
        lines = result.stderr.replace(str(diff_file), "diff").splitlines()
        raise InputError(f"{message}:" + "".join(f"\n  {line}" for line in lines)[:3000])
    return result.stdout
