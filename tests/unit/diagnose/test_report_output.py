"""The text, JSON and CI output of `doctor` and `verify`."""

from xml.etree import ElementTree

import pytest
from helpers.commands import run_toolkit
from helpers.stub_artifacts import (
    build_libdnnl,
    build_library,
    build_vendored_package,
    create_conda_package,
    create_wheel,
    generate_headers,
    generate_wheel_metadata,
    install_pip_files,
    write_files,
)


@pytest.fixture
def mixed_wheel(tmp_path):
    return create_wheel(
        tmp_path, build_vendored_package("a", "gnu") | build_vendored_package("b", "intel"), "mixed"
    )


def test_json_has_documented_keys(tmp_path):
    path = create_wheel(
        tmp_path,
        {"lib/libdnnl.so.3": build_libdnnl()}
        | generate_headers()
        | generate_wheel_metadata("torch"),
    )
    create_wheel(tmp_path, {"torch/lib/libgomp.so.1": ""}, "torch")
    for command in ["doctor"], ["verify", "--no-consumers"]:
        report_json = run_toolkit(*command, path, "--json").json
        assert {"family": "gnu", "soname": "libgomp.so.1", "path": None}.items() <= report_json[
            "openmp"
        ][0].items()
        assert {"version": "3.7.2", "linkage": "shared"}.items() <= report_json["onednn"][0].items()
        assert (report_json["blas"], report_json["findings"]) == ([], [])
        assert {"needs", "symbol", "path"} <= report_json["glibc"].keys()


def test_text_is_short_and_verbose_adds_load_chains(mixed_wheel):
    default_text, verbose_text = (
        run_toolkit("doctor", mixed_wheel, *flags, exit_code=1).stdout for flags in ([], ["-v"])
    )
    assert len(default_text.splitlines()) <= 24
    assert "error openmp-mixed" in default_text and "fix: patchelf --replace-needed" in default_text
    assert "`- a/libcore.so" in verbose_text and "`-" not in default_text


def test_default_input_is_active_environment(tmp_path):
    venv_prefix, conda_prefix = (
        install_pip_files(tmp_path / "v", "a", build_vendored_package("a", "llvm")),
        tmp_path / "c",
    )
    env = {
        "VIRTUAL_ENV": venv_prefix,
        "CONDA_PREFIX": conda_prefix,
        "PATH": f"{venv_prefix}/bin:{conda_prefix}/bin",
    }
    assert run_toolkit("doctor", "--json", env=env).json["openmp"][0]["family"] == "llvm"


def test_channel_input_reports_each_package(tmp_path, mixed_wheel):
    create_conda_package(tmp_path / "linux-64", {"lib/a.so": build_library()})
    for command in "doctor", "verify":
        report_json = run_toolkit(command, tmp_path, "--json", exit_code=1).json
        assert [report["ok"] for report in report_json["reports"]] == [True, False]
        assert [(finding["code"], finding["in"]) for finding in report_json["findings"]] == [
            ("openmp-mixed", str(mixed_wheel))
        ]


def test_invalid_input_exits_with_2(tmp_path, mixed_wheel):
    write_files(tmp_path, {"notes.txt": "x", "empty/x": ""})
    assert "does not exist" in run_toolkit("doctor", tmp_path / "none", exit_code=2).stderr
    assert (
        "is not an environment" in run_toolkit("doctor", tmp_path / "notes.txt", exit_code=2).stderr
    )
    assert "is not a .conda" in run_toolkit("verify", tmp_path / "notes.txt", exit_code=2).stderr
    assert "contains no package" in run_toolkit("verify", tmp_path / "empty", exit_code=2).stderr
    assert (
        "does not exist"
        in run_toolkit("verify", mixed_wheel, "--against", "none.whl", exit_code=2).stderr
    )
    assert "XML" in run_toolkit("verify", mixed_wheel, "--junit", mixed_wheel, exit_code=2).stderr


def test_verify_writes_junit_and_annotations(tmp_path, mixed_wheel):
    valid_wheel, junit_path = (
        create_wheel(tmp_path, {"a.so": build_library()}),
        tmp_path / "out" / "verify.xml",
    )
    result = run_toolkit(
        "verify",
        mixed_wheel,
        valid_wheel,
        "--junit",
        junit_path,
        "--json",
        env={"GITHUB_ACTIONS": "true"},
        exit_code=1,
    )
    failed_suite, passed_suite = ElementTree.parse(junit_path).getroot()
    assert (failed_suite.get("failures"), passed_suite.get("failures")) == ("1", "0")
    assert failed_suite.find("testcase[failure]").get("name") == "openmp-mixed"
    assert f"\n::error title=openmp-mixed in {mixed_wheel.name}::two families" in result.stderr
    assert result.json["ok"] is False
    assert (
        "::error"
        not in run_toolkit("verify", mixed_wheel, env={"GITHUB_ACTIONS": ""}, exit_code=1).stderr
    )


def test_control_characters_in_file_name_are_escaped(tmp_path):
    name = "a\x1b[2J\n::warning::x <&> $(id).so"
    path = create_wheel(tmp_path, {name: build_library(flags=("-Wl,-z,execstack",))})
    junit_path = tmp_path / "verify.xml"
    result = run_toolkit(
        "verify", path, "-v", "--junit", junit_path, env={"GITHUB_ACTIONS": "true"}, exit_code=1
    )
    lines = (result.stdout + result.stderr).splitlines()
    assert "\x1b" not in result.stdout + result.stderr
    assert not any(line.lstrip().startswith("::warning") for line in lines)
    assert "$(id).so'" in ElementTree.parse(junit_path).find(".//failure").text
