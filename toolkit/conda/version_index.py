"""Find the candidates for a version constraint by bisection, instead of testing every version."""

import bisect
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

T = TypeVar("T")
_COMPARISON_PATTERN = re.compile(r"(==|>=?|<=?|~=)([\w.!]+)")
_WILDCARD_PATTERN = re.compile(r"(?:==)?((?:\d+\.)*)(\d{1,18})\.\*")


class VersionIndex(Generic[T]):
    """`items` yields (version, item) pairs. `parse_version` returns a version's sort key."""

    def __init__(self, items: Iterable[tuple[str, T]], parse_version: Callable[[str], Any]) -> None:
        self._parse_version = parse_version
        pairs = [(parse_version(version), item) for version, item in items]
        pairs.sort(key=lambda pair: pair[0])
        self._versions = [version for version, _ in pairs]
        self._items = [item for _, item in pairs]

    def find_candidates(self, constraint: str) -> Iterator[T]:
        """Yield a superset of the matches, newest first.

        `constraint` is a normalized conda or PEP 440 constraint, such as `>=1.2,<2` or `1.2.*`.
        """
        start, end = 0, len(self._items)
        for term in [] if re.search(r"[|(]", constraint) else constraint.split(","):
            lower, upper = _get_bounds(term)
            if lower:
                start = max(start, bisect.bisect_left(self._versions, self._parse_version(lower)))
            if upper:
                end = min(end, bisect.bisect_right(self._versions, self._parse_version(upper)))
        return (self._items[index] for index in reversed(range(start, end)))


def _get_bounds(term: str) -> tuple[str | None, str | None]:
    """Return the inclusive lower and upper bounds of one constraint. None means unbounded."""
    if match := _WILDCARD_PATTERN.fullmatch(term):
        prefix, last_component = match[1], int(match[2])
        # Pre-releases of 1.2 match `1.2.*` and sort below 1.2, so the lower bound is 1.1.
        lower = f"{prefix}{last_component - 1}" if last_component else None
        return lower, f"{prefix}{last_component + 1}"
    if match := _COMPARISON_PATTERN.fullmatch(term):
        operator, version = match.groups()
        return None if operator[0] == "<" else version, version if operator[0] in "=<" else None
    return None, None
