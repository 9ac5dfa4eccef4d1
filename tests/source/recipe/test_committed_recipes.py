"""Bare rattler-build builds the committed oneDNN recipe from a stub source."""

from helpers.built_packages import run_rattler_build
from helpers.recipes import assert_onednn_packages_are_complete, prepare_committed_onednn_recipe


def test_rattler_build_stores_scripts_in_each_output(tmp_path):
    recipe = prepare_committed_onednn_recipe(tmp_path, "rattler")
    run_rattler_build(recipe, tmp_path / "output", flags=["--test=skip"])  # the stub would fail
    packages = tmp_path / "output/linux-64"
    assert_onednn_packages_are_complete(packages, recipe / ".files", "info/recipe/.files")
