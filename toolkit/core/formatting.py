"""Format values for messages."""

import shlex
from collections.abc import Iterable, Sequence


def quote_shell_command(*args: object) -> str:
    """Return a command line that is safe to paste, even if an argument is an untrusted name."""
    return shlex.join(map(str, args))


def format_truncated_list(items: Iterable[object], max_count: int = 3) -> str:
    """Return the distinct items in the form `a, b, c and 4 more`."""
    names = list(dict.fromkeys(map(str, items)))
    suffix = f" and {len(names) - max_count} more" if len(names) > max_count else ""
    return ", ".join(names[:max_count]) + suffix


def format_version(version: Sequence[int]) -> str:
    return ".".join(map(str, version))


def format_duration(total_seconds: float) -> str:
    minutes, seconds = divmod(round(total_seconds), 60)
    return f"{minutes} min {seconds:02} s" if minutes else f"{seconds} s"


def escape_unprintable(text: str) -> str:
    """Escape control characters, so that an untrusted file name cannot control the terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
