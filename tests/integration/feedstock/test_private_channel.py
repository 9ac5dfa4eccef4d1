"""Private feedstocks, and the workflows that users copy."""

import pytest
from helpers.commands import PROJECT_ROOT
from helpers.feedstocks import (
    UPLOAD_KEY_PATTERN,
    commit_all,
    load_yaml,
    run_actionlint,
    run_git,
    run_init,
    run_quick_init,
)

pytestmark = pytest.mark.usefixtures("smithy_stub", "no_output_comparison")


def test_workflow_templates_pass_actionlint(tmp_path):
    workflow_paths = sorted((PROJECT_ROOT / "ci").glob("*.yml"))
    assert {"build-and-publish.yml", "bump.yml"} <= {path.name for path in workflow_paths}
    run_actionlint(*workflow_paths)
    text = (PROJECT_ROOT / "ci" / "bump.yml").read_text()
    (tmp_path / "broken.yml").write_text(text.replace('"$VERSION"', "$VERSION"))
    assert "SC2086" in run_actionlint(tmp_path / "broken.yml", check=False).stdout


def test_private_feedstock_commits_its_channel_and_publish_workflow(tmp_path):
    root, channel_url = tmp_path / "private", "https://packages.invalid/team"
    flags = "--maintainer=alice", f"--channel={channel_url}/", f"--to=artifactory+{channel_url}"
    assert run_quick_init(root, *flags, "--json").json["left_out"].keys() == {"sycl_noblas"}
    variant_config = load_yaml(root / "recipe/variants.yaml")
    assert variant_config["channel_sources"][0]["then"] == f"{channel_url},conda-forge"
    assert variant_config["channel_targets"] == [f"{channel_url} main"]
    workflow_name = ".github/workflows/publish.yml"
    assert load_yaml(root / workflow_name)["env"]["TO"] == f"artifactory+{channel_url}"
    assert workflow_name in run_git(root, "ls-files")
    assert "private feedstock" in run_init(root, exit_code=2).stderr


def test_builds_for_s3_channel_do_not_get_upload_key(tmp_path):
    root = tmp_path / "private"
    flags = "--maintainer=a", "--channel=s3://bucket/c", "--no-lint"
    run_init(root, *flags)
    config_path = root / "conda-forge.yml"
    secrets = load_yaml(config_path)["secrets"]
    assert not any(UPLOAD_KEY_PATTERN.match(f"secrets.{name}") for name in secrets)
    assert load_yaml(config_path)["upload_on_branch"] == "main"
    config_path.write_text(config_path.read_text().replace("CHANNEL_AWS", "AWS"))
    commit_all(root)
    run_init(root, *flags)
    assert sorted(load_yaml(config_path)["secrets"]) == sorted(secrets)


def test_artifact_setting_matches_installed_conda_smithy(tmp_path):
    root = tmp_path / "private"
    flags = "--maintainer=a", "--channel=file:///channel", "--no-lint"
    run_init(root, *flags)
    assert load_yaml(root / "conda-forge.yml")["github_actions"]["store_build_artifacts"] == "true"
    schema_path = tmp_path / "lib/python3.13/site-packages/conda_smithy/data/conda-forge.json"
    schema_path.parent.mkdir(parents=True)
    schema_path.write_text('{"properties": {"workflow_settings": {}}}')
    run_init(root, *flags)
    config = load_yaml(root / "conda-forge.yml")
    assert config["workflow_settings"] == {"store_build_artifacts": "true"}
    assert "store_build_artifacts" not in config["github_actions"]
