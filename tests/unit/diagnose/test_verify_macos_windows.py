"""`verify` and `publish` on packages for macOS and Windows."""

import json

import pytest
from helpers.binary_files import (
    make_macho,
    make_macho_extension,
    make_pe,
    make_pe_extension,
    make_universal_macho,
)
from helpers.commands import run_toolkit
from helpers.stub_artifacts import build_library, create_conda_package, create_wheel, get_severities
from helpers.variant_packages import DYLIB_PATH, make_variant_packages

from toolkit.diagnose.doctor import doctor
from toolkit.diagnose.verify import verify


def get_verify_severities(path):
    return get_severities(verify([path], consumers=False)[0])


@pytest.mark.parametrize("subdir", ["osx-arm64", "win-64"])
def test_variant_packages_pass_and_publish_without_consumers(tmp_path, subdir):
    paths = make_variant_packages(tmp_path / subdir, subdir)
    for report in verify(paths, consumers=False):
        assert report.findings == () and {"variant-mismatch", "macos-tag"} <= set(report.checks)
    args = "publish", *paths, "--to", tmp_path / "channel", "--json"
    assert not run_toolkit(*args, exit_code=1).json["published"]
    assert "consumers" in run_toolkit(*args, "--no-consumers").json["verify"][1]["unchecked"]
    repodata = json.loads((tmp_path / "channel" / subdir / "repodata.json").read_text())
    assert set(repodata["packages.conda"]) == {path.name for path in paths}


@pytest.mark.parametrize(
    ("subdir", "actual_runtime", "expected_runtime"),
    [("osx-arm64", "@rpath/libiomp5.dylib", "libomp.dylib"), ("win-64", "libomp.dll", "vcomp140")],
)
def test_wrong_runtime_or_missing_pin_fails(tmp_path, subdir, actual_runtime, expected_runtime):
    (report,) = verify([make_variant_packages(tmp_path / "a", subdir, actual_runtime)[0]])
    assert any(
        finding.code == "variant-mismatch" and expected_runtime in finding.message
        for finding in report.findings
    )
    unpinned_path, _ = make_variant_packages(tmp_path / "b", subdir, pinned=False)
    assert get_verify_severities(unpinned_path) == {"openmp-unpinned": "error"}


@pytest.mark.parametrize(
    ("depends", "expected_codes"), [([], {"openmp-unpinned"}), (["vc14_runtime"], set())]
)
def test_vc14_runtime_package_provides_vcomp(tmp_path, depends, expected_codes):
    files = {"a.pyd": make_pe_extension("vcomp140.dll")}
    path = create_conda_package(tmp_path, files, subdir="win-64", depends=depends)
    assert set(get_verify_severities(path)) == expected_codes


@pytest.mark.parametrize(
    ("tag", "x86_macos", "arm_macos", "severity"),
    [
        ("10_9_universal2", (10, 9), (11, 0), None),
        ("10_9_universal2", (10, 13), (11, 0), "error"),
        ("10_9_universal2", (10, 9), (12, 0), "error"),
        ("11_0_arm64", (14, 0), (11, 0), None),
        ("13_0_arm64", (13, 0), (13, 3), "warning"),
        ("10_15_x86_64.macosx_11_0_x86_64", (11, 0), (11, 0), "error"),
    ],
)
def test_minimum_macos_is_compared_with_the_tag(tmp_path, tag, x86_macos, arm_macos, severity):
    content = make_universal_macho(
        make_macho_extension(architecture="x86_64", macos=x86_macos),
        make_macho_extension(macos=arm_macos),
    )
    path = create_wheel(tmp_path, {"a.so": content}, tag=f"macosx_{tag}")
    assert get_verify_severities(path).get("macos-tag") == severity
    assert doctor(path).macos.needs == ".".join(map(str, max(x86_macos, arm_macos)))


def test_minimum_macos_is_compared_with_the_osx_dependency(tmp_path):
    files = {DYLIB_PATH: make_macho(macos=(12, 3))}
    path = create_conda_package(tmp_path, files, subdir="osx-arm64", depends=["__osx >=11.0"])
    output = run_toolkit("doctor", path, exit_code=1).stdout
    assert "needs 12.3" in output and "__osx >=12.3" in output


@pytest.mark.parametrize(
    ("tag", "make_binary"),
    [
        ("macosx_11_0_x86_64", make_macho),
        ("macosx_11_0_universal2", make_macho),
        ("win_amd64", lambda: make_pe_extension(architecture="i386")),
        ("win_amd64", build_library),
        ("manylinux_2_28_x86_64", make_pe_extension),
    ],
)
def test_libraries_for_another_platform_fail(tmp_path, tag, make_binary):
    path = create_wheel(tmp_path, {"a.so": make_binary()}, tag=tag)
    assert get_verify_severities(path) == {"wrong-platform": "error"}


def test_additional_binary_for_another_platform_is_ignored(tmp_path):
    files = {"a.so": build_library(), "attach.dll": make_pe(["libiomp5md.dll"])}
    assert get_verify_severities(create_wheel(tmp_path, files)) == {}


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        ({"rpaths": ["/Users/me/build", "@loader_path"]}, "-delete_rpath /Users/me/build a.dylib"),
        ({"needed": ["/Users/me/libz.dylib"]}, "-change /Users/me/libz.dylib @rpath/libz.dylib"),
        ({"rpaths": ["/opt/homebrew/opt/libomp/lib", "@loader_path/.."]}, None),
    ],
)
def test_macho_build_path_has_an_install_name_tool_fix(tmp_path, options, fix):
    path = create_wheel(tmp_path, {"a.dylib": make_macho(**options)}, tag="macosx_11_0_arm64")
    (report,) = verify([path])
    assert [fix in finding.fix for finding in report.findings] == ([True] if fix else [])


@pytest.mark.parametrize(
    ("placeholder", "expected"), [("D:\\bld\\env", {}), ("", {"build-path": "error"})]
)
def test_windows_prefix_placeholder_is_not_a_build_path(tmp_path, placeholder, expected):
    manifest = json.dumps({"paths": [{"_path": "a.pc", "prefix_placeholder": placeholder}]})
    files, info = {"a.pc": "prefix=D:/bld/env/Library\n"}, {"info/paths.json": manifest}
    path = create_conda_package(tmp_path, files, subdir="win-64", info=info)
    assert get_verify_severities(path) == expected


@pytest.mark.parametrize(
    ("make_binary", "subdir"), [(make_macho, "osx-arm64"), (make_pe, "win-64")]
)
def test_against_reports_a_removed_export(tmp_path, make_binary, subdir):
    old_path, new_path = (
        create_conda_package(tmp_path / name, {"lib/a": make_binary(exports=names)}, subdir=subdir)
        for name, names in (("old", ["current", "obsolete"]), ("new", ["current"]))
    )
    (finding,) = verify([new_path], against=old_path)[0].findings
    assert finding.code == "symbols-removed" and finding.message.endswith(": obsolete")
