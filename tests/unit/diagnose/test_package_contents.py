"""Headers, the declared glibc version, and files with two owners."""

import json

import pytest
from helpers.stub_artifacts import (
    NEEDS_GLIBC_2_25,
    SITE_PACKAGES,
    build_libdnnl,
    build_library,
    build_static_onednn,
    create_conda_package,
    create_wheel,
    generate_headers,
    get_severities,
    install_conda_files,
    install_pip_files,
    write_files,
)

from toolkit.diagnose.doctor import doctor

INCLUDE_ROOT = "demo/include/mkldnn"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"demo/include/nd.h": "#include <mkldnn.hpp>"}, {"headers-missing": "error"}),
        ({"demo/include/ops/mkldnn_conv.h": ""}, {}),
        ({"demo/include/nd.h": "#include <dnnl.h>"} | generate_headers(INCLUDE_ROOT), {}),
        ({"demo/private.h": ""}, {}),
        (generate_headers(INCLUDE_ROOT, "3.7.1"), {"headers-mismatch": "error"}),
        ({f"{INCLUDE_ROOT}/dnnl.h": '#include "oneapi/dnnl/dnnl.h"'}, {"headers-broken": "error"}),
    ],
)
def test_header_findings_depend_on_shipped_headers(tmp_path, files, expected):
    assert (
        get_severities(create_wheel(tmp_path, files | {"demo/libdemo.so": build_static_onednn()}))
        == expected
    )


def test_complete_include_root_does_not_hide_broken_one(tmp_path):
    forwarding_header = {"include/onednn/dnnl.h": generate_headers()["include/dnnl.h"]}
    report = doctor(create_conda_package(tmp_path, generate_headers() | forwarding_header))
    assert {root.path: root.whole for root in report.headers} == {
        "include": True,
        "include/onednn": False,
    }


def test_headers_are_compared_with_their_own_library(tmp_path):
    install_conda_files(tmp_path, "libonednn", {"lib/libdnnl.so.3": build_libdnnl(None)})
    install_conda_files(tmp_path, "onednn", generate_headers())
    torch_files = generate_headers("torch/include", "3.12.0") | {
        "torch/lib.so": build_static_onednn("3.12.0")
    }
    assert get_severities(install_pip_files(tmp_path, "torch", torch_files)) == {}
    install_conda_files(tmp_path, "onednn", generate_headers(version="3.12.0"))
    assert get_severities(tmp_path) == {"headers-mismatch": "error"}


@pytest.mark.parametrize(
    ("tag", "is_valid"),
    [
        ("manylinux1_x86_64", False),
        ("manylinux_2_24_x86_64", False),
        ("manylinux2014_x86_64.manylinux_2_28_x86_64", False),
        ("manylinux_2_25_x86_64", True),
        ("linux_x86_64", True),
    ],
)
def test_wheel_tag_is_checked_against_needed_glibc(tmp_path, tag, is_valid):
    report = doctor(create_wheel(tmp_path, {"a.so": build_library(NEEDS_GLIBC_2_25)}, tag=tag))
    assert (report.glibc.needs, report.glibc.symbol) == ("2.25", "getentropy@GLIBC_2.25")
    assert get_severities(report) == ({} if is_valid else {"glibc-tag": "error"})
    assert is_valid or "manylinux_2_25_x86_64" in report.findings[0].fix


@pytest.mark.parametrize(
    ("minor_version", "expected"), [("17", {"glibc-tag": "error"}), ("28", {})]
)
def test_conda_glibc_dependency_is_checked_against_needed_glibc(tmp_path, minor_version, expected):
    files = {"lib/a.so": build_library(NEEDS_GLIBC_2_25)}
    assert (
        get_severities(
            create_conda_package(tmp_path, files, depends=[f"__glibc >=2.{minor_version},<3.0.a0"])
        )
        == expected
    )


def test_wrong_glibc_tag_is_a_warning_once_installed(tmp_path):
    install_pip_files(tmp_path, "a", {"a.so": build_library(NEEDS_GLIBC_2_25)}, "manylinux1_x86_64")
    assert get_severities(tmp_path) == {"glibc-tag": "warning"}


@pytest.mark.parametrize(
    ("first_files", "second_files", "expected"),
    [
        ({"../../liba.so": build_library()}, {"../../liba.so": build_library("int g;")}, "error"),
        ({"a/liba.so": build_library()}, {"a/liba.so": build_library()}, "warning"),
        ({"ns/__init__.py": ""}, {"ns/__init__.py": "#"}, "note"),
        ({"a/liba.so": build_library()}, {"b/liba.so": build_library()}, None),
    ],
)
def test_wheel_file_conflict_severity_depends_on_content(
    tmp_path, first_files, second_files, expected
):
    install_pip_files(tmp_path, "first", first_files)
    assert (
        get_severities(install_pip_files(tmp_path, "second", second_files)).get("file-clash")
        == expected
    )


def test_conda_file_conflict_is_an_error(tmp_path):
    install_conda_files(tmp_path, "first", {"lib/liba.so": build_library()})
    install_conda_files(
        tmp_path, "second", {"__clobbers__/second/lib/liba.so": build_library("int g;")}
    )
    (finding,) = doctor(tmp_path).findings
    assert (finding.code, finding.severity, finding.path) == ("file-clash", "error", "lib/liba.so")
    assert finding.fix.startswith("install them in separate environments")


def test_conda_package_and_its_dist_info_are_one_owner(tmp_path):
    files = {
        f"{SITE_PACKAGES}/a/liba.so": build_library(),
        f"{SITE_PACKAGES}/a-1.0.dist-info/RECORD": "a/liba.so,,\n",
    }
    assert get_severities(install_conda_files(tmp_path, "a", files)) == {}


@pytest.mark.parametrize("metadata_text", ["{", "[]", json.dumps({"name": 1}), "[" * 100_000])
def test_corrupt_conda_meta_file_does_not_stop_scan(tmp_path, metadata_text):
    report = doctor(
        write_files(
            tmp_path, {"conda-meta/a.json": metadata_text, "lib/a.so": build_static_onednn()}
        )
    )
    assert get_severities(report) == {"unreadable": "warning"}
    assert report.onednn[0].version == "3.7.2"
