"""A yank remains in effect after later and concurrent writes."""

import pytest
from helpers.channel_interruptions import (
    DEPENDENT_TYPES,
    assert_interleavings_preserve_yank_invariant,
    assert_killed_yank_can_resume,
)
from helpers.publishing import APP, BASE_1, BASE_2, list_available_files, publish_paths
from helpers.sample_channels import create_directory_snapshot, create_package

from toolkit import api
from toolkit.channel.build_output import add_to_output_directory


def test_yank_covers_both_package_formats(base_channel, tmp_path):
    publish_paths(base_channel, create_package(tmp_path / "new", "base", "1.0", suffix=".tar.bz2"))
    api.channel_yank(base_channel, f"base[fn={BASE_1}]")
    api.channel_yank(base_channel, "base=2")
    publish_paths(base_channel, create_package(tmp_path / "new", "base", "2.0", suffix=".tar.bz2"))
    assert not list_available_files(base_channel)


@pytest.mark.parametrize(
    "fields",
    [
        {"depends": ["base >=2"], "subdir": "noarch"},
        {"depends": ["base >=2", "base <3"]},
        {"depends": ["base"], "constrains": ["base >=2"]},
        {"depends": ["base[version='2.*']"]},
    ],
)
def test_publish_rejects_dependent_of_yanked_build(base_channel, tmp_path, fields):
    api.channel_yank(base_channel, "base=2")
    snapshot = create_directory_snapshot(base_channel)
    with pytest.raises(api.ToolkitError, match=f"{APP} requires {BASE_2}"):
        publish_paths(base_channel, create_package(tmp_path / "new", "app", **fields))
    assert create_directory_snapshot(base_channel) == snapshot


def test_build_indexes_dependent_of_yanked_build_as_yanked(context, tmp_path):
    output = tmp_path / "output"
    add_to_output_directory(context, output, {BASE_1: create_package(tmp_path / "first", "base")})
    api.channel_yank(output, "base")
    app_path = create_package(tmp_path / "second", "app", depends=["base"])
    add_to_output_directory(context, output, {APP: app_path})
    assert not list_available_files(output)
    api.channel_unyank(output, "*[version=1.0]")
    assert list_available_files(output) == {APP, BASE_1}


def test_killed_yank_can_resume(directory_target, release_files, tmp_path):
    assert_killed_yank_can_resume(directory_target, release_files, tmp_path)


@pytest.mark.parametrize("is_yank_paused", [False, True])
@pytest.mark.parametrize("dependent_type", DEPENDENT_TYPES)
def test_no_interleaving_makes_dependent_available(
    directory_target, tmp_path, monkeypatch, dependent_type, is_yank_paused
):
    assert_interleavings_preserve_yank_invariant(
        directory_target, tmp_path, monkeypatch, dependent_type, is_yank_paused
    )
