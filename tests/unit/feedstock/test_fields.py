"""Locating a recipe's fields in its text, and the version bot's rules for them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolkit.feedstock.linting.version_bot import check_bot_compatibility
from toolkit.feedstock.parsing.fields import parse_fields, replace_fields

SHA256, OTHER_SHA256 = "a" * 64, "b" * 64
RECIPES = {
    "conda": f"""\
{{% set name = "oneDNN" %}}
{{% set version = '3.7.2' %}}
{{% set sha = "{SHA256}" %}}
{{% set build = 3 %}}
source:
  - url: https://host.invalid/gtest.tar.gz
    sha256: {OTHER_SHA256}
  - sha256: {{{{ sha }}}}
    url:
      # two mirrors
      - https://host.invalid/{{{{ name }}}}/v{{{{ version }}}}.tar.gz
      - https://mirror.invalid/v{{{{ version }}}}.tar.gz
build:
  number: {{{{ build + 100 }}}}  # [linux]
  number: {{{{ build }}}}  # [win]
""",
    "rattler": f"""\
context:
  version: 3.7.2  # unquoted
source:
  url: "https://host.invalid/oneDNN/v${{{{ version }}}}.tar.gz"
  sha256: {SHA256}
build:
  number: 3
about:
  version: 9
""",
}
LINE_SUFFIXES = ["", "  ", " # version: 1", "\n", "\n# number: 7", "\n  # sha256: 0"]


@pytest.mark.parametrize("recipe_format", RECIPES)
@settings(derandomize=True, max_examples=40, database=None, deadline=None)
@given(data=st.data())
def test_fields_do_not_depend_on_comments_or_line_endings(recipe_format, data):
    lines = RECIPES[recipe_format].splitlines()
    text = "".join(f"{line}{data.draw(st.sampled_from(LINE_SUFFIXES))}\n" for line in lines)
    text = data.draw(st.sampled_from(["", "\ufeff"])) + text
    text = text.replace("\n", data.draw(st.sampled_from(["\n", "\r\n"])))
    fields = parse_fields(text)
    assert (fields.version.value, fields.sha256.value) == ("3.7.2", SHA256)
    assert fields.render_url("3.8") == "https://host.invalid/oneDNN/v3.8.tar.gz"
    assert [field.value for field in fields.build_numbers] == ["3"]
    edited_text = replace_fields(text, {fields.version: "3.10", fields.sha256: "c" * 64})
    assert edited_text == text.replace("3.7.2", "3.10").replace(SHA256, "c" * 64)


@pytest.mark.parametrize(
    ("recipe_format", "old_text", "new_text", "expected_message"),
    [
        ("conda", "set version", "set release", "not a variable named version"),
        ("conda", "v{{ version }}", "v3.7.2", "no source URL depends on the version"),
        ("conda", "{{ sha }}", "{{ sha | lower }}", "not a literal"),
        ("conda", "set build", "set count", "no build number"),
        ("rattler", "context:", "package:\n  version: x\ncontext:", "first `version:`"),
        ("rattler", "number: 3", "number: ${{ n }}", "no build number"),
    ],
)
def test_version_bot_check_reports_each_rule(recipe_format, old_text, new_text, expected_message):
    text = RECIPES[recipe_format]
    assert check_bot_compatibility(text, recipe_format, "recipe") == []
    (finding,) = check_bot_compatibility(text.replace(old_text, new_text), recipe_format, "recipe")
    assert expected_message in finding.message
