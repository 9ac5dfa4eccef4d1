"""`dump_yaml` preserves values, and escapes user input."""

import jinja2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from toolkit.recipe.schema import Conditional, Verbatim
from toolkit.recipe.writers.yaml_dumper import Commented, dump_yaml

RECIPE_STRINGS = st.text("ae01._-+:#*'\"\\{}[],!&%@| ", max_size=6) | st.sampled_from(
    ["true", "No", "null", "~", "1e3", "0x1f", "two\nlines\n", "two\nlines"]
)
QUOTED_STRINGS = st.text(max_size=6).map(DoubleQuotedScalarString)
VALUES = st.recursive(
    RECIPE_STRINGS | QUOTED_STRINGS | st.integers() | st.booleans(),
    lambda children: (
        st.lists(children, min_size=1, max_size=3)
        | st.dictionaries(st.sampled_from(["a", "b"]), children, min_size=1)
    ),
    max_leaves=6,
)


def load_yaml(text):
    return YAML(typ="safe", pure=True).load(text)


@settings(derandomize=True, database=None, max_examples=400, deadline=None)
@given(VALUES)
def test_value_survives_round_trip(value):
    assert load_yaml(dump_yaml({"key": value}, list)) == {"key": value}


@pytest.mark.parametrize("value", ["ON", "OFF", "yes", "No", "3.10", "3.7.2"])
def test_yaml_1_1_booleans_and_versions_are_quoted(value):
    assert dump_yaml({"key": value}, list) == f'key: "{value}"\n'


@pytest.mark.parametrize("text", ["${{ 1 + 1 }}", "{% if %}", "a # [win]", "no", "é: \"'\\"])
def test_verbatim_text_survives_jinja(text):
    dumped = dump_yaml({"key": Verbatim(text)}, list)
    assert "# [" not in dumped
    assert jinja2.Template(load_yaml(dumped)["key"], variable_start_string="${{").render() == text


def test_comments_have_two_leading_spaces_and_empty_values_are_omitted():
    def expand_conditional(conditional):
        return [Commented(item, f"[{conditional.condition}]") for item in conditional.items]

    document = {
        "skip": Commented(True, "[win]"),
        "empty": {"list": [], "none": None},
        "run": ["a", Conditional("linux", ["b", "2.17"])],
    }
    assert dump_yaml(document, expand_conditional) == (
        'skip: true  # [win]\n\nrun:\n  - a\n  - b  # [linux]\n  - "2.17"  # [linux]\n'
    )
