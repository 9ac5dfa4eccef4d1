"""Locate a recipe's version, source and build number in its text, to edit them in place.

A YAML writer would not reproduce a maintainer's file byte for byte, and meta.yaml is not YAML.
"""

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import jinja2
from jinja2.sandbox import SandboxedEnvironment

_VALUE = r"""(?P<quote>["']?)(?P<value>[^\r\n]*?)(?P=quote)"""
_KEY_VALUE_PATTERN = re.compile(
    rf"\ufeff?(?P<indent> *(?:- +)?)(?P<key>[\w-]+) *:(?:[ \t]+(?![ \t#]){_VALUE})?"
    r"[ \t]*(?:(?<=[ \t])#[^\r\n]*)?\r?$",
    re.M,
)
_SET_PATTERN = re.compile(rf"\ufeff? *\{{%-?\s*set\s+(?P<key>\w+)\s*=\s*{_VALUE}\s*-?%\}}", re.M)
_LIST_ITEM_PATTERN = re.compile(rf"\s*+(?:#.*\s*+)*+- +{_VALUE} *(?: #|\r?$)", re.M)
_VARIABLE_PATTERN = re.compile(r"\$?\{\{\s*(\w+)\s*\}\}")
_VERSION_REFERENCE_PATTERN = re.compile(r"\{\{[^}]*\bversion\b")
_BUILD_NUMBER_VARIABLES = ("build_number", "build", "number")
_MAX_LINE_LENGTH = 2000
_JINJA = SandboxedEnvironment(undefined=jinja2.StrictUndefined)
_JINJA_ERRORS = (jinja2.TemplateError, ArithmeticError, LookupError, TypeError, ValueError)


@dataclass(frozen=True)
class Field:
    """A scalar without its quotes, and its span in the text of the recipe."""

    value: str
    start: int
    end: int
    is_quoted: bool


@dataclass(frozen=True)
class RecipeFields:
    variables: Mapping[str, Field]  # from Jinja's `set`, or from `context`
    url: Field | None  # of the source whose URL depends on the version, or else of the first
    sha256: Field | None
    build_numbers: tuple[Field, ...]
    expressions: Mapping[str, str]  # the right-hand side of each `set`

    @property
    def version(self) -> Field | None:
        return self.variables.get("version")

    @property
    def has_versioned_url(self) -> bool:
        return self.url is not None and _depends_on_version(self.url, self.variables)

    def render_url(self, version: str) -> str | None:
        """Return the source URL for `version`, or None if it cannot be expanded."""
        return self.expand(self.url.value, version) if self.url else None

    def expand(self, template: str, version: str | None = None) -> str | None:
        """Render `template` with the recipe's variables. Return None if it uses anything else."""
        values: dict[str, object] = {"version": version} if version else {}
        for name, field in self.variables.items():
            if name in values:
                continue
            with contextlib.suppress(*_JINJA_ERRORS):  # `template` may not use this variable
                if name in self.expressions:
                    evaluate = _JINJA.compile_expression(self.expressions[name], False)
                    values[name] = evaluate(values)
                else:
                    values[name] = _render_template(field.value, values)
        try:
            return _render_template(template, values)
        except _JINJA_ERRORS:
            return None


@dataclass(frozen=True)
class _Entry:
    key_path: tuple[str, ...]
    mapping_id: int  # equal for all entries of one mapping
    field: Field


def parse_fields(text: str) -> RecipeFields:
    entries = list(_iter_entries(text))
    assignments = [
        match for span in _iter_line_spans(text) if (match := _SET_PATTERN.match(text, *span))
    ]
    variables = {match["key"]: _create_field(match) for match in assignments}
    for entry in entries:
        if entry.key_path[:-1] == ("context",):
            variables[entry.key_path[1]] = entry.field

    def resolve_variable(field: Field) -> Field:
        reference = _VARIABLE_PATTERN.fullmatch(field.value)
        return variables.get(reference[1], field) if reference else field

    urls = [
        entry for entry in entries if entry.key_path[-1] == "url" and "source" in entry.key_path
    ]
    versioned_urls = [entry for entry in urls if _depends_on_version(entry.field, variables)]
    url = next(iter(versioned_urls or urls), None)
    hashes = [
        entry.field
        for entry in entries
        if url and entry.mapping_id == url.mapping_id and entry.key_path[-1] == "sha256"
    ]
    build_numbers = [
        resolve_variable(entry.field)
        for entry in entries
        if entry.key_path[-2:] == ("build", "number")
    ]
    return RecipeFields(
        variables,
        url.field if url else None,
        resolve_variable(hashes[0]) if hashes else None,
        tuple(dict.fromkeys(_iter_base_build_numbers(build_numbers, variables))),
        {match["key"]: match["quote"] + match["value"] + match["quote"] for match in assignments},
    )


def replace_fields(text: str, new_values: Mapping[Field, str]) -> str:
    for field in sorted(new_values, key=lambda field: -field.start):
        text = text[: field.start] + new_values[field] + text[field.end :]
    return text


def _render_template(template: str, values: Mapping[str, object]) -> str:
    return _JINJA.from_string(template.replace("${{", "{{")).render(values)


def _depends_on_version(url: Field, variables: Mapping[str, Field]) -> bool:
    if _VERSION_REFERENCE_PATTERN.search(url.value):
        return True
    names = _VARIABLE_PATTERN.findall(url.value)
    return any("version" in variables[name].value for name in names if name in variables)


def _iter_base_build_numbers(
    build_numbers: list[Field], variables: Mapping[str, Field]
) -> Iterator[Field]:
    """Yield the integer literals. For `{{ build + 100 }}`, which ranks a variant, it is `build`."""
    for number in build_numbers:
        referenced_fields = [
            variables[name]
            for name in _BUILD_NUMBER_VARIABLES
            if name in variables and re.search(rf"\b{name}\b", number.value)
        ]
        for field in number, *referenced_fields:
            if re.fullmatch("[0-9]{1,9}", field.value):
                yield field


def _iter_entries(text: str) -> Iterator[_Entry]:
    """Yield each `key: value` line. Its parent keys are derived from the indentation."""
    key_stack: list[tuple[int, str, int]] = []  # column, key, mapping id
    for start, end in _iter_line_spans(text):
        if not (match := _KEY_VALUE_PATTERN.match(text, start, end)):
            continue
        column, mapping_id = len(match["indent"]), start
        while key_stack and key_stack[-1][0] >= column:
            previous_column, _, previous_id = key_stack.pop()
            if previous_column == column and "-" not in match["indent"]:
                mapping_id = previous_id
        key_stack.append((column, match["key"], mapping_id))
        value_match = match if match["value"] else None
        if not value_match and match["key"] == "url":  # a list of mirrors: use the first
            value_match = _LIST_ITEM_PATTERN.match(text, end)
        if value_match:
            key_path = tuple(key for _, key, _ in key_stack)
            yield _Entry(key_path, mapping_id, _create_field(value_match))


def _iter_line_spans(text: str) -> Iterator[tuple[int, int]]:
    return (line.span() for line in re.finditer(".+", text) if len(line[0]) <= _MAX_LINE_LENGTH)


def _create_field(match: re.Match[str]) -> Field:
    return Field(match["value"], *match.span("value"), is_quoted=bool(match["quote"]))
