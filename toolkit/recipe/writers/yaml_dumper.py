"""Dump a recipe document with ruamel.yaml, in the layout that conda-forge's recipes use."""

import io
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import CommentMark
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString
from ruamel.yaml.tokens import CommentToken

from toolkit.recipe.schema import Conditional, Verbatim

# Matches what `_escape_verbatim` writes for one character.
ESCAPED_CHARACTER = re.compile(r"\$\{\{ '(.)' \}\}")
# ruamel.yaml quotes by YAML 1.2. conda's tools read YAML 1.1, which has more booleans, and
# conda-forge's bot expects a quoted version.
_REQUIRES_QUOTES = re.compile(r"[\d.]+|yes|no|on|off", re.IGNORECASE)
_SAFE_USER_TEXT = re.compile(r"[A-Za-z][\w./-]{5,}", re.ASCII)  # longer than any YAML keyword
ExpandConditional = Callable[[Conditional], Sequence[object]]


@dataclass(frozen=True)
class Commented:
    """A scalar with a comment at the end of its line."""

    value: object
    comment: str


def dump_yaml(
    document: Mapping[str, object], expand: ExpandConditional, *, blank_lines: bool = True
) -> str:
    """Return `document` as YAML, without its None values and empty containers.

    `expand` returns the format's list items for a `Conditional`. With `blank_lines`, one precedes
    each top-level key and each entry of `outputs` but the first.
    """
    root = _to_node(document, expand)
    if blank_lines:
        for key in list(root)[1:]:
            root.yaml_set_comment_before_after_key(key, before="\n")
        for index in range(1, len(root.get("outputs", ()))):
            root["outputs"].yaml_set_comment_before_after_key(index, before="\n")
    yaml, stream = YAML(), io.StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    # A nested list starts on its own line, as in conda-forge's `zip_keys`.
    yaml.compact_seq_seq = False  # type: ignore[assignment]
    yaml.width = sys.maxsize  # a folded line would separate a value from its selector
    yaml.dump(root, stream)
    return stream.getvalue()


def _to_node(value: object, expand: ExpandConditional) -> Any:
    """Convert `value` to ruamel.yaml's round-trip types."""
    if isinstance(value, Commented):
        return _to_node(value.value, expand)
    if isinstance(value, str):
        return _to_scalar(value)
    if isinstance(value, Mapping):
        mapping = CommentedMap()
        for key, item in value.items():
            if (node := _to_node(item, expand)) not in (None, [], {}):
                mapping[key] = node
                if isinstance(item, Commented):
                    mapping.ca.items[key] = [None, None, _create_comment(item.comment), None]
        return mapping
    if isinstance(value, Sequence):
        groups = (expand(item) if isinstance(item, Conditional) else [item] for item in value)
        items = [item for group in groups for item in group]
        sequence = CommentedSeq([_to_node(item, expand) for item in items])
        for index, item in enumerate(items):
            if isinstance(item, Commented):
                sequence.ca.items[index] = [_create_comment(item.comment), None, None, None]
        return sequence
    return value


def _to_scalar(text: str) -> object:
    if isinstance(text, DoubleQuotedScalarString):
        return text
    if isinstance(text, Verbatim):
        return str(text) if _SAFE_USER_TEXT.fullmatch(text) else _escape_verbatim(text)
    if _REQUIRES_QUOTES.fullmatch(text):
        return DoubleQuotedScalarString(text)
    return LiteralScalarString(text) if "\n" in text else text


def _escape_verbatim(text: str) -> object:
    """Write each character that could start a Jinja tag or a selector as a Jinja literal."""
    return DoubleQuotedScalarString(re.sub(r"[{#\[]", r"${{ '\g<0>' }}", text))


def _create_comment(text: str) -> CommentToken:
    """The emitter adds one space, and conda-smithy's lint requires two before a selector."""
    return CommentToken(f" # {text}", CommentMark(0))
