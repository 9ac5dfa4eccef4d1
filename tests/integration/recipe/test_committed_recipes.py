"""Bare rattler-build builds a recipe of `recipes/`, and stores the linked files' content."""

from helpers.built_packages import run_rattler_build
from helpers.commands import PROJECT_ROOT
from helpers.recipes import assert_package_stores_scripts, read_package_section


def test_rattler_build_stores_scripts_and_license_of_mutex(prebuilt_channel, tmp_path):
    recipe = PROJECT_ROOT / "recipes/rattler/openmp-mutex"
    run_rattler_build(recipe, tmp_path / "output", prebuilt_channel)
    (package,) = tmp_path.glob("output/linux-64/*.conda")
    assert_package_stores_scripts(package, recipe / ".files", "info/recipe/.files")
    info = read_package_section(package, "info")
    assert info["info/licenses/LICENSE"] == (recipe / ".files/LICENSE").read_bytes()
    assert b"info/" not in info["info/paths.json"]
