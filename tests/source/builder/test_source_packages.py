"""Packages that are compiled from source, compared with prebuilt ones and with conda-build's."""

import pytest
from helpers.build_comparison import assert_conda_build_matches, compare_with_revision_1
from helpers.built_packages import extract_package, find_package, read_info_json
from helpers.commands import run_toolkit


def test_conda_build_matches_rattler_build(source_channel, onednn_source, tmp_path):
    assert_conda_build_matches(source_channel, onednn_source, tmp_path, "--omp=gnu", "gomp_noblas")


@pytest.mark.parametrize(
    ("changed_glob", "should_fail"), [("lib/libdnnl.so.3.*", True), ("lib/*/*.pc", False)]
)
def test_comparison_across_revisions_requires_same_library(
    source_channel, tmp_path, changed_glob, should_fail
):
    result = compare_with_revision_1(source_channel, tmp_path, changed_glob)
    assert (result.same_spec, result.same) == (should_fail, False)
    assert ("libdnnl.so.3.7" in result.differences[0]) == should_fail


def test_only_build_number_ranks_prebuilt_below_source(prebuilt_channel, source_channel, tmp_path):
    prebuilt_index, source_index = (
        read_info_json(
            extract_package(find_package(channel, "onednn", "libomp_noblas"), tmp_path), "index"
        )
        for channel in (prebuilt_channel, source_channel)
    )
    assert prebuilt_index["track_features"] == source_index["track_features"]
    assert prebuilt_index["build_number"] < source_index["build_number"]


def test_install_prefers_newer_prebuilt_release(prebuilt_channel, source_channel, tmp_path):
    channels = prebuilt_channel, source_channel
    paths = (find_package(channel, "onednn", "gomp_noblas") for channel in channels)
    run_toolkit("publish", *paths, "--no-consumers", "--to", tmp_path / "site")
    args = "install", "--channel", tmp_path / "site", "-p", tmp_path / "env", "--dry-run", "--json"
    assert any("_prebuilt_" in name for name in run_toolkit(*args).json["added"])
    added_names = run_toolkit(*args, "--onednn=3.7").json["added"]
    assert not any("_prebuilt_" in name for name in added_names)
