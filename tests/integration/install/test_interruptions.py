"""An interrupted install loses no data, and the next install completes the environment."""

import subprocess

import pytest
from helpers.commands import TOOLKIT_COMMAND, run_command, run_toolkit, spawn_toolkit
from helpers.install_interruptions import (
    CHANGE_ARGS,
    INITIAL_ARGS,
    INTEGRATION_FULL_DISK_CHANGE,
    InstallScenario,
    check_full_disk_recovery,
    check_signal_recovery,
    create_scenario_channels,
)
from helpers.install_samples import read_tree
from helpers.sample_channels import read_installed_records

from toolkit.install import locking


@pytest.fixture(scope="module")
def channel_options(tmp_path_factory):
    return create_scenario_channels(tmp_path_factory.mktemp("channels"))


@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGKILL"])
@pytest.mark.parametrize("change", CHANGE_ARGS)
def test_signal_loses_no_data(channel_options, prefix, change, signal_name):
    check_signal_recovery(InstallScenario(channel_options, change, prefix), signal_name, count=5)


@pytest.mark.parametrize("change", CHANGE_ARGS)
def test_failure_during_commit_is_rolled_back(channel_options, prefix, change):
    scenario = InstallScenario(channel_options, change, prefix)
    step = scenario.step_counts["prefix"] * 2 // 3
    for failure, expected_exit_code in ("SIGTERM", 130), ("ENOSPC", 2):
        scenario.reset()
        result = scenario.run_with_failure(failure, "prefix", step)
        assert result.exit_code == expected_exit_code, failure
        assert read_tree(prefix) == scenario.initial_state, failure
        scenario.assert_next_install_completes()


def test_killed_transaction_is_finished_before_another_request(channel_options, prefix):
    scenario = InstallScenario(channel_options, "python", prefix)
    scenario.reset()
    scenario.run_with_failure("SIGKILL", "prefix", scenario.step_counts["prefix"] // 2)
    interrupted_state = read_tree(prefix)
    assert "was interrupted" in run_toolkit(*scenario.base_args, "--dry-run", exit_code=2).stderr
    assert read_tree(prefix) == interrupted_state
    scenario.run_with_failure("SIGKILL", "prefix", 3)  # the recovery is killed too
    assert "finish the interrupted install" in run_toolkit(*scenario.base_args, "zlib").stderr
    assert read_installed_records(prefix)["zlib"]["version"] == "1.0"  # the user's pin
    expected_files = {
        path: content
        for path, content in scenario.final_state.items()
        if not path.startswith("conda-meta")
    }
    assert read_tree(prefix).items() >= expected_files.items()


def test_full_disk_changes_nothing(channel_options, small_disk):
    prefix = small_disk.path / "env"
    scenario = InstallScenario(channel_options, INTEGRATION_FULL_DISK_CHANGE, prefix)
    check_full_disk_recovery(scenario, small_disk)


def test_full_cache_and_read_only_disk_are_input_errors(channel_options, small_disk, prefix):
    args = "install", *channel_options, "--no-proof", *INITIAL_ARGS, "--prefix"
    run_toolkit(*args, small_disk.path / "env")
    small_disk.set_free_space(60)
    env = {"TOOLKIT_CACHE_DIR": small_disk.path / "cache"}
    assert "No space left" in spawn_toolkit(*args, prefix, env=env, exit_code=2).stderr
    assert not prefix.exists()
    run_command("mount", "-o", "remount,ro", small_disk.path)
    assert "Read-only" in run_toolkit(*args, small_disk.path / "env", exit_code=2).stderr


def test_concurrent_installs_are_serialized(channel_options, prefix):
    command = *TOOLKIT_COMMAND, "install", *channel_options, "--prefix", prefix, "--no-proof"
    requests = ["--omp=intel", "zlib"], ["--omp=llvm", "pure"], ["numpy"], ["--omp=gnu", "python"]
    processes = [subprocess.Popen([*command, *args]) for args in requests]
    assert [process.wait() for process in processes] == [0] * 4
    records = read_installed_records(prefix)
    assert {"zlib", "pure", "numpy", "python"} <= records.keys()
    assert len(records) == len(list(prefix.glob("conda-meta/*.json")))
    expected_paths = {path for record in records.values() for path in record["files"]}
    actual_paths = {
        path for path, content in read_tree(prefix).items() if content and "conda-meta" not in path
    }
    assert actual_paths == expected_paths
    variant_name = records["libonednn"]["build"].removesuffix("_h0_0")
    assert f"onednn * {variant_name}_*" in (prefix / "conda-meta/pinned").read_text()
    assert (prefix / "conda-meta/history").read_text().count("# update specs") == 4


def test_interrupt_before_locking_leaves_no_lock_file(tmp_path, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    (tmp_path / "conda-meta").mkdir()
    monkeypatch.setattr(locking, "copy_owner", raise_interrupt)
    with pytest.raises(KeyboardInterrupt), locking.lock_metadata(tmp_path):
        pass
    assert list((tmp_path / "conda-meta").iterdir()) == []
