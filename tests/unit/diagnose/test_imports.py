"""`doctor --import`, in a real virtual environment."""

import sys
import venv

import pytest
from helpers.commands import run_toolkit
from helpers.stub_artifacts import (
    build_library,
    build_vendored_package,
    create_wheel,
    get_severities,
    write_files,
)

from toolkit.diagnose.doctor import doctor

VENV_SITE_PACKAGES = f"lib/python3.{sys.version_info.minor}/site-packages"
LOAD_SOURCE_TEMPLATE = (
    "import ctypes, os; ctypes.CDLL(os.path.dirname(__file__) + '/libcore.so', ctypes.{})"
)


@pytest.fixture
def prefix(tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    return tmp_path / "env"


def add_package(prefix, name, family, soname=None, mode="RTLD_LOCAL"):
    write_files(
        prefix / VENV_SITE_PACKAGES,
        build_vendored_package(name, family, soname)
        | {f"{name}/__init__.py": LOAD_SOURCE_TEMPLATE.format(mode)},
    )


def get_bindings(report):
    return {
        binding.path.split("/")[-2]: binding.runtime.split("/")[-2]
        for binding in report.imports.bindings
    }


def test_each_library_binds_to_its_own_runtime(prefix):
    add_package(prefix, "a", "gnu")
    add_package(prefix, "b", "intel")
    report = doctor(prefix, imports=["a", "b"])
    assert [(library.name, library.module) for library in report.imports.mapped] == [
        ("gnu", "a"),
        ("intel", "b"),
    ]
    assert get_bindings(report) == {"a": "a.libs", "b": "b.libs"}
    assert [(finding.code, finding.severity) for finding in report.findings] == [
        ("openmp-mixed", "error")
    ]
    assert "the imports mapped" in report.findings[0].message


def test_binding_depends_on_import_order(prefix):
    add_package(prefix, "a", "gnu", mode="RTLD_GLOBAL")
    add_package(prefix, "b", "gnu", "libgomp-e985bcbb.so.1")
    assert get_bindings(doctor(prefix, imports=["a", "b"])) == {"a": "a.libs", "b": "a.libs"}
    assert get_bindings(doctor(prefix, imports=["b", "a"])) == {"a": "a.libs", "b": "b.libs"}


def test_one_soname_is_mapped_once(prefix):
    add_package(prefix, "a", "gnu")
    add_package(prefix, "b", "gnu")
    result = run_toolkit("doctor", prefix, "--import", " b, a,")
    assert "bound to b.libs/libgomp.so.1" in result.stdout and "no findings" in result.stdout


@pytest.mark.parametrize(
    ("source", "code", "expected_text"),
    [
        ("import os; os.write(2, b'OMP: Error #15: x'); os.abort()", "openmp-mixed", "#15"),
        ("import os; os.abort()", "import-failed", "Aborted"),
        ("import absent", "import-failed", "No module named 'absent'"),
        ("raise SystemExit(0)", "import-failed", "SystemExit"),
        ("import time; time.sleep(600)", "import-hung", "2 s"),
    ],
)
def test_failed_import_is_a_finding(prefix, source, code, expected_text):
    add_package(prefix, "a", "gnu")
    write_files(prefix / VENV_SITE_PACKAGES, {"failing.py": source})
    report = doctor(prefix, imports=["a", "failing"], timeout=2 if code == "import-hung" else 60)
    assert get_severities(report) == {code: "error"}
    assert (
        "import failing" in report.findings[0].message
        and expected_text in report.findings[0].message
    )
    assert (report.imports.modules, report.imports.mapped[0].name) == (("a",), "gnu")


def test_stdout_and_running_threads_are_no_finding(prefix):
    source = "import threading; print('{'); threading.Timer(600, print).start()"
    write_files(prefix / VENV_SITE_PACKAGES, {"noisy.py": source})
    assert get_severities(doctor(prefix, imports=["noisy"])) == {}
    assert not list(prefix.rglob("*.pyc"))


def test_no_code_runs_without_import_flag(prefix):
    marker_path = prefix / "ran"
    source = f'__attribute__((constructor)) void f(void) {{ creat("{marker_path}", 0600); }}'
    write_files(
        prefix / VENV_SITE_PACKAGES,
        {"a.so": build_library(source), "a.pth": f"import os; open('{marker_path}', 'w')"},
    )
    run_toolkit("doctor", prefix)
    assert not marker_path.exists()


def test_invalid_import_arguments_exit_with_2(prefix, tmp_path):
    assert "not a module" in run_toolkit("doctor", prefix, "--import", "os;1", exit_code=2).stderr
    assert "no module" in run_toolkit("doctor", prefix, "--import", ",", exit_code=2).stderr
    assert "--timeout" in run_toolkit("doctor", prefix, "--timeout", "nan", exit_code=2).stderr
    assert (
        "bin/python"
        in run_toolkit("doctor", create_wheel(tmp_path, {}), "--import", "a", exit_code=2).stderr
    )


def test_child_gets_loader_variables_but_no_secrets(prefix, monkeypatch):
    monkeypatch.setenv("UPLOAD_WITH", "hunter2")
    monkeypatch.setenv("LD_LIBRARY_PATH", "/none")
    code = "import os; assert 'UPLOAD_WITH' not in os.environ and os.environ['LD_LIBRARY_PATH']"
    write_files(prefix / VENV_SITE_PACKAGES, {"reads_env.py": code})
    assert doctor(prefix, imports=["reads_env"]).imports.modules == ("reads_env",)
