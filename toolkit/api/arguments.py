"""The types of the API's arguments, and their validation at run time."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from toolkit.core.errors import InputError
from toolkit.core.location import Location

StrPath = str | os.PathLike[str]
StrPaths = StrPath | Iterable[StrPath]
# The value of a setting whose flag may be repeated.
StrList = str | Sequence[str]
StrPathList = StrPath | Sequence[StrPath]


def to_list(raw_value: Any) -> list[Any]:
    """Return the items of an iterable other than a string, or else `[raw_value]`."""
    is_iterable = isinstance(raw_value, Iterable) and not isinstance(raw_value, str | bytes)
    return list(raw_value) if is_iterable else [raw_value]


def parse_strings(parameter: str, raw_value: object) -> list[str]:
    items = to_list(raw_value)
    if not all(isinstance(item, str) for item in items):
        raise InputError(f"{parameter} must be a str or a list of str, got {raw_value!r}.")
    return items


def parse_path(parameter: str, raw_value: StrPath) -> Path:
    """Validate a local path, and expand `~`, which the shell does not do in `--flag=~/x`."""
    text = os.fspath(raw_value) if isinstance(raw_value, os.PathLike) else raw_value
    if not isinstance(text, str) or "\0" in text:
        raise InputError(f"{parameter} must be a path, got {raw_value!r}.")
    if not text.strip():
        raise InputError(f"{parameter}: the path is empty.")
    if Location(text).resembles_url and not os.path.lexists(text):
        # The value is omitted, because it may contain credentials.
        raise InputError(
            f"{parameter} must be a local path, not a URL. If it is a path, start it with ./"
        )
    return Path(text).expanduser()


def parse_optional_path(parameter: str, raw_value: StrPath | None) -> Path | None:
    return None if raw_value is None else parse_path(parameter, raw_value)


def parse_paths(raw_value: StrPaths, *, allow_empty: bool = False) -> list[Path]:
    """Validate the argument `paths`, which is one path or several."""
    paths = [parse_path("paths", item) for item in to_list(raw_value)]
    if not (paths or allow_empty):
        raise InputError("paths is empty: expected at least one file or directory.")
    return paths


def is_url_argument(raw_value: object) -> bool:
    """Return whether `raw_value` is a URL, or starts with a variable that may expand to one."""
    if not isinstance(raw_value, str):
        return False
    return Location(raw_value).is_url or bool(re.match(r"\$\{?\w+\}?(/|$)", raw_value))
