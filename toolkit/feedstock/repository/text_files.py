"""Read a maintainer's text and YAML files, with a size limit and errors that name the file."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from toolkit.core.errors import InputError

MAX_TEXT_BYTES = 2**20
_BOM = "\ufeff"


def read_raw_text(path: Path) -> str:
    """Return the text of `path` with its line endings and byte order mark, for editing."""
    with path.open("rb") as file:
        content = file.read(MAX_TEXT_BYTES + 1)
    if len(content) > MAX_TEXT_BYTES:
        raise InputError(f"{path} exceeds the size limit of {MAX_TEXT_BYTES // 2**20} MiB.")
    try:
        return content.decode()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def normalize_text(text: str) -> str:
    """Remove the byte order mark, and convert CRLF to LF."""
    return text.removeprefix(_BOM).replace("\r\n", "\n")


def read_normalized_text(path: Path) -> str:
    return normalize_text(read_raw_text(path))


def parse_yaml_mapping(text: str, path: Path, parser: YAML | None = None) -> dict[str, Any]:
    """Parse `text`, which was read from `path`.

    The default `parser` returns every scalar as a string, so that 3.10 does not become 3.1.
    """
    if parser is None:
        parser = YAML(typ="base")
        parser.allow_duplicate_keys = True  # as conda-build does
    try:
        document = parser.load(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        position = f" near line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or "it contains a control character"
        raise InputError(f"{path} is not valid YAML{position}: {problem}.") from None
    except RecursionError:
        raise InputError(f"cannot parse {path}: its YAML is nested too deeply.") from None
    if document and not isinstance(document, dict):
        actual_type = "list" if isinstance(document, list) else "scalar"
        raise InputError(f"the top level of {path} is a {actual_type}, expected a mapping.")
    return document or {}


def get_section(document: object, key: str) -> dict[str, Any]:
    """Return `document[key]`, or an empty dict if that is missing or is not a mapping."""
    section = document.get(key) if isinstance(document, dict) else None
    return section if isinstance(section, dict) else {}


def ensure_list(value: Any) -> list[Any]:
    """Return `value` as a list. Recipes allow a single item instead of a list of one."""
    if isinstance(value, list):
        return value
    return [value] if value else []
