"""Migration, bumping and private feedstocks, with the real conda-smithy."""

import pytest
from helpers import feedstock_scenarios as scenarios
from helpers.feedstocks import (
    RECIPE_FILES,
    load_yaml,
    read_ci_jobs,
    run_actionlint,
    run_git,
    run_init,
)

from toolkit.model.variant import list_variants

VARIANT_FILE = "recipe/conda_build_config.yaml"


@pytest.fixture(scope="module", params=RECIPE_FILES)
def migration(request, conda_forge_recipe, tmp_path_factory):
    directory = tmp_path_factory.mktemp("migration")
    return scenarios.migrate_conda_forge_feedstock(conda_forge_recipe, directory, request.param)


def test_migration_preserves_packages_and_jobs(migration):
    scenarios.assert_migration_preserves_packages(migration)
    old_job_count = sum(output.name == "onednn" for output in migration.old_packages)
    assert sum(migration.result["jobs"].values()) == old_job_count == 14
    # A key that is missing from a job would come from the recipe's variant file, unzipped.
    zipped_keys = set(load_yaml(migration.root / VARIANT_FILE)["zip_keys"][0])
    for job_path in migration.root.glob(".ci_support/*.yaml"):
        assert zipped_keys <= load_yaml(job_path).keys()


def test_migrated_recipe_is_minimal(migration):
    scenarios.assert_migrated_recipe_is_minimal(migration)


def test_migration_preserves_glibc_and_docker_image(migration):
    for job in map(load_yaml, migration.root.glob(".ci_support/linux_*.yaml")):
        is_x86 = job["target_platform"] == ["linux-64"]
        assert job["c_stdlib_version"] == ["2.28" if is_x86 else "2.17"]
        assert job["docker_image"][0].endswith("alma-x86_64:8") == is_x86
    assert "# use a docker image" in (migration.root / VARIANT_FILE).read_text()


def test_migration_reports_and_commits_behavior_changes(migration):
    scenarios.assert_migration_reports_behavior_changes(migration)


def test_migration_is_idempotent_and_bumpable(migration):
    scenarios.assert_migration_is_idempotent_and_bumpable(migration)


@pytest.mark.parametrize("recipe_format", RECIPE_FILES)
def test_bump_changes_only_three_lines_of_edited_feedstock(recipe_format, tmp_path):
    scenarios.assert_bump_changes_three_lines(tmp_path / "feedstock", recipe_format)


def test_private_feedstock_builds_every_variant_and_uploads_to_its_channel(tmp_path):
    root, channel_url = tmp_path / "private", "https://packages.invalid/team"
    flags = "--maintainer=alice", "--platform=linux-64", f"--channel={channel_url}/"
    assert "Add --to" in run_init(root, *flags, exit_code=2).stderr
    result = run_init(root, *flags, f"--to=artifactory+{channel_url}", "--json").json
    assert result["left_out"].keys() == {"sycl_noblas"}
    job_paths = read_ci_jobs(root)["linux-64"]
    assert job_paths.keys() == {variant.name for variant in list_variants()} - {"sycl_noblas"}
    job = load_yaml(job_paths["iomp5_mklml"])
    assert job["channel_sources"] == [f"{channel_url},conda-forge"]
    assert job["channel_targets"] == [f"{channel_url} main"]
    build_workflow = load_yaml(root / ".github/workflows/conda-build.yml")
    assert list(build_workflow["on"]) == ["workflow_call"]
    matrix = build_workflow["jobs"]["build"]["strategy"]["matrix"]["include"]
    assert {entry["UPLOAD_PACKAGES"] for entry in matrix} == {"False"}
    workflow_name = ".github/workflows/publish.yml"
    assert load_yaml(root / workflow_name)["env"]["TO"] == f"artifactory+{channel_url}"
    assert workflow_name in run_git(root, "ls-files")
    run_actionlint(root / workflow_name, cwd=root)
    assert "private feedstock" in run_init(root, exit_code=2).stderr
