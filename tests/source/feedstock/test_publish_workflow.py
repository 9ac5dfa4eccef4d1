"""A private feedstock's workflow, from its jobs' artifacts to an installable channel."""

import fnmatch
import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from helpers.commands import run_command, run_toolkit
from helpers.feedstocks import load_yaml, read_ci_jobs, run_init
from helpers.variant_packages import make_variant_packages

from toolkit.conda import tools
from toolkit.core.context import Context

VARIANTS = {"linux-64": "gomp_noblas", "osx-arm64": "libomp_noblas", "win-64": "vcomp_noblas"}


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A feedstock that conda-smithy rendered, reduced to one job for each platform."""
    root = tmp_path_factory.mktemp("private") / "onednn-feedstock"
    flags = "--maintainer=a", f"--platform={','.join(VARIANTS)}", "--channel=file:///channel"
    run_init(root, *flags, "--no-lint")
    for platform, job_paths in read_ci_jobs(root).items():
        for variant, job_path in job_paths.items():
            if variant != VARIANTS[platform]:
                job_path.unlink()
    return root


@pytest.fixture(scope="module")
def shell_env():
    with Context() as context:
        prefix = tools.ensure_environment(context, "zip", "unzip", "zstd")
    search_path = prefix / "bin", Path(sys.executable).parent, os.environ["PATH"]
    return {"PATH": os.pathsep.join(map(str, search_path))}


@pytest.fixture
def build_directories(source_channel, tmp_path):
    """The output of each platform's job. Linux's packages are real, and the others are stubs."""
    directories = {platform: tmp_path / "jobs" / platform / "bld" for platform in VARIANTS}
    for platform, directory in directories.items():
        for name in platform, "broken", "bld/work/linux-64":
            (directory / name).mkdir(parents=True)
        (directory / "broken" / "onednn-0-failed_0.conda").write_text("failed its tests")
        (directory / "bld/work/linux-64/notes.txt").write_text("not a package")
        if platform != "linux-64":
            make_variant_packages(directory / platform, platform)
    for package_path in source_channel.glob(f"linux-64/*onednn*-{VARIANTS['linux-64']}_*"):
        shutil.copy(package_path, directories["linux-64"] / "linux-64")
    return directories


def upload_zip(checkout, platform, build_directory, artifact_store, env):
    """Use conda-smithy's script. Its Windows version includes the directory, and no job name."""
    artifact_directory = artifact_store / f"conda_pkgs_1_{platform}"
    artifact_directory.mkdir(parents=True)
    if platform == "win-64":
        zip_path = artifact_directory / "onednn-feedstock_conda_pkgs_.zip"
        run_command(
            "zip", "-r", zip_path, build_directory.name, cwd=build_directory.parent, env=env
        )
        return
    job_env = {"CI_RUN_ID": "1", "CONFIG": platform, "BLD_ARTIFACT_PREFIX": "conda_pkgs", "CI": ""}
    job_env |= {"CONDA_BLD_DIR": build_directory, "ARTIFACT_STAGING_DIR": artifact_directory}
    run_command(".scripts/create_conda_build_artifacts.sh", cwd=checkout, env=env | job_env)


def upload_tar(checkout, platform, build_directory, artifact_store, env):
    """Since August 2026, conda-smithy names the artifact after its only file."""
    name = f"onednn-feedstock_conda_pkgs_1_{platform}.tar.zst"
    (artifact_store / name).mkdir(parents=True)
    tar_path = artifact_store / name / name
    run_command("tar", "--zstd", "-cf", tar_path, platform, "broken", cwd=build_directory, env=env)


def run_publish_job(checkout, artifact_store, workspace, channel, env):
    """Run the job's scripts and emulate its two actions. Return the last script's result."""
    workspace.mkdir()
    env = env | {"TO": channel.as_uri(), "CHANNEL": channel.as_uri(), "PUBLIC": ""}
    for step in load_yaml(checkout / ".github/workflows/publish.yml")["jobs"]["publish"]["steps"]:
        action, inputs = step.get("uses", "").partition("@")[0], step.get("with")
        if action == "actions/checkout":
            shutil.copytree(checkout / inputs["sparse-checkout"], workspace / ".ci_support")
        elif action == "actions/download-artifact":
            names = (path.name for path in artifact_store.iterdir())
            for name in fnmatch.filter(names, inputs["pattern"]):
                shutil.copytree(artifact_store / name, workspace / inputs["path"] / name)
        elif "run" in step and step["name"] != "Install the toolkit":
            command = "bash", "-e", "-c", step["run"]
            result = run_command(*command, cwd=workspace, env=env, check=False)
            if result.exit_code:
                break
    return result


@pytest.mark.parametrize("upload", [upload_zip, upload_tar])
def test_workflow_publishes_all_platforms_or_none(
    upload, checkout, build_directories, shell_env, tmp_path
):
    artifact_store, channel = tmp_path / "artifacts", tmp_path / "channel"
    *first_jobs, last_job = build_directories.items()
    for platform, directory in first_jobs:
        upload(checkout, platform, directory, artifact_store, shell_env)
    result = run_publish_job(checkout, artifact_store, tmp_path / "partial", channel, shell_env)
    assert result.exit_code
    assert "2 of 3 jobs" in result.stdout
    assert not channel.exists()

    upload(checkout, *last_job, artifact_store, shell_env)
    result = run_publish_job(checkout, artifact_store, tmp_path / "complete", channel, shell_env)
    assert result.exit_code == 0, result.stdout + result.stderr
    for platform, variant in VARIANTS.items():
        index = json.loads((channel / platform / "repodata.json").read_text())["packages.conda"]
        names = {entry["name"] for entry in index.values() if entry["build"].startswith(variant)}
        assert names >= {"libonednn", "onednn"}
    run_toolkit("install", "--channel", channel, "--prefix", tmp_path / "env")
    assert list((tmp_path / "env" / "conda-meta").glob(f"libonednn-*-{VARIANTS['linux-64']}_*"))
