"""The conda-forge profile, and the migration of conda-forge's recipe to it."""

import json
from pathlib import Path

import pytest
from helpers import feedstock_scenarios as scenarios
from helpers.commands import run_command, run_toolkit
from helpers.feedstock_fixtures import use_smithy_stub
from helpers.feedstocks import (
    RECIPE_FILES,
    commit_all,
    create_conda_forge_feedstock,
    create_unrendered_feedstock,
    load_yaml,
    read_files,
    run_init,
    run_quick_init,
)
from helpers.stub_artifacts import create_conda_package

from toolkit.artifacts import CondaPackage, CorruptArtifactError
from toolkit.artifacts.build_metadata import read_build_spec
from toolkit.consumers.post_build import create_compiler_env
from toolkit.core.context import Context
from toolkit.recipe.metadata import render_variant_metadata

pytestmark = pytest.mark.usefixtures("smithy_stub", "no_variant_limit")
VARIANT_FILE = "recipe/conda_build_config.yaml"
PATCH = "--- a/README.md\n+++ b/README.md\n@@ -1 +1 @@\n-a\n+b\n"


@pytest.fixture(scope="module")
def migration(conda_forge_recipe, tmp_path_factory):
    directory = tmp_path_factory.mktemp("migration")
    with use_smithy_stub(directory / "smithy-stub"):
        return scenarios.migrate_conda_forge_feedstock(conda_forge_recipe, directory, "rattler")


def test_migration_preserves_packages(migration):
    scenarios.assert_migration_preserves_packages(migration)


def test_migrated_recipe_is_minimal(migration):
    scenarios.assert_migrated_recipe_is_minimal(migration)


def test_migration_preserves_custom_variant_keys(migration):
    assert "# use a docker image" in (migration.root / VARIANT_FILE).read_text()
    assert "2.28" in load_yaml(migration.root / VARIANT_FILE)["c_stdlib_version"]


def test_migration_reports_and_commits_behavior_changes(migration):
    scenarios.assert_migration_reports_behavior_changes(migration)


def test_migration_is_idempotent_and_bumpable(migration):
    scenarios.assert_migration_is_idempotent_and_bumpable(migration)


def test_migration_to_full_profile_reports_removed_features(conda_forge_recipe, tmp_path):
    root = create_conda_forge_feedstock(conda_forge_recipe, tmp_path / "feedstock")
    script_path = root / "recipe" / "build-onednn.sh"
    script = script_path.read_text().replace("-GNinja", "-GNinja -DONEDNN_VERBOSE=OFF")
    script_path.write_text(script)
    commit_all(root)
    stdout = run_init(root, "--profile=full", "--no-lint", "--dry-run").stdout
    for expected in (
        "- The sycl builds no longer produce `onednn` and `onednn-dpcpp`.",
        "now produce `libonednn`",
        "are now built for glibc 2.17, not 2.28",
        "no longer run upstream's tests",
        "no longer sets `ONEDNN_VERBOSE`",
        "now constrain `llvm-openmp <0a0`",
        "The variant file no longer sets `docker_image`",
        "The fast build is on",
    ):
        assert expected in stdout


@pytest.mark.usefixtures("linux_64_only")
def test_generated_recipe_keeps_its_profile_by_default(tmp_path):
    root = create_unrendered_feedstock(tmp_path / "feedstock", "rattler")
    assert run_quick_init(root, "--json").json["profile"] == "full"
    result = run_quick_init(root, "--json", "--profile=conda-forge").json
    assert "no longer produce `libonednn`" in "".join(result["behaviour"])
    assert result["changes"]["recipe/variants.yaml"] == "removed"


@pytest.mark.usefixtures("linux_64_only", "no_output_comparison")
@pytest.mark.parametrize("recipe_format", RECIPE_FILES)
def test_options_add_their_files_and_are_preserved(recipe_format, tmp_path):
    root, cmake_arg = tmp_path / "feedstock", "-DONEDNN_ENABLE_ITT_TASKS=OFF"
    (tmp_path / "fix.patch").write_text(PATCH)
    flags = f"--patch={tmp_path}/fix.patch", f"--cmake-arg={cmake_arg}", "--fast-build"
    run_quick_init(root, *flags, "--maintainer=a", f"--format={recipe_format}")
    assert "Nothing to change" in run_quick_init(root).stdout
    files = read_files(root / "recipe")
    assert {"patches/fix.patch", "cmake/fast-build.cmake", "cmake/options.cmake"} <= files.keys()
    assert json.loads(files["spec.json"])["cmake_args"] == [cmake_arg]
    assert b"cmake/hook.cmake" in files["build.sh"]
    assert "The fast build is off" in run_quick_init(root, "--no-fast-build").stdout
    assert not [name for name in read_files(root / "recipe") if "fast" in name]


