"""The workflows publish nothing before review, and run no package code with an upload key."""

import os
import re

import pytest
from helpers.commands import PROJECT_ROOT, run_command
from helpers.feedstocks import UPLOAD_KEY_PATTERN, commit_all, load_yaml, run_git

BUILD_WORKFLOW = PROJECT_ROOT / "ci/build-and-publish.yml"
BUMP_WORKFLOW = PROJECT_ROOT / "ci/bump.yml"
FEEDSTOCK_WORKFLOW = PROJECT_ROOT / "toolkit/feedstock/files/publish.yml"
parametrize_workflow = pytest.mark.parametrize(
    "workflow_path", [BUILD_WORKFLOW, FEEDSTOCK_WORKFLOW], ids=lambda path: path.name
)


def find_step(workflow_path, job_name, step_name):
    steps = load_yaml(workflow_path)["jobs"][job_name]["steps"]
    return next(step for step in steps if step.get("name") == step_name)


def run_step(step, temp_directory, cwd=None, **env):
    """Run a step as GitHub does, with stubs of `gh` and `toolkit` that print their arguments."""
    bin_directory = temp_directory / "bin"
    bin_directory.mkdir(exist_ok=True)
    for name in "gh", "toolkit":
        (bin_directory / name).write_text('#!/bin/sh\necho "$@"\n')
        (bin_directory / name).chmod(0o755)
    env["PATH"] = f"{bin_directory}{os.pathsep}{os.environ['PATH']}"
    return run_command("bash", "-e", "-c", step["run"], cwd=cwd, env=env, check=False)


def list_jobs_with_upload_keys(workflow_path):
    workflow = load_yaml(workflow_path)
    assert not UPLOAD_KEY_PATTERN.search(str(workflow["env"]))
    jobs = [job for job in workflow["jobs"].values() if UPLOAD_KEY_PATTERN.search(str(job))]
    assert jobs
    return jobs


@parametrize_workflow
def test_job_with_upload_keys_runs_no_package_code(workflow_path):
    for job in list_jobs_with_upload_keys(workflow_path):
        assert job["environment"] == "publish"
        scripts = "\n".join(step.get("run", "") for step in job["steps"])
        (command,) = re.findall(r"^toolkit .*", scripts, re.M)
        assert command.startswith("toolkit publish ")
        assert "--no-consumers" in command.split()
        assert sum(bool(UPLOAD_KEY_PATTERN.search(str(step))) for step in job["steps"]) == 1


@parametrize_workflow
def test_public_flag_is_passed_only_if_variable_is_true(workflow_path, tmp_path):
    for job in list_jobs_with_upload_keys(workflow_path):
        step = job["steps"][-1]
        assert step["env"]["PUBLIC"] == "${{ vars.PUBLISH_PUBLIC == 'true' && 'yes' || '' }}"
        assert "--public" not in run_step(step, tmp_path, PUBLIC="").stdout
        assert "--public" in run_step(step, tmp_path, PUBLIC="yes").stdout


def test_private_feedstock_publishes_only_from_main():
    for job in list_jobs_with_upload_keys(FEEDSTOCK_WORKFLOW):
        assert "github.ref == 'refs/heads/main'" in job["if"]
        assert "||" not in job["if"]


def test_tag_on_unmerged_commit_is_not_published(tmp_path):
    steps = load_yaml(BUILD_WORKFLOW)["jobs"]["publish"]["steps"]
    (step,) = (step for step in steps if "merged" in step.get("name", ""))
    root = tmp_path / "checkout"
    root.mkdir()
    (root / "file").write_text("reviewed")
    commit_all(root)
    run_git(root, "update-ref", "refs/remotes/origin/main", "HEAD")
    assert run_step(step, tmp_path, root, BRANCH="main").exit_code == 0
    (root / "file").write_text("not reviewed")
    commit_all(root)
    assert run_step(step, tmp_path, root, BRANCH="main").exit_code == 1


@pytest.mark.parametrize(
    ("fork", "config_text", "expected_owners"),
    [
        ("alice/feedstock", "{}", ["alice"]),
        ("forge/feedstock", "{}", []),
        ("Forge/Feedstock", "# upload_on_branch: main", []),
        ("forge/feedstock", "upload_on_branch: main", ["forge"]),
    ],
)
def test_bump_branch_is_pushed_only_where_it_is_not_uploaded(
    fork, config_text, expected_owners, tmp_path
):
    root, owners = tmp_path / "checkout", ("alice", "forge")
    root.mkdir()
    (root / "conda-forge.yml").write_text(config_text)
    commit_all(root)
    for owner in owners:
        run_git(tmp_path, "init", "-q", "--bare", f"{owner}/feedstock")
    step = find_step(BUMP_WORKFLOW, "bump", "Open a pull request")
    github_env = {"GITHUB_SERVER_URL": tmp_path, "GITHUB_REPOSITORY": "forge/feedstock"}
    result = run_step(step, tmp_path, root, FORK=fork, BRANCH="onednn-3.9", **github_env)
    refs = {owner: run_git(tmp_path / owner / "feedstock", "for-each-ref") for owner in owners}
    assert [owner for owner in owners if refs[owner]] == expected_owners
    assert result.exit_code == (0 if expected_owners else 1)
    assert all(f"--head {owner}:onednn-3.9" in result.stdout for owner in expected_owners)


@pytest.mark.parametrize("cache_url", ["", "redis://:pa$s'w@127.0.0.1:1"])
def test_build_step_passes_cache_url_by_variable_name(cache_url, tmp_path):
    step = find_step(BUILD_WORKFLOW, "build", "Build and test")
    env = {"FLAG": "--all", "CACHE": cache_url, "RUNNER_TEMP": tmp_path}
    args = run_step(step, tmp_path, tmp_path, **env).stdout.split()
    cache_args = ["--compile-cache=${CACHE}"] if cache_url else []
    assert args == ["build", "--all", "-o", "output", *cache_args]
