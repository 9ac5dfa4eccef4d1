"""A printed fix works when it is run, and changes nothing outside the inspected environment."""

import shlex
import sys
import venv

import pytest
from helpers.commands import run_command, run_toolkit
from helpers.stub_artifacts import (
    SITE_PACKAGES,
    build_library,
    build_static_onednn,
    build_vendored_package,
    create_conda_package,
    create_wheel,
    generate_headers,
    get_severities,
    install_conda_files,
    install_pip_files,
    write_files,
)

from toolkit.conda import environments
from toolkit.diagnose.doctor import doctor

VENV_SITE_PACKAGES = f"lib/python3.{sys.version_info.minor}/site-packages"
LOAD_SOURCE = "import ctypes; ctypes.CDLL(__path__[0] + '/libcore.so')"


def create_mixed_environment(prefix):
    venv.create(prefix, symlinks=True)
    for name, family in ("a", "gnu"), ("b", "llvm"):
        write_files(
            prefix / VENV_SITE_PACKAGES,
            build_vendored_package(name, family) | {f"{name}/__init__.py": LOAD_SOURCE},
        )
    return prefix


def run_without_leak(fix, env=None):
    run_command("sh", "-ec", f'{fix}\ntest -z "$LD_PRELOAD$LD_LIBRARY_PATH"', env=env)


def test_remediation_sets_no_variable(tmp_path):
    prefix = create_mixed_environment(tmp_path)
    run_without_leak(doctor(prefix).cure.command_line)
    assert doctor(prefix, imports=["a", "b"]).findings == ()


def test_remediation_links_runtimes_in_plain_directory(tmp_path):
    write_files(tmp_path, build_vendored_package("a", "gnu") | build_vendored_package("b", "llvm"))
    run_without_leak(doctor(tmp_path).cure.command_line)
    assert doctor(tmp_path).findings == ()
    code = "import ctypes; a, b = (ctypes.CDLL(f'{n}/libcore.so').GOMP_parallel for n in 'ab')\n"
    code += "assert len({ctypes.cast(f, ctypes.c_void_p).value for f in (a, b)}) == 1"
    run_command(sys.executable, "-Sc", code, cwd=tmp_path)


@pytest.mark.parametrize("imports", [(), ("a", "b")])
def test_preload_from_other_environment_is_not_safe(tmp_path, monkeypatch, imports):
    prefix, other_prefix = (create_mixed_environment(tmp_path / name) for name in ("env", "other"))
    monkeypatch.setenv("LD_PRELOAD", f"{other_prefix}/{VENV_SITE_PACKAGES}/b.libs/libomp.so")
    report = doctor(prefix, imports=imports)
    assert get_severities(report) == {"openmp-mixed": "error", "preload-external": "warning"}
    assert report.safeguards == ()
    run_without_leak(report.cure.command_line)
    monkeypatch.delenv("LD_PRELOAD")
    assert doctor(prefix).findings == ()


def test_libraries_on_no_search_path_load_in_dependency_order(tmp_path):
    venv.create(tmp_path, symlinks=True)
    fortran = build_library(soname="libgfortran.so.77")
    blas = build_library("void cblas_sgemm(void) {}", "libopenblas.so.77", (fortran,))
    write_files(tmp_path, {"lib/libopenblas.so.77": blas, "lib/libgfortran.so.77": fortran})
    module = build_library("void PyInit_a(void) {}", dependencies=(blas,))
    write_files(
        tmp_path / VENV_SITE_PACKAGES, {"a/libcore.so": module, "a/__init__.py": LOAD_SOURCE}
    )
    run_without_leak(doctor(tmp_path).cure.command_line)
    assert doctor(tmp_path, imports=["a"]).ok


def test_underlinked_library_gets_variable_for_one_command(tmp_path):
    venv.create(tmp_path, symlinks=True)
    core = build_library("void mkl_serv(void) {}", "libmkl_core.so.77")
    layer = build_library(
        "void mkl_serv(void); void f(void) { mkl_serv(); }", "libmkl_gf_lp64.so.77"
    )
    write_files(tmp_path, {"lib/libmkl_core.so.77": core, "lib/libmkl_gf_lp64.so.77": layer})
    module = build_library("void PyInit_a(void) {}", dependencies=(layer, core))
    write_files(
        tmp_path / VENV_SITE_PACKAGES, {"a/libcore.so": module, "a/__init__.py": LOAD_SOURCE}
    )
    fix = next(
        finding.fix for finding in doctor(tmp_path).findings if "libmkl_gf" in finding.message
    )
    run_without_leak(fix.replace("PROGRAM", f"{tmp_path}/bin/python -c 'import a'"))


def test_reinstall_advice_does_not_name_active_python(tmp_path):
    install_pip_files(tmp_path, "demo", {"demo/liba.so": build_library()[:100]})
    (finding,) = doctor(tmp_path).findings
    assert finding.fix.startswith(f"install demo 1.0 into {tmp_path} again")


def test_interrupted_install_is_error(tmp_path):
    install_conda_files(tmp_path, "demo", {"share/a": ""})
    assert doctor(tmp_path).ok
    (finding,) = doctor(write_files(tmp_path, {".toolkit-change/journal": "[[], []]"})).findings
    assert (finding.code, finding.severity) == ("install-interrupted", "error")
    assert finding.fix.startswith(f"toolkit install --prefix {tmp_path}")
    (finding,) = doctor(write_files(tmp_path, {".toolkit-change/channel": "file:///a b"})).findings
    assert finding.fix == f"toolkit install --prefix {tmp_path} --channel 'file:///a b'"


def test_headers_that_no_cpu_consumer_includes_are_no_error(tmp_path):
    """The layout of conda-forge's PyTorch 2.6."""
    gpu_headers = {
        "include/xpu/Attr.h": "#include <oneapi/dnnl/dnnl.hpp>",
        "include/xpu/Utils.h": "#include <oneapi/dnnl/dnnl_sycl.hpp>",
    }
    prefix = tmp_path / "env"
    install_conda_files(
        prefix, "libtorch", {"lib/libtorch.so": build_static_onednn("3.5.3")} | gpu_headers
    )
    forwarding_header = {f"{SITE_PACKAGES}/torch/include/dnnl.h": '#include "oneapi/dnnl/dnnl.h"'}
    assert get_severities(install_conda_files(prefix, "pytorch", forwarding_header)) == {
        "headers-broken": "warning"
    }
    assert get_severities(create_wheel(tmp_path, forwarding_header)) == {"headers-broken": "error"}
    install_conda_files(
        prefix, "pytorch", forwarding_header | {"include/ideep.hpp": "#include <dnnl.h>"}
    )
    assert get_severities(prefix) == {"headers-broken": "error"}


def test_headers_fix_clears_finding_in_conda_prefix(tmp_path):
    create_conda_package(
        tmp_path / "channel/linux-64", generate_headers(), "onednn", "3.7.2", "gomp_noblas_h0_0"
    )
    environments.index_channel(tmp_path / "channel")
    files = {"lib/libdemo.so": build_static_onednn(), "include/demo.h": "#include <dnnl.h>"}
    prefix = install_conda_files(tmp_path / "env", "demo", files)
    (finding,) = doctor(prefix).findings
    run_toolkit(*shlex.split(finding.fix)[1:], "--channel", tmp_path / "channel")
    assert doctor(prefix).findings == ()
