"""The remediation is run as printed, after which `doctor` reports the environment as safe."""

import sys
import venv
from xml.etree import ElementTree

import pytest
from helpers.commands import TOOLKIT_COMMAND, run_command, run_toolkit
from helpers.stub_artifacts import (
    OMP_5_1_FUNCTION,
    RUNTIME_SOURCES,
    USES_OPENMP,
    Symlink,
    build_dependent,
    build_libdnnl,
    build_library,
    build_runtime,
    build_vendored_package,
    create_wheel,
    get_severities,
    install_conda_files,
    install_pip_files,
    parse_remediation_script,
    write_files,
)

from toolkit import api
from toolkit.core.formatting import quote_shell_command
from toolkit.diagnose.doctor import doctor

VENV_SITE_PACKAGES = f"lib/python3.{sys.version_info.minor}/site-packages"
LOAD_SOURCE = "import ctypes, os; ctypes.CDLL(os.path.dirname(__file__) + '/libcore.so')"
RENAMED_GNU = ("gnu", "libgomp-e985bcbb.so.1")


def create_environment(prefix, *runtimes):
    venv.create(prefix, symlinks=True)
    for name, runtime_args in zip("abc", runtimes, strict=False):
        write_files(
            prefix / VENV_SITE_PACKAGES,
            build_vendored_package(name, *runtime_args) | {f"{name}/__init__.py": LOAD_SOURCE},
        )
    return prefix


def apply_remediation(prefix, *flags):
    """Run the printed commands, and return the JSON of doctor from the same shell."""
    script = parse_remediation_script(run_toolkit("doctor", prefix, exit_code=None).stdout)
    doctor_command = quote_shell_command(
        *TOOLKIT_COMMAND, "doctor", prefix, "--strict", "--json", *flags
    )
    return run_command("sh", "-ec", f"{script}\n{doctor_command}").json


@pytest.mark.parametrize(
    ("runtimes", "selected_family"),
    [
        ([["gnu"], RENAMED_GNU], "gnu"),
        ([["gnu"], RENAMED_GNU, ["llvm"]], "llvm"),
        ([["llvm"], ["llvm", "libomp-0123abcd.so"]], "llvm"),
        ([["llvm"], ["intel"], ["gnu"]], "intel"),
    ],
)
@pytest.mark.parametrize("directory", ["env", 'it\'s "my" $énv'])
def test_remediation_leaves_one_active_runtime(tmp_path, directory, runtimes, selected_family):
    prefix = create_environment(tmp_path / directory, *runtimes)
    report_before = doctor(prefix)
    assert report_before.cure.runtime == selected_family and not report_before.safeguards
    assert {finding.fix for finding in report_before.findings} == {report_before.cure.command_line}
    report_after = apply_remediation(prefix, "--import", ",".join("abc"[: len(runtimes)]))
    assert (report_after["findings"], report_after["cure"]) == ([], None)
    assert len({binding["runtime"] for binding in report_after["imports"]["bindings"]}) == 1
    new_shell_output = run_toolkit("doctor", prefix, "--strict").stdout
    assert "safe: 00-load-first.pth" in new_shell_output
    assert ("fork():" in new_shell_output) == (selected_family == "gnu")


def test_ld_preload_is_safe_only_if_runtime_replaces_others(tmp_path, monkeypatch):
    site_packages = create_environment(tmp_path, ["gnu"], ["llvm"]) / VENV_SITE_PACKAGES
    monkeypatch.setenv("LD_PRELOAD", f"{site_packages}/a.libs/libgomp.so.1")
    assert get_severities(tmp_path) == {"openmp-mixed": "error"}
    assert doctor(tmp_path).cure.commands[-1] == "unset LD_PRELOAD"
    monkeypatch.setenv("LD_PRELOAD", f"{site_packages}/b.libs/libomp.so")
    report = doctor(tmp_path, imports=["a", "b"])
    assert report.findings == () and "LD_PRELOAD, while it is set" in report.safeguards[0]
    assert not doctor(
        create_wheel(
            tmp_path, build_vendored_package("a", "gnu") | build_vendored_package("b", "llvm")
        )
    ).ok


