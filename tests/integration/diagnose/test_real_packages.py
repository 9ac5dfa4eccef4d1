"""`doctor` and `verify` on published wheels and conda packages."""

import struct
import sys
import venv
import zipfile

import pytest
from helpers.commands import run_command
from helpers.labeled_wheels import assert_report_matches_labels, download_wheel
from helpers.real_environments import assert_import_matches_threadpoolctl, create_pip_environment
from helpers.stub_artifacts import build_library, get_severities, install_pip_files, write_files

from toolkit.conda.environments import solve_environment
from toolkit.conda.public_channel import get_public_channel
from toolkit.conda.tools import ensure_environment
from toolkit.diagnose.doctor import doctor
from toolkit.diagnose.verify import verify

ONEDNN_SPEC = "onednn 3.13.4 omp_*"


@pytest.fixture
def llvm_prefix(context):
    return ensure_environment(context, ONEDNN_SPEC, "_openmp_mutex * *_llvm")


@pytest.mark.parametrize(
    "requirement",
    [
        "onednn-cpu-gomp==2023.2.0",
        "onednn-cpu-iomp==2023.2.0",
        "intel-openmp==2026.3.1",
        "scikit-learn==1.9.1",
        "lightgbm==4.7.0",
        "numpy==2.4.6",
    ],
)
def test_wheel_report_matches_labels(requirement):
    assert_report_matches_labels(requirement)


def test_intel_onednn_wheels_have_file_conflict(tmp_path):
    wheels = (download_wheel(f"onednn-cpu-{runtime}==2023.2.0") for runtime in ("gomp", "iomp"))
    prefix = create_pip_environment(tmp_path, "--no-deps", *wheels)
    assert get_severities(prefix)["file-clash"] == "error"


def test_conda_forge_onednn_uses_llvm_runtime_under_llvm_mutex(llvm_prefix):
    report = doctor(llvm_prefix)
    (runtime,) = (runtime for runtime in report.openmp if runtime.loaded)
    assert (runtime.family, runtime.path) == ("llvm", "lib/libomp.so")
    assert {"libomp.so", "libgomp.so.1", "libiomp5.so"} <= set(runtime.names)
    (onednn,) = report.onednn
    assert (onednn.version, onednn.runtime, onednn.openmp) == ("3.13.4", "omp", "llvm")
    assert get_severities(report)["openmp-unpinned"] == "warning"
    assert report.ok


def test_conda_forge_onednn_fails_verify_only_on_pins(tmp_path, context):
    records = solve_environment(context, [ONEDNN_SPEC])
    (record,) = (record for record in records if record.name.normalized == "onednn")
    cached_path = get_public_channel(context).download_file(record.url, record.sha256.hex())
    (tmp_path / record.file_name).symlink_to(cached_path)
    (report,) = verify([tmp_path / record.file_name])
    assert get_severities(report) == {"openmp-unpinned": "error"}
    assert "install" in report.checks and "layout-dnnl" in report.checks


def test_import_matches_threadpoolctl(tmp_path):
    assert_import_matches_threadpoolctl(tmp_path, "pykdtree==1.4.3", "pykdtree.kdtree")


def test_import_of_intel_runtime_after_llvm_runtime_aborts(tmp_path, llvm_prefix):
    with zipfile.ZipFile(download_wheel("intel-openmp==2026.3.1")) as wheel:
        intel_path = wheel.extract("intel_openmp-2026.3.1.data/data/lib/libiomp5.so", tmp_path)
    venv.create(tmp_path / "env", symlinks=True)
    (site_packages,) = tmp_path.glob("env/lib/*/site-packages")
    template = "import ctypes; ctypes.CDLL('{}').omp_get_max_threads()"
    modules = {
        "on_llvm.py": template.format(llvm_prefix / "lib/libomp.so"),
        "on_intel.py": template.format(intel_path),
    }
    write_files(site_packages, modules)
    (finding,) = doctor(tmp_path / "env", imports=["on_llvm", "on_intel"]).findings
    assert finding.code == "openmp-mixed" and "OMP: Error #15" in finding.message


def test_new_virtual_environment_has_no_findings(tmp_path):
    run_command(sys.executable, "-m", "venv", tmp_path)
    launcher = next(tmp_path.rglob("t64.exe")).read_bytes()
    files = {"debugger/attach.exe": launcher, "debugger/data.zip": "x"}
    assert doctor(install_pip_files(tmp_path, "debugger", files)).findings == ()
    corrupt_dll = b"MZ" + bytes(58) + struct.pack("<I4s18xH", 64, b"PE", 0x2022) + bytes(200)
    install_pip_files(
        tmp_path, "other", {"other/a.so": build_library(), "other/corrupt.dll": corrupt_dll}
    )
    assert get_severities(tmp_path) == {"unreadable": "note"}
