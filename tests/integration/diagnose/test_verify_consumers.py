"""`verify` on the toolkit's real packages, and the consumers that it runs."""

import shutil

import pytest
from helpers.built_packages import find_package
from helpers.stub_artifacts import (
    Symlink,
    build_static_onednn,
    create_conda_package,
    create_wheel,
    generate_headers,
    get_severities,
)
from helpers.verify_assertions import assert_channel_passes, assert_consumers_pass

from toolkit.artifacts import CondaPackage
from toolkit.diagnose.verify import verify

CMAKE_CONFIG_PATH = "lib/cmake/dnnl/dnnl-config.cmake"


def repack_package(path, output_directory, changed_files=(), **index):
    package = CondaPackage(path)
    files = {
        member.path: Symlink(member.link_target) if member.link_target else member.read(1 << 30)
        for member in package.iter_members()
        if not member.path.startswith("info/")
    }
    files |= dict(changed_files)
    return create_conda_package(output_directory, files, **package.index | index)


def get_consumer_failures(path):
    (report,) = verify([path])
    failures = (finding for finding in report.findings if finding.code == "consumer-failed")
    return {finding.check: finding.message for finding in failures}


def test_prebuilt_channel_passes(prebuilt_channel):
    assert_channel_passes(prebuilt_channel)


def test_consumers_run_on_the_installed_artifact(prebuilt_channel):
    assert_consumers_pass(prebuilt_channel, "gomp_noblas")


def test_real_library_of_another_variant_is_detected(prebuilt_channel, tmp_path):
    gomp_path = find_package(prebuilt_channel, "libonednn", "gomp_noblas")
    iomp5_package = CondaPackage(find_package(prebuilt_channel, "libonednn", "iomp5_noblas"))
    mislabeled_path = repack_package(gomp_path, tmp_path, **iomp5_package.index)
    assert get_severities(verify([mislabeled_path])[0])["variant-mismatch"] == "error"
    (report,) = verify([gomp_path], against=iomp5_package.path)
    assert get_severities(report)["runtime-changed"] == "error"


def test_consumers_use_the_files_in_the_artifact(prebuilt_channel, tmp_path):
    original_path = find_package(prebuilt_channel, "onednn", "gomp_noblas")
    changed_files = {CMAKE_CONFIG_PATH: "message(FATAL_ERROR injected)"}
    path = repack_package(original_path, tmp_path, changed_files)
    assert "libonednn" in get_consumer_failures(path)["install"]
    shutil.copy(find_package(prebuilt_channel, "libonednn", "gomp_noblas"), tmp_path)
    assert "injected" in get_consumer_failures(path)["configure"]


@pytest.mark.parametrize("library_name", ["libdemo.so", "libdnnl.so.2"], ids=["static", "shared"])
def test_third_party_headers_must_compile(tmp_path, library_name):
    files = generate_headers("demo/include/onednn", "2.3.0")
    files[f"demo/{library_name}"] = build_static_onednn("2.3.0")
    files["demo/include/onednn/dnnl.hpp"] = '#include "dnnl.h"'
    (report,) = verify([create_wheel(tmp_path, files)])
    assert report.ok and any("onednn" in check for check in report.checks)
    files["demo/include/onednn/dnnl.hpp"] = "#error injected"
    assert "injected" in "".join(get_consumer_failures(create_wheel(tmp_path, files)).values())


def test_artifact_code_does_not_inherit_secrets(prebuilt_channel, tmp_path, monkeypatch):
    monkeypatch.setenv("UPLOAD_WITH", "hunter2")
    original_path = find_package(prebuilt_channel, "onednn", "gomp_noblas")
    changed_files = {CMAKE_CONFIG_PATH: 'message(FATAL_ERROR "value [$ENV{UPLOAD_WITH}]")'}
    path = repack_package(original_path, tmp_path, changed_files)
    shutil.copy(find_package(prebuilt_channel, "libonednn", "gomp_noblas"), tmp_path)
    assert "value []" in get_consumer_failures(path)["configure"]
