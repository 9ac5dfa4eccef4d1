"""A file that was not read is named in the report, and no check on it counts as passed."""

import json
import os
import struct
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
from helpers.commands import run_toolkit
from helpers.stub_artifacts import (
    Symlink,
    build_library,
    build_vendored_package,
    create_conda_package,
    create_wheel,
    generate_headers,
    get_severities,
    install_pip_files,
    write_files,
)

from toolkit.diagnose.doctor import doctor
from toolkit.diagnose.verify import verify


def make_corrupt_pe(flags):
    return b"MZ" + bytes(58) + struct.pack("<I4s18xH", 64, b"PE", flags) + bytes(200)


CORRUPT_MACHO = b"\xcf\xfa\xed\xfe\x0c\0\0\1" + bytes(200)
CORRUPT_UNIVERSAL_MACHO = b"\xca\xfe\xba\xbe\0\0\0\2" + bytes(200)
CORRUPT_DLL = make_corrupt_pe(0x2022)


@pytest.mark.parametrize("create_input", [write_files, create_wheel, create_conda_package])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("libomp.dylib", CORRUPT_MACHO),
        ("a.so", CORRUPT_UNIVERSAL_MACHO),
        ("a.txt", CORRUPT_DLL),
        ("distlib/t64.exe", CORRUPT_DLL),
    ],
)
def test_corrupt_macho_or_pe_file_is_unreadable_under_any_name(
    tmp_path, create_input, name, content
):
    report = doctor(str(create_input(tmp_path, {name: content})))
    assert (get_severities(report), report.unread) == ({"unreadable": "error"}, (name,))
    assert name in report.findings[0].message


def test_corrupt_dll_fails_linux_wheel(tmp_path):
    (report,) = verify(
        [str(create_wheel(tmp_path, {"a.so": build_library(), "b.dll": CORRUPT_DLL}))]
    )
    assert get_severities(report) == {"unreadable": "error"}
    assert "openmp-mixed" in report.unchecked and "openmp-mixed" not in report.checks


def test_files_with_similar_magic_bytes_are_not_binaries(tmp_path):
    files = {"A.class": b"\xca\xfe\xba\xbe\0\0\0\x34", "zones": "MZ\tMozambique\n"}
    assert doctor(write_files(tmp_path, files)).unread == ()


def test_macos_environment_is_not_treated_as_linux(tmp_path):
    write_files(tmp_path, {"pyvenv.cfg": "", "bin/python": Symlink(sys.executable)})
    install_pip_files(tmp_path, "a", {"a/libomp.dylib": CORRUPT_MACHO}, "macosx_14_0_arm64")
    assert get_severities(tmp_path) == {"unreadable": "error"}


def test_system_site_packages_are_reported_as_not_read(tmp_path):
    write_files(tmp_path, {"pyvenv.cfg": "include-system-site-packages = true\n"})
    assert get_severities(tmp_path) == {"not-read": "warning"}


@pytest.mark.parametrize("subdirectory", [".", "simple/mixed", "a/b/c/d"])
def test_archives_are_found_at_any_depth(tmp_path, subdirectory):
    create_wheel(tmp_path, {}, "good")
    mixed_wheel = create_wheel(
        tmp_path / subdirectory,
        build_vendored_package("a", "gnu") | build_vendored_package("b", "intel"),
        "mixed",
    )
    write_files(tmp_path, {"tool": build_library("int main(void) {}", flags=("-pie",))})
    for command in "doctor", "verify":
        findings = run_toolkit(command, tmp_path, "--json", exit_code=1).json["findings"]
        assert [(finding["code"], finding["in"]) for finding in findings] == [
            ("openmp-mixed", str(mixed_wheel))
        ]
    assert mixed_wheel.name in doctor(tmp_path).findings[0].message


@pytest.mark.parametrize(
    ("name", "severity"), [("a-1-py3-none-any.WHL", "error"), ("a.zip", "warning")]
)
def test_nested_archive_is_reported_as_not_read(tmp_path, name, severity):
    path = create_conda_package(tmp_path, {f"share/{name}": "x"})
    assert get_severities(path) == {"not-read": "warning"}
    (report,) = verify([path])
    assert get_severities(report) == {"not-read": severity}
    assert "openmp-mixed" in report.unchecked
    assert "passed" not in run_toolkit("verify", path, exit_code=None).stdout.splitlines()[-1]


def test_symlink_to_external_directory_is_reported_as_not_read(tmp_path):
    external_directory = create_wheel(tmp_path / "elsewhere", {}).parent
    root = write_files(
        tmp_path / "top",
        {"a/b": Symlink(external_directory), "lib/a.so": build_library(), "l": Symlink("lib")},
    )
    assert [(finding.code, finding.path) for finding in doctor(root).findings] == [
        ("not-read", "a/b")
    ]
    create_wheel(root, {})
    assert [report.ok for report in verify([root])] == [True, False]


