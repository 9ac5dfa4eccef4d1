"""Killed and concurrent writers, on a directory and on MinIO."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers.channel_interruptions import assert_killed_publish_can_resume
from helpers.commands import TOOLKIT_COMMAND
from helpers.publishing import (
    GOMP_BUILD_1_SPEC,
    REPODATA_KEY,
    list_yanked_keys,
    plan_publish,
    publish_unverified,
)
from helpers.sample_channels import (
    create_package,
    create_wheel,
    list_indexed_keys,
    open_channel_store,
)

from toolkit import api


def run_concurrently(arg_lists):
    processes = [subprocess.Popen([*TOOLKIT_COMMAND, *args]) for args in arg_lists]
    assert [process.wait() for process in processes] == [0] * len(arg_lists)


def test_killed_publish_can_resume(directory_target, tmp_path):
    assert_killed_publish_can_resume(directory_target, tmp_path)


def test_concurrent_publishes_lose_no_file(target_location, tmp_path):
    arg_lists = []
    for index in range(4):
        source = tmp_path / str(index)
        create_package(source, "shared")
        create_wheel(source, "kit", f"1.{index}")
        create_wheel(source, f"unique{index}")
        for version in "012":
            create_package(source, f"unique{index}", version)
        arg_lists.append(["publish", source, "--no-consumers", "--to", target_location])
    run_concurrently(arg_lists)
    assert len(list_indexed_keys(open_channel_store(target_location))) == 1 + 4 * 5


def test_concurrent_yanks_and_publishes_lose_no_file(release_files, target_location, tmp_path):
    publish_unverified(target_location, release_files)
    store = open_channel_store(target_location)
    original_keys = list_indexed_keys(store)
    specs = GOMP_BUILD_1_SPEC, "onednn * libomp_*_0"
    arg_lists = [["channel", "yank", target_location, spec] for spec in specs]
    for index in range(2):
        source = tmp_path / str(index)
        create_package(source, f"unique{index}")
        create_wheel(source, "kit", f"4.{index}")
        arg_lists.append(["publish", source, "--no-consumers", "--to", target_location])
    run_concurrently(arg_lists)
    yanked_keys = list_yanked_keys(target_location)
    assert len(yanked_keys) == 10
    assert len((list_indexed_keys(store) | yanked_keys) - original_keys) == 4
    api.channel_unyank(target_location, "onednn")
    assert original_keys < list_indexed_keys(store)


def test_concurrent_updates_of_one_file_lose_no_write(target_location):
    stores = [open_channel_store(target_location) for _ in range(4)]

    def increment_counter(store):
        for _ in range(10):
            store.update(REPODATA_KEY, lambda data: b"%d" % (int(data or 0) + 1))

    with ThreadPoolExecutor(4) as executor:
        list(executor.map(increment_counter, stores))
    assert stores[0].read(REPODATA_KEY) == b"40"


def test_second_of_two_conflicting_publishes_is_rejected(target_location, tmp_path):
    paths = [create_package(tmp_path / name, "x", data=name.encode()) for name in "ab"]
    first_target, first_steps = plan_publish(target_location, paths[0])
    second_target, second_steps = plan_publish(target_location, paths[1])
    first_target.execute_steps(first_steps)
    with pytest.raises(api.ToolkitError, match="raise the build number"):
        second_target.execute_steps(second_steps)
    key = "linux-64/x-1.0-0.conda"
    assert list_indexed_keys(first_target.store) == {key}
    assert first_target.store.compute_sha256(key) == first_steps[0].file.sha256
