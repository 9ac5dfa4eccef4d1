import shutil

import pytest
from helpers import feedstock_scenarios as scenarios
from helpers.feedstock_fixtures import use_smithy_stub
from helpers.feedstocks import (
    NEW_SHA256,
    capture_state,
    commit_all,
    create_unrendered_feedstock,
    load_yaml,
    read_files,
    run_git,
    run_init,
)

pytestmark = pytest.mark.usefixtures("no_variant_limit")
FORGE_CONFIG = """\
# Merged without review.
bot:
  automerge: true
conda_build_tool: rattler-build
provider:
  linux_aarch64: default  # native
"""


def test_init_migrates_conda_forge_feedstock_with_real_conda_smithy(conda_forge_recipe, tmp_path):
    root = tmp_path / "onednn-feedstock"
    recipe_path = root / "recipe" / "recipe.yaml"
    shutil.copytree(conda_forge_recipe, root / "recipe")
    (root / "recipe" / "fix.patch").write_text("a patch\n")
    (root / "conda-forge.yml").write_bytes(FORGE_CONFIG.replace("\n", "\r\n").encode())
    commit_all(root)
    maintainers = load_yaml(recipe_path)["extra"]["recipe-maintainers"]

    result = run_init(root, "--platform=win-64", f"--maintainer=@bob,{maintainers[0].upper()}")

    recipe, files = load_yaml(recipe_path), read_files(root)
    assert recipe["extra"]["recipe-maintainers"] == [*maintainers, "bob"]
    assert (recipe["context"]["version"], recipe["context"]["build"]) == ("3.13.4", "1")
    assert recipe["source"]["sha256"] == NEW_SHA256
    expected_config = (FORGE_CONFIG + "test: native_and_emulated\n").replace("\n", "\r\n")
    assert files["conda-forge.yml"] == expected_config.encode()
    assert "recipe/fix.patch" in files
    assert "recipe/build-onednn.sh" not in files
    jobs = map(load_yaml, root.glob(".ci_support/win_64_*.yaml"))
    assert sorted(job["onednn_runtime"] for job in jobs) == [["tbb"], ["threadpool"], ["vcomp"]]
    assert run_git(root, "log", "--format=%s").splitlines()[1:] == ["Manual change"]
    assert not run_git(root, "status", "--porcelain")
    for text in "-  build: 0", "+  build: 1", "applies them: recipe/fix.patch", "onednn-dpcpp`":
        assert text in result.stdout


@pytest.mark.usefixtures("smithy_stub", "no_output_comparison")
def test_init_increments_build_number_only_if_recipe_changes(tmp_path):
    root, flags = tmp_path / "new" / "feedstock", ("--platform=linux-aarch64", "--no-lint")
    run_init(root, "--maintainer=alice", "--format=conda", *flags)
    old_state = capture_state(root)
    assert "Nothing to change" in run_init(root, *flags).stdout
    assert capture_state(root) == old_state
    result = run_init(root, "--format=rattler", *flags, "--json").json
    assert (result["build_number"], result["changes"]["recipe/meta.yaml"]) == ("1", "removed")
    assert load_yaml(root / "conda-forge.yml")["conda_build_tool"] == "rattler-build"
    assert run_init(root, "--onednn=3.10", "--no-lint", "--json").json["build_number"] == "0"


@pytest.mark.usefixtures("smithy_stub", "no_output_comparison", "linux_64_only")
def test_init_overwrites_no_user_data(tmp_path):
    assert "is not empty" in run_init(tmp_path, "--maintainer=a", exit_code=2).stderr
    env = {"RERENDER_ERROR": "no"}
    run_init(tmp_path / "new", "--maintainer=a", "--no-lint", env=env, exit_code=3)
    assert not (tmp_path / "new").exists()
    root = create_unrendered_feedstock(tmp_path / "feedstock")
    (root / "recipe" / "build.sh").write_text("user data")
    old_state = capture_state(root)
    assert "uncommitted changes in recipe/build.sh" in run_init(root, exit_code=2).stderr
    assert capture_state(root) == old_state
    shutil.rmtree(root / ".git")
    assert "not a git repository" in run_init(root, exit_code=2).stderr
    (root / "recipe" / "meta.yaml").write_text("package:\n  name: zlib\n")
    assert "is not a oneDNN feedstock" in run_init(root, exit_code=2).stderr


@pytest.fixture(scope="module")
def full_feedstock(tmp_path_factory):
    """The root and the result of `init` for the full profile on six platforms, without CI files."""
    directory = tmp_path_factory.mktemp("full")
    with use_smithy_stub(directory / "smithy-stub"):
        return scenarios.init_full_profile(directory, "rattler")


def test_public_feedstock_excludes_variants_that_need_private_packages(full_feedstock):
    scenarios.assert_intel_variants_are_excluded(full_feedstock[1])


def test_each_platform_has_runtime_pin_and_consumer_tests(full_feedstock):
    scenarios.assert_outputs_have_runtime_pins_and_tests(full_feedstock[0])


def test_gen_recipe_generates_same_recipe_as_init(full_feedstock, tmp_path):
    scenarios.assert_gen_recipe_matches_feedstock(full_feedstock[0], "rattler", tmp_path)
