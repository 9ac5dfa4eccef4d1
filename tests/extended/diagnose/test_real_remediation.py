"""Broken environments with real runtimes work after their remediation is run as printed."""

import shutil

import pytest
from helpers.commands import TOOLKIT_COMMAND, run_command, run_toolkit
from helpers.real_environments import HEALTHY_ENVIRONMENTS, PYTHON_SPEC, create_pip_environment
from helpers.stub_artifacts import build_library, parse_remediation_script, write_files

from toolkit.conda.environments import create_environment
from toolkit.conda.tools import ensure_environment
from toolkit.core.formatting import quote_shell_command

# Each thread of the outer library's team gets its thread number from the inner library.
OUTER_SOURCE = """int run_team(int (*get_number)(void)) {
    int mask = 0;
    #pragma omp parallel num_threads(4) reduction(|:mask)
    mask |= 1 << get_number();
    return mask;
}"""
INNER_SOURCE = """int omp_get_max_threads(void), omp_get_thread_num(void);
int get_number(void) { omp_get_max_threads(); return omp_get_thread_num(); }"""
CROSS_LIBRARY_WORKLOAD = """import ctypes
outer, inner = (ctypes.CDLL(f"{site}/{name}.so") for name in ("outer", "inner"))
assert outer.run_team(inner.get_number) == 0b1111
"""


@pytest.fixture
def micromamba_on_path(context, monkeypatch):
    """The remediation runs micromamba by name."""
    bin_directory = ensure_environment(context, "micromamba") / "bin"
    monkeypatch.setenv("PATH", str(bin_directory), prepend=":")


def get_site_packages(prefix):
    return next(prefix.glob("lib/python3.*/site-packages")).resolve()


def build_module(source, runtime_path, *, has_rpath=True):
    """Return a module that is linked to `runtime_path`, and not to the compiler's runtime."""
    flags = ("-fopenmp", str(runtime_path), "-Wl,--as-needed")
    rpath = str(runtime_path.parent) if has_rpath else None
    return build_library(source + "void PyInit_a(void) {}", flags=flags, rpath=rpath)


def install_modules(prefix, outer_runtime, inner_runtime, **options):
    modules = {
        "outer.so": build_module(OUTER_SOURCE, outer_runtime, **options),
        "inner.so": build_module(INNER_SOURCE, inner_runtime, **options),
    }
    write_files(get_site_packages(prefix), modules)


def assert_remediation_works(prefix, finding_code, workload, expected_error):
    """Assert that `workload` fails before the remediation only. Return the final report's text."""
    code = f"site = {str(get_site_packages(prefix))!r}\n{workload}"
    workload_command = quote_shell_command(prefix / "bin/python", "-c", code)
    doctor_command = quote_shell_command(*TOOLKIT_COMMAND, "doctor", prefix)
    failure = run_command("sh", "-c", workload_command, check=False)
    assert failure.exit_code and expected_error in failure.stderr
    report_text = run_toolkit("doctor", prefix, exit_code=1).stdout
    assert f"error {finding_code}:" in report_text
    script = "\n".join((parse_remediation_script(report_text), workload_command, doctor_command))
    stdout = run_command("sh", "-ec", script).stdout
    run_command("sh", "-ec", f"{workload_command}\n{doctor_command}")  # in a new shell
    return stdout


def test_remediation_fixes_gnu_with_intel_runtime_in_venv(tmp_path):
    prefix = create_pip_environment(tmp_path, "scikit-learn", "intel-openmp")
    gnu_path = next(get_site_packages(prefix).glob("scikit_learn.libs/libgomp*"))
    install_modules(prefix, gnu_path, prefix / "lib/libiomp5.so")
    workload = f"""{CROSS_LIBRARY_WORKLOAD}from sklearn.cluster import KMeans
labels = KMeans(2).fit([[0]] * 999 + [[9]] * 999).labels_
assert len(set(labels[:999])) == len(set(labels[999:])) == 1 and labels[0] != labels[-1]"""
    assert "safe: " in assert_remediation_works(prefix, "openmp-mixed", workload, "AssertionError")


