"""Edit `history` and `pinned` in place, which preserves their owner, mode and ACL."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

_ENCODING = "latin-1"  # maps any bytes to a str that JSON can store


class FileEdit(NamedTuple):
    """Replace `old_text`, which runs from `offset` to the end of the file, with `new_text`."""

    path: str  # relative to the prefix
    offset: int
    old_text: str
    new_text: str

    @classmethod
    def from_contents(cls, path: str, old_content: bytes, new_content: bytes) -> "FileEdit":
        offset = len(old_content) if new_content.startswith(old_content) else 0
        old_text = old_content[offset:].decode(_ENCODING)
        new_text = new_content[offset:].decode(_ENCODING)
        return cls(path, offset, old_text, new_text)

    def is_only_change(self, prefix: Path, original_sha256: str | None) -> bool:
        """Return whether the file differs from the original only by all or part of this edit."""
        if not (prefix / self.path).is_file():
            return False
        content = (prefix / self.path).read_bytes()
        original_content = content[: self.offset] + self.old_text.encode(_ENCODING)
        actual_sha256 = hashlib.sha256(original_content).hexdigest()
        if actual_sha256 != original_sha256 or len(content) < self.offset:
            return False
        text = content[self.offset :].decode(_ENCODING)
        return text == self.old_text or self._is_partial_write(text)

    def apply_edit(self, prefix: Path) -> None:
        self._write_text(prefix, self.new_text)

    def revert_edit(self, prefix: Path) -> None:
        """Preserve what was appended after the edit. A file that was rewritten is left as it is."""
        if not (prefix / self.path).is_file():
            return
        text = (prefix / self.path).read_bytes()[self.offset :].decode(_ENCODING)
        if text == self.old_text:
            return
        if self._is_partial_write(text):
            self._write_text(prefix, self.old_text)
        elif text.startswith(self.new_text):
            self._write_text(prefix, self.old_text + text.removeprefix(self.new_text))

    def _is_partial_write(self, text: str) -> bool:
        """Return whether an interrupted or complete `apply_edit` can leave `text`."""
        if not self.old_text:
            return self.new_text.startswith(text)
        return text.rstrip("\n") == self.new_text.rstrip("\n")

    def _write_text(self, prefix: Path, text: str) -> None:
        """Newlines pad the text until the truncation, so the file is valid at every step."""
        with (prefix / self.path).open("r+b") as file:
            old_length = file.seek(0, os.SEEK_END) - self.offset
            file.seek(self.offset)
            file.write(text.ljust(old_length, "\n").encode(_ENCODING))
            file.truncate(self.offset + len(text))
            os.fsync(file.fileno())