def test_startup_file_does_not_cover_other_executables(tmp_path):
    prefix = create_environment(tmp_path, ["gnu"], ["llvm"])
    executable = build_library(
        "int main(void) {}",
        dependencies=(build_runtime("gnu"), build_runtime("llvm")),
        rpath=f"$ORIGIN/../{VENV_SITE_PACKAGES}/a.libs:$ORIGIN/../{VENV_SITE_PACKAGES}/b.libs",
        flags=("-pie",),
    )
    assert apply_remediation(prefix)["ok"]
    assert get_severities(write_files(prefix, {"bin/tool": executable})) == {
        "openmp-mixed": "error"
    }
    assert apply_remediation(prefix)["ok"] and doctor(prefix).ok


def test_remediation_fixes_mixed_and_outdated_runtimes(tmp_path):
    prefix = create_environment(tmp_path, ["gnu"], ["llvm"])
    newer_runtime = build_runtime("gnu", has_omp_5_1=True)
    source = OMP_5_1_FUNCTION + "; int f(void) { omp_get_max_teams(); }"
    files = {
        "c/libcore.so": build_dependent(newer_runtime, source, rpath="$ORIGIN"),
        "c/libgomp.so.1": newer_runtime,
    }
    write_files(prefix / VENV_SITE_PACKAGES, files | {"c/__init__.py": LOAD_SOURCE})
    assert get_severities(prefix) == {"openmp-mixed": "error", "openmp-too-old": "error"}
    assert run_command(prefix / "bin/python", "-c", "import a, c", check=False).exit_code
    assert apply_remediation(prefix, "--import", "a,b,c")["findings"] == []


def test_remediation_fixes_mixed_runtimes_and_search_path(tmp_path):
    prefix = create_environment(tmp_path, RENAMED_GNU)
    blas = build_library("void cblas_sgemm(void) {}", "libopenblas.so.77")
    module = build_library(
        USES_OPENMP + "void PyInit_b(void) {}", dependencies=(build_runtime("intel"), blas)
    )
    write_files(prefix, {"lib/libiomp5.so": build_runtime("intel"), "lib/libopenblas.so.77": blas})
    write_files(prefix / VENV_SITE_PACKAGES, {"b/libcore.so": module, "b/__init__.py": LOAD_SOURCE})
    assert get_severities(prefix).items() >= {
        ("openmp-mixed", "error"),
        ("library-missing", "error"),
    }
    assert apply_remediation(prefix, "--import", "a,b")["imports"]["modules"] == ["a", "b"]


def test_static_runtime_gets_advice_and_no_command(tmp_path):
    install_pip_files(
        write_files(tmp_path, {"bin/python": ""}), "a", build_vendored_package("a", "llvm")
    )
    install_pip_files(
        tmp_path,
        "b",
        {"b/b.so": build_library(RUNTIME_SOURCES["llvm"], version_script="{local: *;};")},
    )
    report = doctor(tmp_path)
    assert report.cure is None and not report.ok
    assert report.findings[0].fix.startswith("use b 1.0 in a separate process")


def create_conda_environment(prefix, *depends):
    install_conda_files(prefix, "libgomp", {"lib/libgomp.so.1.0.0": build_runtime("gnu")})
    install_conda_files(prefix, "_openmp_mutex", {"lib/libgomp.so.1": Symlink("libgomp.so.1.0.0")})
    install_conda_files(prefix, "llvm-openmp", {"lib/libomp.so": build_runtime("llvm")})
    files = {
        f"lib/lib{name}.so": build_dependent(build_runtime(name), rpath="$ORIGIN")
        for name in ("gnu", "llvm")
    }
    return install_conda_files(prefix, "demo", files, ["_openmp_mutex", "llvm-openmp", *depends])