def test_remediation_fixes_llvm_with_intel_runtime_in_venv(tmp_path, context):
    """threadpoolctl calls each mapped runtime, so a preload alone is not sufficient."""
    prefix = create_pip_environment(tmp_path, "threadpoolctl", "intel-openmp")
    llvm_path = get_site_packages(prefix) / "libomp.so"
    shutil.copy(ensure_environment(context, "llvm-openmp") / "lib/libomp.so", llvm_path)
    install_modules(prefix, llvm_path, prefix / "lib/libiomp5.so")
    workload = CROSS_LIBRARY_WORKLOAD
    workload += "import threadpoolctl; assert len(threadpoolctl.threadpool_info()) == 1"
    assert "safe: " in assert_remediation_works(prefix, "openmp-mixed", workload, "Error #15")


def test_remediation_fixes_outdated_libgomp_of_pytorch(tmp_path, context):
    prefix = create_pip_environment(tmp_path, *HEALTHY_ENVIRONMENTS["pip torch"][0])
    directory = get_site_packages(prefix) / "later"
    newer_runtime = ensure_environment(context, "libgomp") / "lib/libgomp.so.1.0.0"
    write_files(directory, {"libgomp.so.1": newer_runtime.read_bytes()})
    source = "int omp_get_max_teams(void); int count_teams(void) { return omp_get_max_teams(); }"
    write_files(directory, {"a.so": build_module(source, directory / "libgomp.so.1")})
    workload = """import torch, ctypes
ctypes.CDLL(f"{site}/later/a.so").count_teams()
assert (torch.ones(300, 300) @ torch.ones(300, 300)).eq(300).all()"""
    assert "safe: " in assert_remediation_works(prefix, "openmp-too-old", workload, "OMP_5.1")


def test_remediation_fixes_intel_runtime_on_no_search_path(tmp_path):
    prefix = create_pip_environment(tmp_path, "--no-deps", "intel-openmp")
    intel_path = prefix / "lib/libiomp5.so"
    install_modules(prefix, intel_path, intel_path, has_rpath=False)
    assert_remediation_works(
        prefix, "library-missing", CROSS_LIBRARY_WORKLOAD, "cannot open shared object"
    )


@pytest.mark.usefixtures("micromamba_on_path")
def test_remediation_fixes_llvm_runtime_under_gnu_mutex(tmp_path, context):
    create_environment(context, tmp_path, [PYTHON_SPEC, "_openmp_mutex * *_gnu", "llvm-openmp"])
    install_modules(tmp_path, tmp_path / "lib/libgomp.so.1", tmp_path / "lib/libomp.so")
    assert "safe: _openmp_mutex" in assert_remediation_works(
        tmp_path, "openmp-mixed", CROSS_LIBRARY_WORKLOAD, "AssertionError"
    )


@pytest.mark.usefixtures("micromamba_on_path")
def test_remediation_fixes_outdated_conda_libstdcxx(tmp_path):
    prefix, match_specs = tmp_path / "env", ("python=3.11.0", "libstdcxx-ng=7")
    run_command("micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", *match_specs)
    source = """#include <sstream>
        extern "C" int parse_number() { std::stringstream s; s << 42; int n; s >> n; return n; }"""
    write_files(tmp_path, {"a.cpp": source})
    library_path = get_site_packages(prefix) / "a.so"
    run_command("c++", "-shared", "-fPIC", tmp_path / "a.cpp", "-o", library_path)
    workload = "import ctypes; assert ctypes.CDLL(f'{site}/a.so').parse_number() == 42"
    assert_remediation_works(prefix, "libstdcxx-too-old", workload, "GLIBCXX_3.4.26")
