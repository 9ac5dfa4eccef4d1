"""Read a `.netrc` as curl does.

Python's `netrc` module rejects unknown keywords, a BOM, and a comment after a blank line.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from toolkit.core.errors import InputError

_QUOTED = r'"(?:\\.|[^"\\])*+"'
_TOKEN = rf"(?:{_QUOTED}|\S+)"
_STATEMENT = re.compile(
    rf"""
    \#[^\n]*
    | (?P<terminator> default(?!\S) | macdef(?!\S) .*? (?:\n[ \t\r]*\n|\Z) )
    | (?P<keyword>machine|login|user|password|account) (?:\n[ \t]*\#[^\n]*|\s)++ (?P<value>{_TOKEN})
    | {_TOKEN}  # curl skips any other token
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL | re.ASCII,
)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def find_credentials(path: Path, host: str) -> tuple[str, str] | None:
    """Return the username and password of the first entry for `host` that has either.

    `default` is excluded, because it would be sent to every host. Bytes that are not UTF-8 are
    preserved as surrogates. Like curl, this treats a file that it cannot open as empty.
    """
    try:
        text = path.read_bytes().decode("utf-8-sig", "surrogateescape")
    except OSError:
        return None
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    for entry in _parse_entries(text):
        if "machine" not in entry or _decode_token(entry["machine"]["value"]).lower() != host:
            continue
        username = entry.get("login") or entry.get("user")  # conda's synonym
        if username or "password" in entry:
            return _get_value(username, path), _get_value(entry.get("password"), path)
    return None


def _parse_entries(text: str) -> Iterator[dict[str, re.Match[str]]]:
    """Yield the statements of each entry, by keyword."""
    entry: dict[str, re.Match[str]] = {}
    for statement in _STATEMENT.finditer(text):
        keyword = (statement["keyword"] or "").lower()
        if statement["terminator"] or keyword == "machine":
            yield entry
            entry = {}
        if keyword:
            entry[keyword] = statement
    yield entry


def _get_value(statement: re.Match[str] | None, path: Path) -> str:
    if statement is None:
        return ""
    token = statement["value"]
    if token.startswith('"') and not re.fullmatch(_QUOTED, token, re.DOTALL):
        line_number = statement.string.count("\n", 0, statement.start("value")) + 1
        raise InputError(f"{path} is not valid near line {line_number}: a quote is not closed.")
    return _decode_token(token)


def _decode_token(token: str) -> str:
    """A backslash is an escape character only between quotes."""
    if not token.startswith('"'):
        return token
    return re.sub(r"(?s)\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])
