"""Yanks and patches apply to every index format, and survive conda-index and rattler-index."""

import hashlib
import json
import shutil

import pytest
from helpers.channel_indexers import ALL_FORMATS, list_available_wheels, list_files_by_format
from helpers.commands import run_command
from helpers.publishing import (
    APP,
    BASE_1,
    BASE_2,
    REPODATA_KEY,
    STAGED_PATCH,
    create_kit_wheels,
    edit_repodata,
    list_available_files,
    publish_paths,
    read_repodata,
    run_before_write,
)
from helpers.sample_channels import (
    copy_channel,
    create_package,
    create_wheel,
    index_channel,
    open_channel_store,
)
from helpers.stub_artifacts import create_conda_package
from helpers.stub_onednn_packages import create_onednn_build

from toolkit import api
from toolkit.channel.storage.directory import DirectoryStore
from toolkit.conda.tools import ensure_executable

PRINT_JLAP_FOOTER_SCRIPT = """
import sys
from conda.gateways.repodata.jlap.core import JLAP
print(JLAP.from_path(sys.argv[1]).penultimate[1])
"""


def assert_all_formats_list(store, *file_names):
    """Return the number of index formats."""
    files_by_format = list_files_by_format(store)
    assert files_by_format == {name: set(file_names) for name in files_by_format}
    return len(files_by_format)


def test_every_format_follows_yank_unyank_and_publish(
    base_channel, target_location, conda_index, tmp_path
):
    conda_index(base_channel, *ALL_FORMATS, "--write-shards")
    copy_channel(target_location, base_channel)
    store = open_channel_store(target_location)

    def read_summaries():
        return json.loads(store.read("channeldata.json"))["packages"]

    api.channel_yank(target_location, "base=2")
    assert assert_all_formats_list(store, BASE_1) == 14
    assert read_summaries()["base"]["version"] == "1.0"
    assert list(read_summaries()["base"]["run_exports"]) == ["1.0"]
    api.channel_unyank(target_location, "base=2")
    assert assert_all_formats_list(store, BASE_1, BASE_2) == 14
    assert read_summaries()["base"]["version"] == "2.0"
    info_files = {"info/run_exports.json": '{"strong": ["app"]}'}
    app_path = create_conda_package(tmp_path / "new", {}, "app", "1.0", "0", info=info_files)
    publish_paths(target_location, app_path)
    assert assert_all_formats_list(store, BASE_1, BASE_2, APP) == 14

    shutil.copy(app_path, base_channel / "linux-64")
    conda_index(base_channel, *ALL_FORMATS)
    expected_run_exports = read_repodata(base_channel, "run_exports.json")
    assert json.loads(store.read("linux-64/run_exports.json")) == expected_run_exports
    summaries = read_summaries()
    expected_summaries = json.loads((base_channel / "channeldata.json").read_text())["packages"]
    for name, expected_summary in expected_summaries.items():
        for key in "version", "subdirs", "run_exports":
            assert summaries[name][key] == expected_summary[key]


def test_jlap_identifies_new_index(base_channel, shared_cache, context):
    jlap_path = base_channel / "linux-64/repodata.jlap"
    jlap_path.write_text("stale")
    api.channel_yank(base_channel, "base=2")
    python = ensure_executable(context, "conda-build").with_name("python")
    footer = run_command(python, "-c", PRINT_JLAP_FOOTER_SCRIPT, jlap_path).json
    repodata_data = (base_channel / REPODATA_KEY).read_bytes()
    assert footer["latest"] == hashlib.blake2b(repodata_data, digest_size=32).hexdigest()


@pytest.mark.parametrize("indexer", ["conda-index", "rattler-index"])
def test_channel_with_only_shards_loses_no_build(
    base_channel, target_location, conda_index, tmp_path, indexer
):
    if indexer == "conda-index":
        conda_index(base_channel, "--write-shards", "--no-write-monolithic")
    else:
        index_channel(base_channel, write_shards=True)
    for path in base_channel.glob("*/repodata.json"):
        path.unlink()
    copy_channel(target_location, base_channel)
    assert len(api.channel_list(target_location).builds) == 2
    publish_paths(target_location, create_package(tmp_path / "new", "base", "3.0"))
    api.channel_yank(target_location, "base=2")
    store = open_channel_store(target_location)
    assert assert_all_formats_list(store, BASE_1, "base-3.0-0.conda") >= 2


