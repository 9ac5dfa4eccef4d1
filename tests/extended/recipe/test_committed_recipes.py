"""The bare builders build the larger recipes of `recipes/`."""

from helpers.built_packages import run_rattler_build
from helpers.commands import PROJECT_ROOT
from helpers.recipes import (
    assert_onednn_packages_are_complete,
    assert_package_stores_scripts,
    prepare_committed_onednn_recipe,
    read_package_section,
    run_conda_build,
)


def test_conda_build_stores_scripts_in_each_output(tmp_path):
    recipe = prepare_committed_onednn_recipe(tmp_path, "conda")
    run_conda_build(recipe, tmp_path / "output", flags=["--no-test"])  # the stub would fail
    assert_onednn_packages_are_complete(tmp_path / "output/linux-64", recipe, "info/recipe/parent")


def test_rattler_build_stores_test_files_of_mklml(tmp_path):
    recipe = PROJECT_ROOT / "recipes/rattler/mklml-gnu"
    run_rattler_build(recipe, tmp_path / "output")
    (package,) = tmp_path.glob("output/linux-64/*.conda")
    assert_package_stores_scripts(package, recipe / ".files", "info/recipe/.files")
    files = read_package_section(package, "info") | read_package_section(package, "pkg")
    copies = [content for name, content in files.items() if name.endswith("tests/gemm.c")]
    assert copies == [(recipe / ".files/tests/gemm.c").read_bytes()] * 2
