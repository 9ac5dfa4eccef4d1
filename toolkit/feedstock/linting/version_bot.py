"""Check that conda-forge's version bot can update a recipe.

The rules follow the bot's `update_recipe` package.
"""

import re
from collections.abc import Iterator

from toolkit.feedstock.parsing.fields import parse_fields
from toolkit.findings import codes
from toolkit.findings.finding import WARNING, Finding

_VERSION_LINE_PATTERN = re.compile(r"^[ \t]+version:\s.*$", re.M)
_BUILD_NUMBER_PATTERNS = {
    "conda": re.compile(r'^\s*(number:\s*\d|\{%\s*set build(_number)?\s*=\s*"?\d+"?\s*%\})', re.M),
    "rattler": re.compile(r"^\s+(build|build_number|number):\s*\d", re.M),
}


def check_bot_compatibility(text: str, recipe_format: str, recipe_name: str) -> list[Finding]:
    prefix = "the version bot cannot update this recipe"
    return [
        Finding(codes.BOT_CANNOT_BUMP, WARNING, f"{prefix}: {reason}", fix, recipe_name)
        for reason, fix in _iter_problems(text, recipe_format)
    ]


def _iter_problems(text: str, recipe_format: str) -> Iterator[tuple[str, str]]:
    """Yield the reason and the fix for each rule that `text` breaks."""
    fields = parse_fields(text)
    if not fields.version:
        syntax = "`context`" if recipe_format == "rattler" else '`{% set version = "..." %}`'
        yield "the version is not a variable named version", f"set it in {syntax}"
        return
    first_line = _VERSION_LINE_PATTERN.search(text)
    is_first = first_line and first_line.start() < fields.version.start <= first_line.end()
    if recipe_format == "rattler" and not is_first:
        yield "it rewrites the first `version:`, which is not in `context`", "put `context` first"
    if not fields.has_versioned_url:
        yield "no source URL depends on the version", "use {{ version }} in the archive's URL"
    elif not (fields.sha256 and re.fullmatch("[0-9a-fA-F]{64}", fields.sha256.value)):
        yield "the source's sha256 is not a literal", "write the hash as a literal"
    if not _BUILD_NUMBER_PATTERNS[recipe_format].search(text):
        yield "it finds no build number to reset", "set it in a variable named build_number"