@pytest.mark.usefixtures("linux_64_only")
def test_old_glibc_excludes_sycl(conda_forge_recipe, tmp_path):
    root = create_conda_forge_feedstock(conda_forge_recipe, tmp_path / "feedstock")
    stdout = run_init(root, "--glibc=2.17", "--no-lint").stdout
    assert "excluded sycl_noblas: its compiler requires glibc 2.28" in stdout
    assert "built for glibc 2.17, not 2.28" in stdout


def test_sycl_can_be_selected_alone(tmp_path):
    result = run_toolkit("gen-recipe", "--threading=sycl", "--json", cwd=tmp_path).json
    (build_spec,), (recipe_directory, _) = result["specs"], result["recipes"]
    assert build_spec["variant"] == "sycl_noblas"
    assert (build_spec["profile"], build_spec["glibc"]) == ("conda-forge", "2.28")
    pins = load_yaml(tmp_path / recipe_directory / "conda_build_config.yaml")
    assert (pins["c_stdlib_version"], pins["c_compiler"]) == (["2.28"], ["gcc"])
    run_init(tmp_path / "feedstock", "--maintainer=a", "--threading=sycl", "--no-lint")
    assert load_yaml(tmp_path / "feedstock" / VARIANT_FILE)["onednn_selector"] == ["dpcpp"]


def test_upstream_tests_and_gpu_kernels_can_be_disabled(tmp_path):
    """The full profile disables the tests by default, and drops that argument as redundant."""
    cmake_args = ["-DONEDNN_BUILD_TESTS=OFF", "-DONEDNN_GPU_VENDOR=GENERIC"]
    flags = [f"--cmake-arg={cmake_arg}" for cmake_arg in cmake_args]
    result = run_toolkit("gen-recipe", "--threading=sycl", *flags, "--json", cwd=tmp_path).json
    assert result["specs"][0]["cmake_args"] == cmake_args


@pytest.fixture(scope="module")
def compiler_env():
    with Context() as context:
        return create_compiler_env(context)


def create_profile_package(directory, variant, info_files):
    """Return a package that is recognized as built by the conda-forge profile."""
    files, build_string = {"share/onednn/tests/consumer.cpp": ""}, f"{variant}_h1234567_0"
    path = create_conda_package(directory, files, "onednn", "3.7.2", build_string, info=info_files)
    return CondaPackage(path)


@pytest.mark.parametrize(
    ("option", "gpu_runtime", "expected_graph"),
    [
        ("GPU_VENDOR=GENERIC", "SYCL", "OFF"),
        ("GPU_VENDOR=GENERIC", "NONE", "ON"),  # the other jobs of the same recipe
        ("GPU_VENDOR=INTEL", "SYCL", "ON"),
        ("ENABLE_PRIMITIVE=MATMUL;REORDER", "NONE", "OFF"),
        ("ENABLE_PRIMITIVE=ALL", "NONE", "ON"),
    ],
)
def test_graph_api_is_disabled_where_it_cannot_be_built(
    option, gpu_runtime, expected_graph, compiler_env, tmp_path
):
    flags = "--threading=sycl", "--format=rattler", f"--cmake-arg=-DONEDNN_{option}"
    (recipe_directory,) = run_toolkit("gen-recipe", *flags, "--json", "-o", tmp_path).json[
        "recipes"
    ]
    (tmp_path / "cmake").mkdir()
    (tmp_path / "cmake/options.cmake").write_text(
        'option(ONEDNN_BUILD_GRAPH "" ON)\n'
        'set(DNNL_GPU_VENDOR NONE CACHE STRING "")\n'
        'set(DNNL_ENABLE_PRIMITIVE ALL CACHE STRING "")\n'
    )
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(oneDNN NONE)\ninclude(cmake/options.cmake)\n"
    )
    hook_flag = f"-DCMAKE_PROJECT_oneDNN_INCLUDE={recipe_directory}/cmake/hook.cmake"
    command = "cmake", "-GNinja", "-L", "-S", tmp_path, "-B", tmp_path / "build", hook_flag
    result = run_command(*command, f"-DDNNL_GPU_RUNTIME={gpu_runtime}", env=compiler_env)
    assert f"ONEDNN_BUILD_GRAPH:BOOL={expected_graph}" in result.stdout

    # verify must expect the same headers, wherever the builder has stored the recipe.
    variant = "sycl_noblas" if gpu_runtime == "SYCL" else "gomp_noblas"
    spec_text = Path(recipe_directory, "spec.json").read_text()
    for directory_name in "recipe", "recipe/parent":
        info_files = {f"info/{directory_name}/spec.json": spec_text}
        build_spec = read_build_spec(create_profile_package(tmp_path, variant, info_files))
        headers = json.loads(render_variant_metadata([build_spec]))[variant]["headers"]
        assert ("oneapi/dnnl/dnnl_graph.hpp" in headers) == (expected_graph == "ON")


def test_corrupt_spec_file_in_package_is_reported(tmp_path):
    info_files = {"info/recipe/spec.json": '{"cmake_args": 1}'}
    with pytest.raises(CorruptArtifactError, match=r"spec\.json is not valid"):
        read_build_spec(create_profile_package(tmp_path, "gomp_noblas", info_files))
