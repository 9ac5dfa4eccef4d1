"""`verify` and `publish` fail when a check could not run, or when an index is wrong."""

import gzip
import hashlib
import json
from xml.etree import ElementTree

import msgpack
import pytest
import zstandard
from helpers.commands import run_toolkit
from helpers.stub_artifacts import (
    build_library,
    create_conda_package,
    create_tar,
    create_wheel,
    generate_headers,
    generate_wheel_metadata,
    get_severities,
    write_files,
)

from toolkit import api


def test_skipped_consumers_fail_unless_disabled(tmp_path):
    package, target = (
        create_conda_package(tmp_path, generate_headers(), subdir="osx-arm64"),
        tmp_path / "site",
    )
    assert (
        "incomplete"
        in run_toolkit("verify", package, "--junit", tmp_path / "out.xml", exit_code=1).stdout
    )
    assert ElementTree.parse(tmp_path / "out.xml").getroot().get("failures") == "1"
    assert "could not run" in run_toolkit("publish", package, "--to", target, exit_code=1).stdout
    assert not list(target.rglob("*.conda"))
    assert api.verify(package, no_consumers=True).ok
    assert api.publish(package, to=str(target), no_consumers=True).published


def test_nested_archive_fails_unless_it_is_ignored(tmp_path):
    package, target = (
        create_conda_package(tmp_path, {"share/data": create_tar({"a": "x"})}),
        str(tmp_path / "site"),
    )
    assert api.doctor(package).ok
    assert not api.verify(package, no_consumers=True).ok
    assert not api.publish(package, to=target, no_consumers=True).published
    report = run_toolkit("verify", package, "--ignore", "not-read", "--strict", "--json").json
    assert [(entry["code"], entry["reason"]) for entry in report["ignored"]] == [
        ("not-read", "--ignore not-read")
    ]
    assert not report["findings"] and "openmp-mixed" in report["unchecked"]
    assert api.publish(package, to=target, ignore="not-read").published


def test_missing_baseline_fails_unless_it_is_ignored(tmp_path):
    baseline, package = (
        create_wheel(tmp_path / "old", {}, "other").parent,
        create_wheel(tmp_path, {}),
    )
    assert not api.verify(package, against=baseline).ok
    assert not api.verify(package, against=baseline, ignore=["not-read"]).ok
    assert api.verify(package, against=baseline, ignore=["not-compared"]).ok


def test_corruption_cannot_be_ignored(tmp_path):
    with pytest.raises(api.InputError, match="got 'unreadable'"):
        api.verify(create_wheel(tmp_path, {}), ignore="unreadable")


def test_archive_in_a_directory_is_detected_by_content(tmp_path):
    create_wheel(tmp_path, {})
    write_files(tmp_path, {"build.log.gz": gzip.compress(b"log")})
    assert api.verify(tmp_path).ok
    write_files(tmp_path, {"blob": gzip.compress(create_tar({"a": "x"}))})
    assert not api.verify(tmp_path).ok


def test_tag_without_a_policy_is_incomplete(tmp_path):
    runtime = build_library("void f() {}", "libstdc++.so.6", version_script="GLIBCXX_3.4 { f; };")
    files = {"a.so": build_library("void f(); void g() { f(); }", dependencies=(runtime,))}
    report = api.verify(create_wheel(tmp_path, files, tag="manylinux_2_999_x86_64"))
    assert not report.ok and "check-skipped" in get_severities(report)


PACKAGE_PATH = "linux-64/demo-1.0-h0_0.conda"
WHEEL_PATH = "simple/demo/demo-1.0-py3-none-manylinux_2_28_x86_64.whl"


@pytest.fixture
def channel(tmp_path):
    paths = [
        create_conda_package(tmp_path, {"a": "x"}),
        create_wheel(tmp_path, generate_wheel_metadata()),
    ]
    assert api.publish(paths, to=str(tmp_path / "site")).published
    assert api.verify(tmp_path / "site", strict=True).ok
    return tmp_path / "site"


def list_mismatches(directory):
    result = api.verify(directory)
    paths = [finding.path for finding in result.findings if finding.code == "index-mismatch"]
    assert not (paths and result.ok)
    return sorted(paths)


@pytest.mark.parametrize(
    "relative_path", [PACKAGE_PATH, WHEEL_PATH, f"{WHEEL_PATH}.metadata", "simple/demo/index.html"]
)
def test_missing_indexed_file_is_a_mismatch(channel, relative_path):
    (channel / relative_path).unlink()
    assert (
        list_mismatches(channel)
        == list_mismatches(channel.parent)
        == [str(channel / relative_path)]
    )


def test_indexed_file_with_other_hash_is_a_mismatch(channel):
    create_conda_package(channel / "linux-64", {"a": "y"})
    create_wheel(channel / "simple/demo", generate_wheel_metadata() | {"a": "y"})
    assert list_mismatches(channel) == [str(channel / PACKAGE_PATH), str(channel / WHEEL_PATH)]


def test_channel_without_any_indexed_file_has_mismatches(channel):
    for relative_path in PACKAGE_PATH, WHEEL_PATH:
        (channel / relative_path).unlink()
    assert len(list_mismatches(channel)) == 2


@pytest.mark.parametrize(
    "name", ["repodata.json.zst", "current_repodata.json", "repodata_shards.msgpack.zst"]
)
def test_other_index_formats_are_checked(channel, name):
    repodata = {"packages": {"gone-1-0.tar.bz2": {"md5": "0" * 32}}}
    content = json.dumps(repodata).encode()
    if "shards" in name:
        shard = zstandard.compress(msgpack.packb(repodata))
        digest = hashlib.sha256(shard).digest()
        write_files(channel, {f"noarch/shards/{digest.hex()}.msgpack.zst": shard})
        info = {"shards_base_url": "./shards/"}
        content = msgpack.packb({"info": info, "shards": {"gone": digest}})
    write_files(
        channel / "noarch", {name: zstandard.compress(content) if "zst" in name else content}
    )
    assert list_mismatches(channel) == [str(channel / "noarch/gone-1-0.tar.bz2")]


def test_yanked_file_may_be_deleted(channel):
    api.channel_yank(channel, "demo")
    (channel / PACKAGE_PATH).unlink()
    assert api.verify(channel).ok


@pytest.mark.parametrize("content", ["", "<html>", "[]", '{"packages": {"a": 1}}'])
def test_corrupt_index_is_unreadable(channel, content):
    write_files(channel, {"noarch/repodata.json": content})
    result = api.verify(channel)
    assert not result.ok and get_severities(result) == {"unreadable": "error"}


def test_remote_file_is_not_read(channel):
    link = '<a href="https://user:secret@files.invalid/a-1-py3-none-any.whl">a</a>'
    write_files(channel, {"simple/a/index.html": link})
    result = api.verify(channel)
    assert not result.ok and get_severities(result) == {"not-read": "warning"}
    assert "secret" not in json.dumps(result.to_json())
