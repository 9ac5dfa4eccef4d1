"""Listing a channel, and yanking and unyanking its builds."""

import json

import pytest
from helpers.commands import run_toolkit
from helpers.publishing import (
    GOMP_BUILD_1_SPEC,
    GOMP_BUILD_1_WHEELS,
    REPODATA_KEY,
    list_yanked_keys,
    publish_unverified,
)
from helpers.sample_channels import (
    create_directory_snapshot,
    create_package,
    create_wheel,
    list_indexed_keys,
    open_channel_store,
    read_installed_records,
)

from toolkit import api
from toolkit.channel.yank import pipeline


@pytest.fixture
def channel(release_files, tmp_path):
    publish_unverified(tmp_path / "channel", release_files)
    return tmp_path / "channel"


def run_yank(channel, spec, exit_code=0):
    return run_toolkit("channel", "yank", channel, spec, exit_code=exit_code)


def run_unyank(channel, spec, exit_code=0):
    return run_toolkit("channel", "unyank", channel, spec, exit_code=exit_code)


def test_shared_wheels_follow_their_variants(channel):
    def list_yanked_shared_projects():
        return {key.split("/")[1] for key in list_yanked_keys(channel)} & {"kit", "kit-devel"}

    api.channel_yank(channel, "onednn * *_1")
    assert list_yanked_shared_projects() == {"kit", "kit-devel"}
    api.channel_unyank(channel, GOMP_BUILD_1_SPEC)
    assert list_yanked_shared_projects() == {"kit"}
    api.channel_unyank(channel, "onednn")
    assert not list_yanked_keys(channel)


@pytest.mark.parametrize("spec", [GOMP_BUILD_1_SPEC, "kit-gomp-noblas==3.7.2.post1"])
def test_yank_matches_wheels_in_channel_without_packages(release_files, spec):
    publish_unverified("wheels", *release_files.glob("*.whl"))
    assert set(api.channel_yank("wheels", spec).changed) == GOMP_BUILD_1_WHEELS


@pytest.mark.parametrize("subdir", ["linux-64", "noarch"])
def test_yank_rejects_build_that_another_package_requires(channel, tmp_path, subdir):
    exact_pin = "libonednn 3.7.2 gomp_noblas_h0_1"
    app_path = create_package(tmp_path / "new", "app", depends=[exact_pin], subdir=subdir)
    ranged_path = create_package(tmp_path / "new", "ranged", depends=["libonednn >=3.7"])
    publish_unverified(channel, app_path, ranged_path)
    snapshot = create_directory_snapshot(channel)
    stderr = run_yank(channel, GOMP_BUILD_1_SPEC, exit_code=1).stderr
    assert "app-1.0-0.conda requires libonednn-3.7.2-gomp_noblas_h0_1.conda" in stderr
    assert "ranged" not in stderr
    assert "ranged-1.0-0.conda requires" in run_yank(channel, "onednn", exit_code=1).stderr
    assert create_directory_snapshot(channel) == snapshot
    assert "may install a public one" in run_yank(channel, "app").stdout
    run_yank(channel, GOMP_BUILD_1_SPEC)
    assert "Unyank that first" in run_unyank(channel, "app", exit_code=1).stderr


def test_yank_rejects_wheel_that_another_wheel_requires(channel, tmp_path):
    fields = ["Requires-Dist: kit[gomp]>=3.7.2.post1"]
    publish_unverified(channel, create_wheel(tmp_path / "new", "app", fields=fields))
    stderr = run_yank(channel, GOMP_BUILD_1_SPEC, exit_code=1).stderr
    assert "app-1.0-py3-none-any.whl requires kit" in stderr
    assert not list_yanked_keys(channel)


def test_publish_command_rejects_dependent_of_yanked_build(channel, tmp_path):
    publish_unverified(channel, create_package(tmp_path / "new", "base"))
    api.channel_yank(channel, "base")
    app_path = create_package(tmp_path / "new", "app", depends=["base"])
    assert "has yanked" in run_toolkit("publish", app_path, "--to", channel, exit_code=1).stderr


def test_unyank_restores_entry_that_another_tool_removed_only_if_file_exists(tmp_path):
    paths = [create_package(tmp_path / "channel", name, depends=["zlib"]) for name in "ab"]
    repodata = {"removed": [path.name for path in paths]}
    (tmp_path / "channel" / REPODATA_KEY).write_text(json.dumps(repodata))
    paths[1].unlink()
    assert "missing or corrupt" in run_unyank("channel", "b", exit_code=2).stderr
    run_unyank("channel", "a")
    assert list_indexed_keys(open_channel_store("channel")) == {"linux-64/a-1.0-0.conda"}


@pytest.mark.parametrize(
    ("args", "expected_message"),
    [
        (("yank", "channel", "onednn=9"), "nothing in"),
        (("yank", "channel", "onednn >>"), "not a conda spec"),
        (("yank", "channel", "*"), "not a conda spec"),
        (("yank", "missing", "onednn"), "no such directory"),
        (("yank", "https://packages.invalid/a", "onednn"), "expected a directory or an s3"),
        (("list", "home"), "not a channel"),
    ],
)
def test_invalid_input_changes_nothing(channel, args, expected_message):
    snapshot = create_directory_snapshot(channel)
    assert expected_message in run_toolkit("channel", *args, exit_code=2).stderr
    assert create_directory_snapshot(channel) == snapshot


@pytest.mark.parametrize("specs", [(), ("onednn=3.7.2=*_1",), ("libonednn=3.7.2=*_1",)])
def test_install_replaces_yanked_build(installer, channel, tmp_path, specs):
    installer(channel, *specs)
    assert read_installed_records(tmp_path / "env")["libonednn"]["build"] == "gomp_noblas_h0_1"
    api.channel_yank(channel, GOMP_BUILD_1_SPEC)
    assert "gomp_noblas_h0_1.conda is yanked from the channel" in installer(channel).stdout
    assert read_installed_records(tmp_path / "env")["libonednn"]["build"] == "gomp_noblas_h0_0"
    assert "is yanked" not in installer(channel).stdout


def test_install_downgrades_yanked_package_but_takes_no_public_one(installer, channel, tmp_path):
    paths = [create_package(tmp_path / "new", "zlib", version) for version in ("0.1", "0.2")]
    publish_unverified(channel, *paths)
    installer(channel, "zlib")
    api.channel_yank(channel, "zlib=0.2")
    assert "is replaced by 0.1" in installer(channel).stdout
    api.channel_yank(channel, "zlib")
    assert "has no other zlib" in installer(channel, exit_code=2).stderr
    assert read_installed_records(tmp_path / "env")["zlib"]["version"] == "0.1"


def test_yank_rejects_build_whose_dependent_is_published_concurrently(
    channel, tmp_path, monkeypatch
):
    select_wheels = pipeline.select_wheels

    def publish_then_select_wheels(*args):
        app_path = create_package(tmp_path / "new", "app", depends=["libonednn * gomp_*_1"])
        publish_unverified(channel, app_path)
        return select_wheels(*args)

    monkeypatch.setattr(pipeline, "select_wheels", publish_then_select_wheels)
    with pytest.raises(api.ToolkitError, match=r"app-1\.0-0\.conda requires"):
        api.channel_yank(channel, GOMP_BUILD_1_SPEC)
    assert not list_yanked_keys(channel)
