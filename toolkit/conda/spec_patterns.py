"""The patterns in a conda match spec: globs, regular expressions and version expressions."""

import fnmatch
import re
from collections.abc import Callable

from rattler import MatchSpec, PackageRecord

RecordPredicate = Callable[[PackageRecord], bool]
_MAX_NESTING_DEPTH = 50
_VERSION_TOKEN_PATTERN = re.compile(r"\^[^$]*\$|[(),|]|[^(),|]+")


def is_pattern(text: str) -> bool:
    return "*" in text or _is_regex(text)


def compile_pattern(text: str) -> re.Pattern[str]:
    """Compile `^...$` as a regular expression, and other text as a glob with only `*` special."""
    if _is_regex(text):
        return re.compile(text)
    return re.compile(fnmatch.translate(re.sub(r"[?\[]", r"[\g<0>]", text)))


class VersionPattern:
    """Constraints joined by `,` (and) and `|` (or), with parentheses.

    `expression` is the equivalent in py-rattler's syntax. It is None if a constraint is a glob or
    a regular expression on the version string, which py-rattler cannot evaluate.
    """

    def __init__(self, text: str) -> None:
        tokens = [_normalize_constraint(token) for token in _VERSION_TOKEN_PATTERN.findall(text)]
        if tokens.count("(") > _MAX_NESTING_DEPTH:
            raise ValueError(f"the version has more than {_MAX_NESTING_DEPTH} parentheses")
        self.expression = None if any(map(_is_text_constraint, tokens)) else "".join(tokens)
        self._tokens = tokens[::-1]
        self.matches = self._parse_alternatives()
        if self._tokens:
            raise ValueError(f"the version has an unexpected {self._tokens[-1]!r}")

    def _parse_alternatives(self) -> RecordPredicate:
        groups = [[self._parse_constraint()]]
        while self._tokens[-1:] in ([","], ["|"]):
            if self._tokens.pop() == "|":
                groups.append([])
            groups[-1].append(self._parse_constraint())
        return lambda record: any(all(matches(record) for matches in group) for group in groups)

    def _parse_constraint(self) -> RecordPredicate:
        token = self._tokens.pop() if self._tokens else ")"
        if token == "(":
            group = self._parse_alternatives()
            if not self._tokens or self._tokens.pop() != ")":
                raise ValueError("the version has an unclosed parenthesis")
            return group
        if token in "),|":
            raise ValueError("the version is incomplete")
        if _is_text_constraint(token):
            pattern = compile_pattern(token)
            return lambda record: bool(pattern.match(str(record.version)))
        return MatchSpec(f'*[version="{token}"]', exact_names_only=False).matches


def _is_regex(text: str) -> bool:
    return text.startswith("^") and text.endswith("$")


def _is_text_constraint(token: str) -> bool:
    return _is_regex(token) or ("*" in token.rstrip("*") and token[0] not in "=<>!~")


def _normalize_constraint(token: str) -> str:
    """conda ignores `.*` after an ordering operator, where py-rattler reads `>1.*` as `>=1`."""
    if token.startswith(("<", ">")):
        return token.removesuffix(".*")
    return f"=={token}" if token[0].isalnum() and "*" not in token else token