def test_unlistable_directory_is_reported(tmp_path, monkeypatch):
    """The error is injected, because permissions do not apply to root, who may run the tests."""
    create_wheel(tmp_path, {})
    unlistable_directory, original_scandir = (
        create_wheel(tmp_path / "closed", {}).parent,
        os.scandir,
    )

    def scan_or_deny(path):
        if Path(path) == unlistable_directory:
            raise PermissionError(13, "Permission denied")
        return original_scandir(path)

    monkeypatch.setattr(os, "scandir", scan_or_deny)
    assert "closed/" in doctor(tmp_path).unread
    assert f"{unlistable_directory} was not read" in verify([tmp_path])[-1].findings[0].message


def test_builder_leftovers_are_reported(tmp_path):
    create_conda_package(tmp_path / "linux-64", {})
    create_conda_package(tmp_path / "broken", {}, "failed")
    stdout = run_toolkit("verify", tmp_path, exit_code=1).stdout
    assert "failed-1.0" in stdout and "1 passed, 0 failed, 1 incomplete" in stdout


def test_linker_script_fails_as_library(tmp_path):
    assert not doctor(write_files(tmp_path, {"liba.so": "INPUT(liba.so.1)"}) / "liba.so").ok


def run_verify_with_junit(tmp_path, *args):
    result = run_toolkit("verify", *args, "--junit", tmp_path / "out.xml", exit_code=None)
    cases = ElementTree.parse(tmp_path / "out.xml").iter("testcase")
    return result.stdout, {case.get("name"): [child.tag for child in case] for case in cases}


def test_truncated_archive_skips_all_other_checks(tmp_path):
    path = create_conda_package(tmp_path, {"lib/a.so": build_library()}, extension=".tar.bz2")
    path.write_bytes(path.read_bytes()[:-40])
    stdout, cases = run_verify_with_junit(tmp_path, path)
    assert cases.pop("unreadable") == ["failure"] and "FAILED: 1 check," in stdout
    assert "credential" in cases and all(tags == ["skipped"] for tags in cases.values())


def test_skipped_consumers_are_reported(tmp_path):
    stdout, cases = run_verify_with_junit(
        tmp_path, create_conda_package(tmp_path, generate_headers(), subdir="linux-ppc64le")
    )
    assert cases["consumers"] == cases["consumers-skipped"] == ["skipped"]
    assert "incomplete: " in stdout
    stdout, _ = run_verify_with_junit(
        tmp_path, create_conda_package(tmp_path, generate_headers()), "--no-consumers"
    )
    assert "not checked: consumers" in stdout


def test_against_without_baseline_is_incomplete(tmp_path):
    baseline = create_wheel(tmp_path / "old", {}, "other")
    stdout, cases = run_verify_with_junit(
        tmp_path, create_wheel(tmp_path, {}), "--against", baseline.parent
    )
    assert cases["symbols-removed"] == ["skipped"] and "incomplete: " in stdout


@pytest.mark.parametrize("index", [{}, {"depends": ["lib 1.0 h0_0"]}])
def test_against_partly_unreadable_baseline_is_not_compared(tmp_path, index):
    baseline = create_conda_package(
        tmp_path / "old", {} if index else {"lib/a.so": CORRUPT_MACHO}, **index
    )
    (report,) = verify([create_conda_package(tmp_path, {})], against=str(baseline))
    assert get_severities(report) == {"not-compared": "warning"}
    assert "symbols-removed" in report.unchecked


def test_against_rejects_corrupt_newest_baseline(tmp_path):
    create_conda_package(tmp_path / "old", {}, version="0.8")
    create_conda_package(tmp_path / "old", {}, version="0.9").write_text("<html>")
    result = run_toolkit(
        "verify", create_conda_package(tmp_path, {}), "--against", tmp_path / "old", exit_code=2
    )
    assert "demo-0.9" in result.stderr


def test_against_opens_files_in_linear_time(tmp_path, monkeypatch):
    open_counts, original_open = Counter(), Path.open

    def count_open(path, *args, **options):
        open_counts[path.parent.name] += 1
        return original_open(path, *args, **options)

    for release_count in 5, 20:
        for minor_version in range(release_count):
            create_conda_package(tmp_path / str(release_count), {}, "lib", f"1.{minor_version}")
            create_conda_package(
                tmp_path / str(release_count),
                {},
                "dev",
                f"1.{minor_version}",
                depends=[f"lib 1.{minor_version} h0_0"],
            )
    monkeypatch.setattr(Path, "open", count_open)
    for directory in tmp_path.iterdir():
        assert all(
            report.complete for report in verify([directory], against=directory, consumers=False)
        )
    assert 0 < open_counts["20"] <= 4 * open_counts["5"]


def test_secret_deep_in_large_file_is_found(tmp_path):
    text = "\n" * 9_000_000 + json.dumps("https://me:Zk3q9Xv2Lm8R@repo.invalid/c")
    (report,) = verify([create_conda_package(tmp_path, {}, info={"info/recipe/log": text})])
    assert "on line 9000001" in report.findings[0].message