@pytest.mark.parametrize("executable_name", ["conda", "mamba", "micromamba"])
def test_conda_runtimes_are_switched_by_environment_installer(tmp_path, executable_name):
    history = f"# cmd: /opt/miniconda/bin/{executable_name} create -p {tmp_path} demo\n"
    write_files(create_conda_environment(tmp_path), {"conda-meta/history": history})
    flags = " -y --no-allow-uninstall" if executable_name == "micromamba" else ""
    line = f"{executable_name} install -p {tmp_path}{flags} -c conda-forge '_openmp_mutex * *_llvm'"
    assert doctor(tmp_path).cure.commands == (line,)


def test_pinned_mutex_is_not_switched(tmp_path):
    create_conda_environment(tmp_path, "_openmp_mutex * *_gnu")
    gnu_path = tmp_path / "lib/libgomp.so.1.0.0"
    assert doctor(tmp_path).cure.commands == (
        f"mv {gnu_path} {gnu_path}.unused",
        f"ln -s {tmp_path}/lib/libomp.so {gnu_path}",
    )


def test_static_tls_error_gets_working_preload_command(tmp_path):
    source = '__thread char buffer[65536] __attribute__((tls_model("initial-exec")));'
    large_tls_library = build_library(source + "char *f(void) { return buffer; }")
    write_files(
        create_environment(tmp_path) / VENV_SITE_PACKAGES,
        {"a/libcore.so": large_tls_library, "a/__init__.py": LOAD_SOURCE},
    )
    (finding,) = doctor(tmp_path, imports=["a"]).findings
    assert "static TLS" in finding.message
    assert "-c 'import a'" in finding.fix
    run_command("sh", "-ec", f'{finding.fix}\ntest -z "$LD_PRELOAD"')


@pytest.mark.parametrize(
    ("family", "cpu", "advice"),
    [("gnu", 2, "omp_pause_resource_all"), (None, 4, "spawn"), ("llvm", 2, None), (None, 1, None)],
)
def test_fork_advice_depends_on_runtime(tmp_path, family, cpu, advice):
    report = doctor(create_wheel(tmp_path, {"lib/libdnnl.so.3": build_libdnnl(family, cpu=cpu)}))
    assert advice in report.fork if advice else report.fork is None


def test_strict_fails_on_warning_but_not_on_note(tmp_path):
    wheel_with_warning = create_wheel(
        tmp_path, build_vendored_package("a", "gnu") | build_vendored_package("b", *RENAMED_GNU)
    )
    wheel_with_note = create_wheel(tmp_path, {"libgomp.so.1": build_runtime("gnu")}, "noted")
    for command in "doctor", "verify":
        run_toolkit(command, wheel_with_warning)
        args = command, wheel_with_warning, wheel_with_note, "--strict", "--json"
        assert run_toolkit(*args, exit_code=1).json["ok"] is False
        assert getattr(api, command)(wheel_with_note, strict=True).ok
    write_files(tmp_path, {"toolkit.toml": "strict = true"})
    args = "verify", wheel_with_warning, "--junit", "a.xml"
    assert "FAILED" in run_toolkit(*args, cwd=tmp_path, exit_code=1).stdout
    assert ElementTree.parse(tmp_path / "a.xml").getroot().get("failures") == "1"


@pytest.mark.parametrize("columns", [60, 80])
def test_text_wraps_to_terminal_width_without_splitting_tokens(tmp_path, columns):
    files = build_vendored_package("scikit_learn", *RENAMED_GNU) | build_vendored_package(
        "another_package", "intel"
    )
    install_pip_files(tmp_path, "a_distribution_with_a_long_name", files)
    wide_text, narrow_text = (
        run_toolkit("doctor", ".", cwd=tmp_path, env={"COLUMNS": width}, exit_code=1).stdout
        for width in (0, columns)
    )
    assert narrow_text.split() == wide_text.split()
    long_lines = [line.strip() for line in narrow_text.splitlines() if len(line) > columns]
    assert long_lines == parse_remediation_script(narrow_text).splitlines()
