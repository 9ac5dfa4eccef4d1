"""Files and metadata determine which package provides or restores a library, or can omit it."""

import sys

import pytest
from helpers.commands import run_command
from helpers.stub_artifacts import (
    SITE_PACKAGES,
    build_library,
    build_runtime,
    create_conda_package,
    create_wheel,
    generate_wheel_metadata,
    get_severities,
    install_conda_files,
    install_pip_files,
    write_files,
)

from toolkit.diagnose.doctor import doctor

MISSING_WARNING = {"library-missing": "warning"}


def build_module(soname, **options):
    return build_library(
        "void PyInit_ext(void) {}", dependencies=(build_library(soname=soname),), **options
    )


@pytest.mark.parametrize("requirement", ["nvidia-cudnn-cu12", "torchmetrics", "intel-openmp"])
def test_requirement_name_provides_nothing(tmp_path, requirement):
    files = {"demo/ext.so": build_module("libomp.so")} | generate_wheel_metadata(requirement)
    assert get_severities(create_wheel(tmp_path, files)) == MISSING_WARNING


@pytest.mark.parametrize(
    ("requirement", "expected"),
    [
        ("Any_Name", {}),
        ("any-name >=2", MISSING_WARNING),
        ("any-name; sys_platform == 'win32'", MISSING_WARNING),
        ("any-name; extra == 'fast'", MISSING_WARNING),
        ("meta", MISSING_WARNING),
        ("meta[fast]", {}),
    ],
)
def test_required_sibling_wheel_provides_its_files(tmp_path, requirement, expected):
    create_wheel(tmp_path, {"lib/libomp.so": build_runtime("llvm")}, "any_name")
    metadata = "Name: meta\nRequires-Dist: any-name; extra == 'fast'\n"
    create_wheel(tmp_path, {"meta-1.0.dist-info/METADATA": metadata}, "meta", tag="any")
    files = {"demo/ext.so": build_module("libomp.so")} | generate_wheel_metadata(requirement)
    assert get_severities(create_wheel(tmp_path, files)) == expected


@pytest.mark.parametrize(
    ("dependency", "sibling_file", "expected"),
    [
        ("cudnn", None, MISSING_WARNING),
        ("libonednn", None, {}),
        ("libonednn", "lib/libdnnl.so.2", MISSING_WARNING),
        ("any-name", "lib/libdnnl.so.3", {}),
    ],
)
def test_conda_dependency_provides_its_files(tmp_path, dependency, sibling_file, expected):
    if sibling_file:
        create_conda_package(tmp_path, {sibling_file: ""}, dependency)
    path = create_conda_package(
        tmp_path, {"lib/ext.so": build_module("libdnnl.so.3")}, depends=[dependency]
    )
    assert get_severities(path) == expected


def test_deleted_library_is_restored_by_recorded_owner(tmp_path):
    install_conda_files(tmp_path, "any-name", {"lib/libopenblas.so.77": ""})
    install_conda_files(
        tmp_path, "demo", {"lib/a/ext.so": build_module("libopenblas.so.77", rpath="$ORIGIN/..")}
    )
    (tmp_path / "lib/libopenblas.so.77").unlink()
    (finding,) = doctor(tmp_path).findings
    assert finding.fix.endswith("--force-reinstall --no-deps any-name==1.0=0")


def test_package_is_not_advised_for_other_soname(tmp_path):
    install_conda_files(tmp_path, "demo", {"lib/ext.so": build_module("libomp.so.77")})
    (finding,) = (
        finding for finding in doctor(tmp_path).findings if finding.code == "library-missing"
    )
    assert "llvm-openmp" not in finding.fix


GUARDED_IMPORT = "try:\n    from . import ext\nexcept {}:\n    {}\n"


@pytest.mark.parametrize(
    ("source", "severity"),
    [
        (GUARDED_IMPORT.format("ImportError", "ext = None"), "warning"),
        (GUARDED_IMPORT.format("(OSError, Exception)", "pass").replace("\n", "\r\n"), "warning"),
        ("import contextlib\nwith contextlib.suppress(ImportError): import demo.ext", "warning"),
        (GUARDED_IMPORT.format("ImportError", "raise RuntimeError"), "error"),
        (GUARDED_IMPORT.format("ImportError", "__import__('sys').exit(1)"), "error"),
        (GUARDED_IMPORT.format("ModuleNotFoundError", "pass"), "error"),
        (GUARDED_IMPORT.format("ImportError", "pass") + "from .ext import *", "error"),
        ("try:\n def load(): import demo.ext\nexcept ImportError: pass\nload()", "error"),
        ("from . import ext", "error"),
    ],
)
def test_optional_module_severity_matches_real_import(tmp_path, source, severity):
    files = {"demo/ext.so": build_module("libopenblas.so.77"), "demo/__init__.py": source}
    install_pip_files(tmp_path, "demo", files)
    result = run_command(
        sys.executable, "-BSc", "import demo", cwd=tmp_path / SITE_PACKAGES, check=False
    )
    assert (result.exit_code == 0) == (severity == "warning")
    assert get_severities(tmp_path) == {"library-missing": severity}


def test_library_shared_with_required_module_stays_error(tmp_path):
    shared_library = build_library(
        soname="libshared.so", dependencies=(build_library(soname="libopenblas.so.77"),)
    )
    module = build_library(
        "void PyInit_ext(void) {}", dependencies=(shared_library,), rpath="$ORIGIN"
    )
    files = {"demo/__init__.py": GUARDED_IMPORT.format("ImportError", "pass")}
    write_files(tmp_path, files | {"demo/ext.so": module, "demo/libshared.so": shared_library})
    assert get_severities(tmp_path) == MISSING_WARNING
    assert get_severities(write_files(tmp_path, {"demo/other.so": module})) == {
        "library-missing": "error"
    }
