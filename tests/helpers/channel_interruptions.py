"""Test bodies that interrupt `publish` and `yank`. One tier runs them on a directory, one on S3."""

import contextlib
import itertools
import random

import zstandard

from helpers.channel_indexers import SUBDIRS, list_available_wheels, list_files_by_format
from helpers.kill_at_write import count_write_steps, kill_commands
from helpers.publishing import (
    GOMP_BUILD_1_FILES,
    GOMP_BUILD_1_PACKAGES,
    GOMP_BUILD_1_SPEC,
    REPODATA_KEY,
    create_kit_wheels,
    list_yanked_keys,
    publish_paths,
    publish_unverified,
    run_before_write,
    run_publish,
)
from helpers.sample_channels import (
    copy_channel,
    create_package,
    create_wheel,
    index_channel,
    list_indexed_keys,
    open_channel_store,
)
from helpers.stub_onednn_packages import create_onednn_build
from toolkit import api
from toolkit.channel.storage.directory import DirectoryStore

DEPENDENT_TYPES = "linux-64", "noarch", "wheels"
_PUBLISH_KILL_COUNT = 20


def assert_killed_publish_can_resume(location, tmp_path):
    """After a kill at a random step, the channel is valid and a second publish completes it."""
    old_files, new_files, generator = tmp_path / "old", tmp_path / "new", random.Random(7)
    create_package(old_files, "old")
    create_wheel(old_files, "kit", "0.9")
    create_package(new_files, "big", data=generator.randbytes(200_000))
    create_package(new_files, "pure", subdir="noarch", noarch="generic")
    create_wheel(new_files, "kit")

    def prepare_publish(step):
        target = f"{location}/{step}"
        run_publish(target, old_files)
        return target, ["publish", new_files, "--no-consumers", "--to", target]

    target, args = prepare_publish(0)
    old_keys = list_indexed_keys(open_channel_store(target))
    step_count = count_write_steps(target, args)
    all_keys = list_indexed_keys(open_channel_store(target))
    assert len(all_keys - old_keys) == 3
    steps = generator.sample(range(1, step_count + 1), _PUBLISH_KILL_COUNT)
    commands = [(step, *prepare_publish(step)) for step in steps]
    kill_commands(commands)
    states = set()
    for _, target, _ in commands:
        store = open_channel_store(target)
        states.add(indexed_keys := frozenset(list_indexed_keys(store)))
        assert old_keys <= indexed_keys <= all_keys
        run_publish(target, new_files)
        assert list_indexed_keys(store) == all_keys
    assert len(states) >= 3, "no kill happened between the writes of the indexes"
    assert not list(tmp_path.rglob("*.part"))


def assert_killed_yank_can_resume(location, release_files, tmp_path):
    """After a kill, no file is lost from the indexes, and a second yank completes the first."""
    original_channel = tmp_path / "original"
    publish_unverified(original_channel, release_files)
    index_channel(original_channel, write_zst=True)
    all_keys = list_indexed_keys(open_channel_store(original_channel))

    def prepare_yank(step):
        copy_channel(target := f"{location}/{step}", original_channel)
        return target, ["channel", "yank", target, GOMP_BUILD_1_SPEC]

    step_count = count_write_steps(*prepare_yank(0))
    steps = sorted({1 + index * (step_count - 1) // 5 for index in range(6)})
    commands = [(step, *prepare_yank(step)) for step in steps]
    kill_commands(commands)
    states = set()
    for _, target, _ in commands:
        store = open_channel_store(target)
        states.add(yanked_keys := frozenset(list_yanked_keys(target)))
        assert yanked_keys & GOMP_BUILD_1_PACKAGES in (set(), GOMP_BUILD_1_PACKAGES)
        assert list_indexed_keys(store) | yanked_keys == all_keys
        api.channel_yank(target, GOMP_BUILD_1_SPEC)
        assert list_yanked_keys(target) == GOMP_BUILD_1_FILES
        assert zstandard.decompress(store.read(f"{REPODATA_KEY}.zst")) == store.read(REPODATA_KEY)
        api.channel_unyank(target, GOMP_BUILD_1_SPEC)
        assert list_indexed_keys(store) == all_keys
    assert len(states) >= 2, "no kill happened between the writes"


def assert_interleavings_preserve_yank_invariant(
    location, tmp_path, monkeypatch, dependent_type, is_yank_paused
):
    """Run a yank before each write of a publish of a dependent, or the other way around.

    Like a bucket, a directory has no lock here.
    """
    monkeypatch.setattr(DirectoryStore, "lock", lambda self: contextlib.nullcontext())
    library_path, _ = create_onednn_build(tmp_path / "built", "gomp_noblas", 0)
    publish_paths(original_channel := tmp_path / "original", library_path)
    index_channel(original_channel, write_zst=True)
    if dependent_type == "wheels":
        app_path = create_wheel(tmp_path / "new", "app", fields=["Requires-Dist: kit"])
        paths = [create_kit_wheels(tmp_path / "kit"), app_path]
    else:
        fields = {"depends": ["libonednn"], "subdir": dependent_type}
        paths = [create_package(tmp_path / "new", "app", **fields)]

    def run_command(function, *args):
        try:
            function(*args)
        except api.ToolkitError as error:
            assert " requires " in str(error)
            rejected_functions.append(function)

    for write_index in itertools.count():
        target, rejected_functions = f"{location}/{write_index}", []
        copy_channel(target, original_channel)
        store, write_counter = open_channel_store(target), itertools.count()
        commands = [(publish_paths, target, *paths), (api.channel_yank, target, "libonednn")]
        paused_command, other_command = reversed(commands) if is_yank_paused else commands
        with run_before_write(
            monkeypatch,
            type(store),
            lambda key, counter=write_counter, limit=write_index: next(counter) == limit,
            lambda command=other_command: run_command(*command),
        ) as pending_functions:
            run_command(*paused_command)
        if pending_functions:  # the paused command has fewer writes than `write_index`
            break
        available_names = list_available_wheels(store)
        for subdir in SUBDIRS:
            available_names.update(*list_files_by_format(store, subdir).values())
        assert len(rejected_functions) <= 1
        if rejected_functions == [api.channel_yank]:
            assert library_path.name in available_names
            assert len(available_names) > 1
        else:
            assert not available_names, write_index
    assert write_index >= 3
