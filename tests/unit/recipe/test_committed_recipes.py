"""`recipes/` is current, contains no copy of a file, and survives `gen-recipe`."""

import runpy
import sys
from collections import Counter

import pytest
from helpers.commands import PROJECT_ROOT, run_command, run_toolkit
from helpers.recipes import copy_committed_recipes, read_files

from toolkit.recipe.scripts import FILES_DIRECTORY

UPDATE_SCRIPT = PROJECT_ROOT / "ci/update_recipes.py"


@pytest.mark.parametrize("flag", ["--all", "--threading=tbb,threadpool,seq"])
def test_committed_recipes_pass_gen_recipe_check(flag):
    assert (
        run_toolkit("gen-recipe", flag, "--check", "--json", cwd=PROJECT_ROOT).json["stale"] == []
    )


def test_committed_recipes_match_update_script():
    assert run_command(sys.executable, UPDATE_SCRIPT, "--check").stdout == ""


def test_update_script_replaces_copy_without_following_links(tmp_path):
    script = runpy.run_path(UPDATE_SCRIPT)
    directories = {path.relative_to(PROJECT_ROOT) for path in PROJECT_ROOT.glob("recipes/*/*")}
    expected = script["read_tree"](PROJECT_ROOT, directories)
    recipes = copy_committed_recipes(tmp_path)
    scripts = read_files(tmp_path / "toolkit")
    build_script = recipes / "conda/onednn/build.sh"
    build_script.unlink()
    build_script.write_bytes(scripts["recipe/files/onednn/build.sh"])
    assert script["read_tree"](tmp_path, directories) != expected
    script["write_tree"](tmp_path, expected)
    assert script["read_tree"](tmp_path, directories) == expected
    assert read_files(tmp_path / "toolkit") == scripts


def test_committed_recipes_contain_no_duplicate_content():
    # A user's gen-recipe may add other selections of oneDNN, which git ignores.
    user_directories = set(PROJECT_ROOT.glob("recipes/*/onednn-*"))
    user_directories -= set(PROJECT_ROOT.glob("recipes/*/onednn-tbb-threadpool-seq-noblas"))
    paths = [p for p in PROJECT_ROOT.glob("recipes/**/*") if user_directories.isdisjoint(p.parents)]
    assert [path for path in paths if not path.exists()] == []
    contents = {p: p.read_bytes() for p in paths if p.is_file() and not p.is_symlink()}
    assert len(contents) > 12
    copy_counts = Counter([*contents.values(), *read_files(FILES_DIRECTORY).values()])
    assert [path for path, content in contents.items() if copy_counts[content] > 1] == []


def test_gen_recipe_replaces_link_and_preserves_its_target(tmp_path):
    recipes = copy_committed_recipes(tmp_path)
    (tmp_path / "toolkit/recipe/files/onednn/build.sh").write_text("# another version\n")
    targets = read_files(tmp_path / "toolkit"), read_files(recipes / "shared")
    flags = "--all", "--glibc=2.28", "--cmake-arg=-DONEDNN_VERBOSE=OFF", "-o", recipes
    run_toolkit("gen-recipe", *flags, "--check", exit_code=1)
    run_toolkit("gen-recipe", *flags, "--force")
    assert (read_files(tmp_path / "toolkit"), read_files(recipes / "shared")) == targets
    for directory in recipes / "conda/onednn", recipes / "rattler/onednn/.files":
        assert "ONEDNN_VERBOSE" in (directory / "spec.json").read_text()
        assert not (directory / "build.sh").is_symlink()
        assert (directory / "sbom.py").is_symlink()
    run_toolkit("gen-recipe", *flags, "--check")


def test_gen_recipe_deletes_dangling_link_of_removed_script(tmp_path):
    recipe = copy_committed_recipes(tmp_path) / "conda/onednn"
    (recipe / "removed.py").symlink_to("missing.py")
    with (recipe / ".generated").open("a") as manifest:
        manifest.write(f"{'0' * 64}  removed.py\n")
    run_toolkit("gen-recipe", "--all", "--format=conda", cwd=tmp_path)
    assert not (recipe / "removed.py").is_symlink()
