"""The table of finding codes is the only definition of a code, and generates the reference page."""

import re
import runpy

import pytest
from helpers.commands import PROJECT_ROOT, run_toolkit
from helpers.stub_artifacts import build_library, create_wheel

from toolkit.diagnose.checks.registry import DOCTOR_CHECKS, CheckRegistry
from toolkit.findings import codes
from toolkit.findings.codes import Case, Category, define_code
from toolkit.findings.finding import ERROR, Finding


def generate_reference_page():
    return runpy.run_path(str(PROJECT_ROOT / "ci/findings_page.py"))["format_page"]()


@pytest.fixture
def _restored_tables(monkeypatch):
    """Remove the codes and the checks that a test adds."""
    DOCTOR_CHECKS.import_modules()
    monkeypatch.setattr(DOCTOR_CHECKS, "_checks", list(DOCTOR_CHECKS._checks))
    original_codes = set(codes.DEFINITIONS)
    yield
    for code in codes.DEFINITIONS.keys() - original_codes:
        del codes.DEFINITIONS[code]


def test_reference_page_is_current():
    assert (PROJECT_ROOT / "docs/findings.md").read_text() == generate_reference_page() + "\n"


@pytest.mark.usefixtures("_restored_tables")
def test_new_check_needs_one_function_and_one_table_entry(tmp_path):
    wheel_path = create_wheel(tmp_path, {"demo/liba.so": build_library()})
    run_toolkit("doctor", wheel_path)
    run_toolkit("verify", wheel_path, "--ignore", "soname-missing", exit_code=2)

    code = define_code(
        "soname-missing",
        Case(Category.LOADING, ERROR, "A library has no soname."),
        is_verify_check=True,
        is_ignorable=True,
    )

    @DOCTOR_CHECKS.register
    def check_sonames(analysis):
        for path, binary in analysis.inventory.binaries.items():
            if not binary.soname:
                yield Finding(code, ERROR, f"{path} has no soname", "link with -soname", path)

    report_text = run_toolkit("doctor", wheel_path, exit_code=1).stdout
    assert "error soname-missing: demo/liba.so has no soname" in report_text
    run_toolkit("verify", wheel_path, exit_code=1)
    report = run_toolkit("verify", wheel_path, "--ignore", code, "--json").json
    assert [finding["code"] for finding in report["ignored"]] == [code]
    assert code in report["checks"]
    assert "| `soname-missing` | error | A library has no soname. |" in generate_reference_page()


def test_registry_discovers_new_module_and_runs_it_last(tmp_path, monkeypatch):
    package_directory = tmp_path / "sample_checks"
    package_directory.mkdir()
    (package_directory / "__init__.py").write_text("")
    for name in "added", "first", "second":
        source = f"from sample_checks import CHECKS\nCHECKS.register(lambda analysis: [{name!r}])"
        (package_directory / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    registry = CheckRegistry("sample_checks", module_order=("second", "first"))
    monkeypatch.setattr("sample_checks.CHECKS", registry, raising=False)
    assert registry.run(None) == ["second", "first", "added"]


def test_duplicate_code_is_rejected():
    with pytest.raises(ValueError, match="'openmp-mixed' is already defined"):
        define_code(codes.OPENMP_MIXED)


def test_source_has_no_code_literal_outside_table():
    literal_pattern = re.compile("|".join(f'"{code}"' for code in codes.DEFINITIONS))
    literals = [
        f"{path.relative_to(PROJECT_ROOT)}: {literal}"
        for path in (PROJECT_ROOT / "toolkit").rglob("*.py")
        if not path.samefile(codes.__file__)
        for literal in literal_pattern.findall(path.read_text())
    ]
    assert literals == []