def test_conda_index_applies_yank_and_user_instructions(base_channel, conda_index):
    instructions_path = base_channel / "linux-64/patch_instructions.json"
    instructions = {
        "patch_instructions_version": 1,
        "packages.conda": {BASE_2: {"depends": ["zlib"]}},
        "remove": ["other-1-0.conda"],
    }
    instructions_path.write_text(json.dumps(instructions))
    api.channel_yank(base_channel, "base=2")
    conda_index(base_channel)
    assert list_available_files(base_channel) == {BASE_1}
    api.channel_unyank(base_channel, "base=2")
    assert json.loads(instructions_path.read_text()) == instructions
    for _ in range(2):
        assert read_repodata(base_channel)["packages.conda"][BASE_2]["depends"] == ["zlib"]
        conda_index(base_channel)


def test_conda_index_preserves_promoted_patch(signed_staging, conda_index, tmp_path):
    publish_paths("live", signed_staging)
    conda_index(tmp_path / "live")
    entries = read_repodata(tmp_path / "live")["packages.conda"]
    assert entries.keys() == read_repodata(signed_staging)["packages.conda"].keys()
    assert entries["a-1.0-0.conda"]["depends"] == STAGED_PATCH["depends"]


@pytest.mark.parametrize(
    "flag", [None, "--write-shards", "--repodata-next", "--patch-generator={generator_path}"]
)
def test_next_write_restores_yank_that_indexer_ignored(base_channel, conda_index, tmp_path, flag):
    api.channel_yank(base_channel, "base=2")
    generator_path = tmp_path / "patch.py"
    generator_path.write_text("def _patch_repodata(repodata, subdir): return {'remove': []}")
    for _ in range(2):  # the first run of --write-shards overwrites patch_instructions.json
        if flag:
            conda_index(base_channel, flag.format(generator_path=generator_path))
        else:
            index_channel(base_channel, write_zst=True, write_shards=True)
    assert list_available_files(base_channel) == {BASE_1, BASE_2}
    publish_paths("live", base_channel)
    assert list_available_files("live") == {BASE_1}
    publish_paths(base_channel, create_wheel(tmp_path / "new", "unrelated"))
    assert_all_formats_list(open_channel_store(base_channel), BASE_1)
    api.channel_unyank(base_channel, "base=2")
    assert_all_formats_list(open_channel_store(base_channel), BASE_1, BASE_2)


def test_next_write_enforces_yank_that_is_only_in_repodata(base_channel, conda_index, tmp_path):
    """Version 0.2.0 wrote no yank log, and allowed dependents and wheels to be published later."""
    library_path, devel_path = create_onednn_build(tmp_path / "onednn", "gomp_noblas", 0)
    publish_paths(base_channel, devel_path, create_kit_wheels(tmp_path / "kit"))
    with edit_repodata(base_channel) as repodata:
        entry = repodata["packages.conda"].pop(library_path.name)
        repodata |= {"removed": [library_path.name], "withdrawn": {library_path.name: entry}}
    publish_paths(base_channel, create_package(tmp_path / "new", "unrelated", subdir="noarch"))
    conda_index(base_channel)
    assert list_available_files(base_channel) == {BASE_1, BASE_2}
    assert not list_available_wheels(open_channel_store(base_channel))


def test_unyank_finds_siblings_of_build_that_user_removed(conda_index, tmp_path):
    channel = tmp_path / "channel"
    file_names = [path.name for path in create_onednn_build(channel, "gomp_noblas", 0)]
    (channel / "linux-64/patch_instructions.json").write_text(json.dumps({"remove": file_names}))
    conda_index(channel)
    api.channel_unyank(channel, "onednn")
    conda_index(channel)
    assert list_available_files(channel) == set(file_names)


def test_yank_during_upload_fails_publish(base_channel, conda_index, tmp_path, monkeypatch):
    app_path = create_package(tmp_path / "new", "app", depends=["base >=2"])
    with (
        run_before_write(
            monkeypatch,
            DirectoryStore,
            lambda key: key.endswith(APP),
            lambda: api.channel_yank(base_channel, "base=2"),
        ),
        pytest.raises(api.ToolkitError, match=f"{APP} requires {BASE_2}"),
    ):
        publish_paths(base_channel, app_path)
    conda_index(base_channel)
    assert list_available_files(base_channel) == {BASE_1}
    api.channel_unyank(base_channel, "base=2")
    publish_paths(base_channel, app_path)
    conda_index(base_channel)
    assert list_available_files(base_channel) == {BASE_1, BASE_2, APP}
