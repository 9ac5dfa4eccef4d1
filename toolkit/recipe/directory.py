"""Update a generated directory without overwriting manual edits.

Each directory has a manifest with the hash of each file as it was generated. A file that matches
neither that hash nor its new text was edited by hand.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from toolkit.core.errors import InputError
from toolkit.core.filesystem import write_atomically

MANIFEST_FILE = ".generated"


@dataclass(frozen=True)
class FileChange:
    path: Path
    text: str | None  # None deletes a file that is no longer generated
    overwrites_edit: bool


def write_files(directory: Path, files: Mapping[str, str]) -> None:
    """Write `files` with no manifest and no check for edits, as into a temp directory."""
    for name, text in files.items():
        write_atomically(directory / name, _encode_text(text))


def compute_changes(directory: Path, files: Mapping[str, str]) -> list[FileChange]:
    """Return the changes after which `directory` contains `files` and their manifest."""
    recorded_hashes = _read_manifest(directory)
    manifest = "".join(
        f"{_hash_content(_encode_text(files[name]))}  {name}\n" for name in sorted(files)
    )
    expected_files = {**dict.fromkeys(recorded_hashes), **files, MANIFEST_FILE: manifest}
    changes = []
    for name, text in expected_files.items():
        path = directory / name
        actual_hash = _hash_content(path.read_bytes()) if path.exists() else None
        expected_hash = None if text is None else _hash_content(_encode_text(text))
        if actual_hash != expected_hash or (text is None and path.is_symlink()):
            is_edited = actual_hash not in (None, recorded_hashes.get(name))
            changes.append(FileChange(path, text, is_edited and name != MANIFEST_FILE))
    return changes


def apply_changes(changes: Sequence[FileChange], *, force: bool) -> None:
    """Apply all `changes`, or none if one would overwrite an edit and `force` is false.

    A symbolic link is replaced or deleted. Its target is never changed.
    """
    if not force and (edited_paths := [str(c.path) for c in changes if c.overwrites_edit]):
        raise InputError(
            f"these files were edited by hand, so nothing was written: {', '.join(edited_paths)}. "
            "Use --force to overwrite them, or -o for another directory."
        )
    for change in changes:
        if change.text is None or change.path.is_symlink():
            change.path.unlink()
        if change.text is not None:
            write_atomically(change.path, _encode_text(change.text))


def _read_manifest(directory: Path) -> dict[str, str]:
    """Return the recorded hash of each file. Entries outside `directory` are ignored."""
    path, root = directory / MANIFEST_FILE, directory.resolve()
    hashes = {}
    for line in path.read_text("utf-8", "replace").splitlines() if path.exists() else []:
        file_hash, _, name = line.partition("  ")
        entry = root / name
        if entry.name != ".." and entry.parent.resolve().is_relative_to(root):
            hashes[name] = file_hash
    return hashes


def _encode_text(text: str) -> bytes:
    """A patch that is not UTF-8 has surrogate escapes."""
    return text.encode(errors="surrogateescape")


def _hash_content(content: bytes) -> str:
    """Line endings are normalized, because git may convert them on checkout."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()
