"""An interrupted command leaves a consistent repository, and running it again completes it."""

import pytest
from helpers import feedstock_scenarios as scenarios
from helpers.commands import run_toolkit, spawn_toolkit
from helpers.feedstocks import create_unrendered_feedstock, install_git_hook, run_git

pytestmark = pytest.mark.usefixtures("smithy_stub")


def test_rerun_completes_bump_that_was_terminated_after_commit(tmp_path):
    scenarios.assert_rerun_completes_interrupted_commit(tmp_path / "feedstock", "committed", "TERM")


@pytest.mark.parametrize("stage", ["staged", "committed"])
def test_interrupted_init_keeps_new_repository_only_if_committed(tmp_path, stage):
    root = tmp_path / "feedstock"
    scenarios.install_signal_hook(tmp_path / "template", stage, "TERM")
    args = "feedstock", "init", root, "--maintainer=a", "--platform=linux-64", "--no-lint"
    spawn_toolkit(*args, env={"GIT_TEMPLATE_DIR": tmp_path / "template"}, exit_code=130)
    assert root.exists() == (stage == "committed")
    if root.exists():
        assert not run_git(root, "status", "--porcelain")


def test_rerun_completes_bump_that_was_killed_between_writes(tmp_path):
    args = ["bump", "--onednn=3.13.4", "--commit"]
    scenarios.assert_rerun_completes_killed_command(tmp_path, args, [3])


def test_rerun_completes_killed_init_of_new_directory(tmp_path):
    root = tmp_path / "new"
    args = "feedstock", "init", root, "--maintainer=a", "--no-lint"
    scenarios.kill_before_change(4, *args)
    run_toolkit(*args)
    assert not run_git(root, "status", "--porcelain", "--ignored")
    (root / "conda-forge.yml").unlink()
    assert "is not empty" in run_toolkit(*args, exit_code=2).stderr


def test_rerun_commits_bump_that_was_killed_during_commit(tmp_path):
    root = create_unrendered_feedstock(tmp_path / "feedstock")
    script = f"kill -9 {scenarios.TOOLKIT_PID}\nexit 1"
    hook_path = install_git_hook(root / ".git", "pre-commit", script)
    args = "feedstock", "bump", root, "--no-lint", "--onednn=3.13.4", "--commit"
    spawn_toolkit(*args, exit_code=-9)
    hook_path.unlink()
    assert "Committed as" in run_toolkit(*args).stdout
    assert not run_git(root, "status", "--porcelain")
