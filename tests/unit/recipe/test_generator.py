"""`gen-recipe` writes complete recipes, and preserves manual edits."""

import hashlib
from dataclasses import replace

import pytest
from helpers.commands import run_command, run_toolkit
from helpers.recipes import read_files

from toolkit.model.build_spec import BuildPlan
from toolkit.model.release import get_upstream_release
from toolkit.model.variant import QUICK_BUILD_KEY, list_variants
from toolkit.recipe.renderer import FORMATS, render_onednn_recipe


def test_output_lists_files_and_is_equal_for_equivalent_flags(tmp_path):
    stdout = run_toolkit("gen-recipe", "--omp=gnu", "-o", tmp_path / "a").stdout
    for token in "gomp", "none", "2.17", "3.7.2", "meta.yaml", "variants.yaml":
        assert token in stdout
    run_toolkit("gen-recipe", "--omp", " GOMP,", "--onednn=v3.7.2", "-o", f"{tmp_path}/b é/")
    assert read_files(tmp_path / "a") == read_files(tmp_path / "b é")
    assert not [path for path in tmp_path.rglob("*") if path.is_symlink()]


def test_manual_edit_is_preserved_without_force(tmp_path):
    run_toolkit("gen-recipe", cwd=tmp_path)
    script = tmp_path / "recipes/conda/onednn-gomp-noblas/build.sh"
    script.write_text(script.read_text() + "# edited\n")
    edited_files = read_files(tmp_path)
    assert "build.sh" in run_toolkit("gen-recipe", "--check", cwd=tmp_path, exit_code=1).stdout
    result = run_toolkit("gen-recipe", "--glibc=2.28", cwd=tmp_path, exit_code=2)
    assert "edited by hand" in result.stderr
    assert read_files(tmp_path) == edited_files
    run_toolkit("gen-recipe", "--force", cwd=tmp_path)
    assert "# edited" not in script.read_text()


def test_crlf_checkout_is_not_treated_as_edit(tmp_path):
    run_toolkit("gen-recipe", cwd=tmp_path)
    for name, content in read_files(tmp_path).items():
        (tmp_path / name).write_bytes(content.replace(b"\n", b"\r\n"))
    run_toolkit("gen-recipe", "--check", cwd=tmp_path)
    result = run_toolkit("gen-recipe", "--onednn=3.10", "--json", cwd=tmp_path)
    assert {name.rpartition(".")[2] for name in result.json["written"]} == {"yaml"}
    assert result.stderr.count("\n") == 1
    assert "has not been built" in result.stderr


def test_unwritable_output_directory_is_named_in_error(tmp_path):
    (tmp_path / "file").touch()
    assert "file" in run_toolkit("gen-recipe", "-o", tmp_path / "file", exit_code=2).stderr


def test_manifest_entry_outside_directory_is_not_deleted(tmp_path):
    recipe = tmp_path / "conda/onednn-gomp-noblas"
    recipe.mkdir(parents=True)
    (tmp_path / "outside").touch()
    (recipe / "link").symlink_to(tmp_path)
    names = "../../outside", "link/outside", tmp_path / "outside", "..", "."
    empty_hash = hashlib.sha256().hexdigest()
    (recipe / ".generated").write_text("".join(f"{empty_hash}  {name}\n" for name in names))
    run_toolkit("gen-recipe", "--format=conda", "-o", tmp_path)
    assert (tmp_path / "outside").exists()


@pytest.mark.parametrize("recipe_format", FORMATS)
def test_only_quick_recipe_has_quick_markers(recipe_format):
    plan = BuildPlan((list_variants()[0],), get_upstream_release(None))
    release_text, quick_text = (
        "".join(render_onednn_recipe(replace(plan, quick=quick), recipe_format).values())
        for quick in (False, True)
    )
    for marker in f"{QUICK_BUILD_KEY}: true", "Unoptimized test build":
        assert marker in quick_text
        assert marker not in release_text


@pytest.mark.parametrize("flags", [[], ["--fast-build", "--cmake-arg=-DONEDNN_VERBOSE=OFF"]])
def test_conda_forge_template_renders_only_requested_steps(tmp_path, flags):
    args = "--profile=conda-forge", "--format=conda", "-o", tmp_path, "--json"
    (recipe,) = run_toolkit("gen-recipe", *args, *flags).json["recipes"]
    run_command("bash", "-n", f"{recipe}/build.sh")
    script = read_files(tmp_path / recipe)["build.sh"].decode()
    for text in "hook.cmake", "hash-source", "plan-units", "smoke-test":
        assert (text in script) == bool(flags)
    assert "git-apply" not in script
