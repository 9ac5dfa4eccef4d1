"""A command's output, and the layout of text for the terminal."""

import re
import shutil
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from toolkit.core.results import Result


@dataclass(frozen=True)
class CommandOutput:
    result: Result  # printed with --json; the exit code is 1 unless it is ok
    text: str  # printed without --json


def get_terminal_width() -> int:
    """Return the number of columns, or 0 if stdout is not a terminal."""
    return shutil.get_terminal_size((0, 0)).columns


def wrap_text(text: str, width: int, first_indent: str, indent: str) -> list[str]:
    """Break `text` only at spaces, so that a path or a package name stays on one line."""
    return textwrap.wrap(
        text,
        width,
        initial_indent=first_indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def wrap_to_terminal(text: str) -> str:
    """Wrap prose or a table to the terminal's width. Do not use it on a command to be pasted."""
    if not (width := get_terminal_width()):
        return text
    lines = []
    for line in text.split("\n"):
        leading_columns = re.match(r"(.{0,30}  )?", line)
        indent = " " * max(leading_columns.end() if leading_columns else 0, 2)
        lines += wrap_text(line, width, "", indent) or [""]
    return "\n".join(lines)


def format_notes(notes: Iterable[str]) -> list[str]:
    return [wrap_to_terminal(f"note: {note}") for note in notes]


def format_file_sizes(paths: Iterable[Path]) -> str:
    return "\n".join(f"{path.stat().st_size / 1e6:6.2f} MB  {path.name}" for path in paths)


def format_table(rows: Iterable[Sequence[str]]) -> str:
    """Return `rows` as left-aligned columns of plain text."""
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)) for row in rows)
    return "\n".join(line.rstrip() for line in lines)
