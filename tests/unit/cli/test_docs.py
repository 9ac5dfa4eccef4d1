"""The manual's commands are accepted, and its links resolve."""

import re
import sys

import pytest
from helpers.commands import PROJECT_ROOT, run_command, run_toolkit
from helpers.guide_runner import extract_code_blocks, parse_toolkit_commands

from toolkit.cli.parser import COMMANDS, create_parser
from toolkit.model.command_settings import VariantSettings
from toolkit.model.selection import select_variants
from toolkit.model.settings import SETTINGS, parse_setting

PAGES = [*sorted(PROJECT_ROOT.glob("*.md")), *sorted(PROJECT_ROOT.glob("docs/**/*.md"))]


@pytest.fixture(scope="module")
def parser():
    return create_parser(COMMANDS)[0]


def list_anchors(page_path):
    headings = re.findall(r"^#+ (.*)", page_path.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page_path", PAGES, ids=lambda path: path.name)
def test_documented_commands_are_accepted(page_path, parser, tmp_path):
    for args in parse_toolkit_commands("".join(extract_code_blocks(page_path.read_text(), "sh"))):
        values = {
            key: parse_setting(key, raw_value)
            for key, raw_value in vars(parser.parse_args(args)).items()
            if key in SETTINGS and raw_value is not None
        }
        variant_values = {key: values.get(key) for key in VariantSettings.get_flag_keys()}
        assert select_variants(VariantSettings.merge({}, variant_values))
        if args[0] in ("variants", "gen-recipe", "completion"):
            run_toolkit(*args, cwd=PROJECT_ROOT if "--check" in args else tmp_path)


@pytest.mark.parametrize("page_path", PAGES, ids=lambda path: path.name)
def test_relative_links_resolve(page_path):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page_path.read_text()):
        assert anchor in ["", *list_anchors(page_path.parent / (target or page_path.name))], target


def test_settings_page_is_up_to_date():
    expected = run_command(sys.executable, PROJECT_ROOT / "ci/settings_page.py").stdout
    actual = (PROJECT_ROOT / "docs/settings.md").read_text()
    assert actual == expected, "run: python ci/settings_page.py > docs/settings.md"


def test_config_example_is_accepted(tmp_path):
    page = (PROJECT_ROOT / "docs/configuration.md").read_text()
    (tmp_path / "toolkit.toml").write_text(extract_code_blocks(page, "toml")[0])
    options = run_toolkit("gen-recipe", "--json", cwd=tmp_path).json["options"]
    assert (options["runtime"], options["glibc"]) == ("gomp, iomp5", "2.28")
