"""Write files atomically, read the user's text files, and compute hashes."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from toolkit.core.errors import InputError

# The wheels, the recipes' tests and the probes each include a copy of this file.
LOADED_LIBRARIES_SCRIPT = Path(__file__).with_name("loaded_libraries.py")


@contextlib.contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temp file to write, and then rename it to `path`.

    An existing file's permissions are preserved. If the block fails, `path` is unchanged, and an
    `OSError` names `path`. The temp file's name is fixed, so that killed runs do not accumulate
    them. Concurrent writers must therefore use a lock.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temp_path = path.with_name(f".{path.name}.part")
    try:
        temp_path.unlink(missing_ok=True)
        temp_path.touch()
        if path.exists():
            temp_path.chmod(path.stat().st_mode)
        yield temp_path
        temp_path.replace(path)
    except OSError as error:
        if error.filename is None or str(temp_path) in (str(error.filename), str(error.filename2)):
            error.filename = os.fspath(path)
        raise
    finally:
        with contextlib.suppress(OSError):
            temp_path.unlink()


def write_atomically(path: Path, content: bytes) -> None:
    with replace_atomically(path) as temp_path:
        temp_path.write_bytes(content)


def write_with_lock(path: Path, content: bytes) -> None:
    """Like `write_atomically`, for a file that several commands may write concurrently."""
    from filelock import FileLock

    with FileLock(f"{path}.lock"):
        write_atomically(path, content)


def read_text(path: Path) -> str:
    """Read a UTF-8 file with an optional BOM. Any other encoding raises `InputError`."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def compute_md5(path: Path) -> str:
    """Old indexes contain only this hash, and old clients verify no other."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def compute_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def compute_short_hash(text: str) -> str:
    """Return 16 hex digits that identify `text`, for the name of a cache entry or a lock file."""
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:16]
