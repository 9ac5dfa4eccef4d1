"""`init` preserves the old recipe's patches and options, or reports why it cannot."""

import json

import pytest
from helpers.feedstocks import (
    BUILD_TOOLS,
    OLD_SHA256,
    RECIPE_FILES,
    capture_state,
    commit_all,
    load_yaml,
    read_files,
    run_git,
    run_quick_init,
)
from helpers.stub_artifacts import write_files

pytestmark = pytest.mark.usefixtures("smithy_stub", "no_output_comparison")
RECIPE_TEMPLATE = f"""\
package:
  name: onednn
  version: "3.7.2"
source:
  - url: https://mirror.invalid/oneDNN.tar.gz
    sha256: {OLD_SHA256}
    patches: PATCHES
extra:
  recipe-maintainers: [alice]
"""
SECOND_SOURCE = "[]\n  - url: https://mirror.invalid/gtest.tgz\n    patches:\n      - z.patch"
LATIN1_CRLF_PATCH = b"--- a/README.md\n+++ b/README.md\n@@ -1 +1 @@\n-old\r\n+caf\xe9\r\n"


def format_patch(new_line):
    return f"--- a/README.md\n+++ b/README.md\n@@ -1 +1 @@\n-old\n+{new_line}\n"


def create_feedstock(root, recipe_format, patches_yaml, build_script="cmake ."):
    files = {
        "conda-forge.yml": f"conda_build_tool: {BUILD_TOOLS[recipe_format]}\n",
        RECIPE_FILES[recipe_format]: RECIPE_TEMPLATE.replace("PATCHES", patches_yaml),
        "recipe/build.sh": build_script,
        "recipe/z.patch": format_patch("z"),
        "recipe/fixes/a.diff": format_patch("a"),
        "recipe/fixes/z.patch": format_patch("another z"),
        "recipe/unused.patch": "notes",
    }
    commit_all(write_files(root, files))
    return root


@pytest.mark.usefixtures("linux_64_only")
@pytest.mark.parametrize("recipe_format", RECIPE_FILES)
def test_patches_are_migrated_in_order(recipe_format, tmp_path):
    patches_yaml = "\n      - z.patch\n      - fixes/a.diff"
    root = create_feedstock(tmp_path / "feedstock", recipe_format, patches_yaml)
    assert "recipe/unused.patch" in run_quick_init(root).stdout.splitlines()[-2]
    assert "Nothing to change" in run_quick_init(root).stdout
    run_quick_init(root, "--format=rattler")
    source = load_yaml(root / RECIPE_FILES["rattler"])["source"]
    assert source["patches"] == ["patches/z.patch", "patches/a.diff"]
    files = read_files(root)
    assert files["recipe/patches/z.patch"].decode() == format_patch("z")
    assert "recipe/z.patch" not in files
    assert "recipe/unused.patch" in files
    assert not run_git(root, "status", "--porcelain")


@pytest.mark.parametrize(
    ("recipe_format", "patches_yaml", "build_script", "expected_reason"),
    [
        ("rattler", "[{if: osx, then: z.patch}]", "", "under a condition"),
        ("conda", "\n      - z.patch  # [osx]", "", "under a condition"),
        ("conda", "\n      - z.patch  # [s390x]", "", "under a condition"),
        ("rattler", "[]", "patch -p1 <$RECIPE_DIR/z.patch", "build.sh applies it"),
        ("rattler", SECOND_SOURCE, "", "another source"),
        ("conda", SECOND_SOURCE, "", "another source"),
        ("rattler", "['${{ target_platform }}.patch']", "", "depends on more"),
        ("rattler", "[z.patch, fixes/z.patch]", "", "the same file name"),
        ("rattler", "[missing.patch]", "", "no such file"),
        ("rattler", "[unused.patch]", "", "contains no change"),
    ],
)
def test_patch_that_cannot_be_migrated_is_rejected(
    recipe_format, patches_yaml, build_script, expected_reason, tmp_path, monkeypatch
):
    monkeypatch.setattr("toolkit.feedstock.parsing.conda_build.PLATFORMS", ["linux-64", "osx-64"])
    root = create_feedstock(tmp_path / "feedstock", recipe_format, patches_yaml, build_script)
    old_state = capture_state(root)
    stderr = run_quick_init(root, exit_code=2).stderr
    assert "cannot migrate" in stderr
    assert expected_reason in stderr
    assert capture_state(root) == old_state


@pytest.mark.usefixtures("linux_64_only")
@pytest.mark.parametrize("recipe_format", RECIPE_FILES)
def test_second_init_preserves_options_that_no_flag_overrides(recipe_format, tmp_path):
    root = tmp_path / "feedstock"
    for name in "first", "second":
        (tmp_path / f"{name}.patch").write_text(format_patch(name))
    itt_arg, graph_arg = "-DONEDNN_ENABLE_ITT_TASKS=OFF", "-DONEDNN_BUILD_GRAPH=OFF"
    flags = f"--patch={tmp_path}/first.patch", f"--cmake-arg={itt_arg}", "--no-fast-build"
    run_quick_init(root, "--maintainer=a", f"--format={recipe_format}", "--profile=full", *flags)
    assert "Nothing to change" in run_quick_init(root).stdout
    flags = f"--patch={tmp_path}/second.patch", f"--cmake-arg={graph_arg}", "--format=rattler"
    run_quick_init(root, *flags)
    build_spec = json.loads((root / "recipe" / "spec.json").read_text())
    assert [patch["name"] for patch in build_spec["patches"]] == ["first.patch", "second.patch"]
    assert build_spec["cmake_args"] == [graph_arg]
    assert load_yaml(root / RECIPE_FILES["rattler"])["context"]["fast_build"] == "OFF"
    assert str(tmp_path) not in run_git(root, "log", "-p")
    (root / "recipe" / "spec.json").write_text("[")
    assert "spec.json must be a JSON object" in run_quick_init(root, exit_code=2).stderr


@pytest.mark.parametrize("profile", ["full", "conda-forge"])
def test_second_init_preserves_latin1_crlf_patch(profile, tmp_path):
    root, patch_path = tmp_path / "feedstock", tmp_path / "fix.patch"
    patch_path.write_bytes(LATIN1_CRLF_PATCH)
    profile_flag = f"--profile={profile}"
    run_quick_init(
        root, profile_flag, "--maintainer=ada", "--format=rattler", "--patch", patch_path
    )
    assert "Nothing to change" in run_quick_init(root, profile_flag).stdout
    run_quick_init(root, profile_flag, "--format=conda")
    for name in "patches/fix.patch", "git-apply/0001.diff":
        assert (root / "recipe" / name).read_bytes() == LATIN1_CRLF_PATCH
    assert "git-apply/apply.cmake" in (root / "recipe/build.sh").read_text()
