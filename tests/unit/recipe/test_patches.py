"""--patch, from the user's file to the recipe."""

import difflib
import hashlib

import pytest
from helpers.commands import run_toolkit
from helpers.git_patches import FIXTURE_DIRECTORY, SCENARIOS, create_source, format_patch
from helpers.stub_sources import create_stub_source
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from toolkit import api
from toolkit.model.build_spec import Patch
from toolkit.recipe.patches import compute_growth


def create_diff(old_lines, new_lines, path="src/a.cpp"):
    return "".join(difflib.unified_diff(old_lines, new_lines, f"a/{path}", f"b/{path}"))


def replace_lines(lines, replacements):
    return [replacements.get(line, line) for line in lines]


ORIGINAL_LINES = [f"line {number}\n" for number in range(40)]
FIXED_LINES = replace_lines(ORIGINAL_LINES, {"line 5\n": "first\n", "line 30\n": "second\n"})
FIX = create_diff(ORIGINAL_LINES, FIXED_LINES)
FOLLOW_UP = create_diff(FIXED_LINES, replace_lines(FIXED_LINES, {"first\n": "again\n"}))
LINE_LISTS = st.lists(st.sampled_from(["\n", "a\n", "-- x\n", "++ y\n", "@@ -1 +1 @@\n", "é\n"]))


@pytest.fixture
def project(tmp_path):
    """A directory with a `source`, which no test may change."""
    source = create_stub_source(tmp_path / "source")
    (source / "src").mkdir()
    (source / "src/a.cpp").write_text("".join(ORIGINAL_LINES))
    yield tmp_path
    assert (source / "src/a.cpp").read_text() == "".join(ORIGINAL_LINES)


def generate_with_patches(project, patches, exit_code=0):
    """`patches` has each file's name and content."""
    for name, content in patches.items():
        (project / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    flags = "--source=source", *(f"--patch={name}" for name in patches)
    return run_toolkit("gen-recipe", *flags, "--json", cwd=project, exit_code=exit_code)


def test_recipe_contains_patches_in_order(project):
    patches = {"z fix.patch": FIX, "a.diff": FOLLOW_UP}
    (spec,) = generate_with_patches(project, patches).json["specs"]
    sha256 = hashlib.sha256(FIX.encode()).hexdigest()
    assert spec["patches"][0] == {"name": "z fix.patch", "sha256": sha256}
    recipe = project / "recipes/rattler/onednn-gomp-noblas"
    paths = YAML().load(recipe / "recipe.yaml")["source"]["patches"]
    assert [(recipe / path).read_text() for path in paths] == [FIX, FOLLOW_UP]
    assert "patches/a.diff" in (project / "recipes/conda/onednn-gomp-noblas/meta.yaml").read_text()
    generate_with_patches(project, {})
    assert not list(project.glob("recipes/*/*/patches/*"))


@pytest.mark.parametrize(
    "saved_text",
    [FIX.replace("\n", "\r\n"), "\ufeff" + FIX, FIX.rstrip("\n")],
    ids=["crlf", "bom", "no final newline"],
)
def test_editor_conversions_do_not_change_patch(project, saved_text):
    expected = generate_with_patches(project, {"fix.patch": FIX}).json["specs"]
    assert generate_with_patches(project, {"fix.patch": saved_text}).json["specs"] == expected


def test_git_mail_is_accepted(project):
    mail = f"Subject: [PATCH] Fix\n\n- a list\n---\n src/a.cpp | 2 +-\n\n{FIX}-- \n2.39.5\n\n"
    assert generate_with_patches(project, {"0001-fix.patch": mail}).json["ok"]


@pytest.mark.parametrize(
    ("patches", "message"),
    [
        ({"x.patch": FIX.replace("-line 30", "-line thirty")}, "patch failed: src/a.cpp:28"),
        ({"x.patch": FIX.replace(" line 27", " other")}, "patch failed: src/a.cpp:28"),
        ({"late.patch": FOLLOW_UP, "fix.patch": FIX}, "late.patch does not apply"),
        ({"a.patch": FIX, "b.patch": FIX}, "b.patch does not apply"),
        ({"x.patch": FIX.replace("a.cpp", "gone.cpp")}, "gone.cpp: No such file"),
        ({"x.patch": FIX.replace("src/a.cpp", "../../a.cpp")}, "is outside the source"),
        ({"x.patch": "<html>"}, "contains no change"),
        ({"x.patch": FIX[:-20]}, "truncated"),
        ({"x.patch": f"Binary files a/x and b/x differ\n{FIX}"}, "binary file"),
        ({"x.patch": FIX.encode("utf-16")}, "not UTF-8"),
        ({"{{ x }}.patch": FIX}, "invalid file name"),
        ({"x.patch": FIX, "X.PATCH": FOLLOW_UP}, "twice"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_patch_is_rejected_with_reason(project, patches, message):
    assert message in generate_with_patches(project, patches, exit_code=2).stderr
    assert not (project / "recipes").exists()


@pytest.mark.parametrize(
    ("scenario", "path", "message"),
    [("rename", "b.h", "b.h: No such file"), ("crlf", "crlf.h", "CRLF line endings")],
)
def test_git_patch_for_another_source_is_rejected(tmp_path, scenario, path, message):
    source = create_source(tmp_path / "source")
    patch, _ = format_patch(source, SCENARIOS[scenario])
    (source / FIXTURE_DIRECTORY / path).unlink()
    with pytest.raises(api.InputError, match=message):
        api.generate(source=source, patch=[patch], output=tmp_path / "recipes")


@pytest.mark.parametrize("flags", [[], ["--no-binary"]])
def test_binary_git_patch_is_rejected(tmp_path, flags):
    source = create_source(tmp_path / "source")
    patch, _ = format_patch(source, [(r"printf '\0' >a.h", "Binary")], *flags)
    with pytest.raises(api.InputError, match="changes a binary file"):
        api.generate(source=source, patch=[patch], output=tmp_path / "recipes")


def test_patch_path_in_config_is_relative_to_config_file(tmp_path):
    (tmp_path / "fix.patch").write_text(FIX)
    (tmp_path / "toolkit.toml").write_text('patch = ["fix.patch"]\r\nno-fast-build = true\r\n')
    args = "gen-recipe", "--config", tmp_path / "toolkit.toml", "-o", tmp_path / "out", "--json"
    (spec,) = run_toolkit(*args, cwd="/").json["specs"]
    assert (spec["patches"][0]["name"], spec["fast_build"]) == ("fix.patch", False)


@settings(derandomize=True, database=None, max_examples=200, deadline=None)
@given(LINE_LISTS, LINE_LISTS)
def test_growth_equals_change_in_file_size(old_lines, new_lines):
    if old_lines != new_lines:
        expected = len("".join(new_lines).encode()) - len("".join(old_lines).encode())
        patch = Patch("p", "", create_diff(old_lines, new_lines))
        assert compute_growth([patch]) == {"src/a.cpp": expected}
