"""`doctor` and `verify` on large published packages, and on working environments."""

import pytest
from helpers.commands import run_command
from helpers.elf_patching import build_p_align_mismatch
from helpers.labeled_wheels import assert_report_matches_labels, download_wheel
from helpers.real_environments import (
    HEALTHY_ENVIRONMENTS,
    assert_import_matches_threadpoolctl,
    get_healthy_environment,
)
from helpers.stub_artifacts import get_severities, write_files

from toolkit.conda.tools import ensure_environment
from toolkit.diagnose.doctor import doctor
from toolkit.diagnose.verify import verify


@pytest.mark.parametrize("requirement", ["mxnet==1.9.1", "mxnet==2.0.0b1", "mkl==2026.2.2"])
def test_wheel_report_matches_labels(requirement):
    assert_report_matches_labels(requirement)


@pytest.mark.parametrize("requirement", ["jaxlib==0.10.2", "openvino==2026.5.1"])
def test_valid_wheel_passes_verify(requirement):
    assert verify([download_wheel(requirement)])[0].findings == ()


def test_static_mkl_2023_version_is_detected():
    assert doctor(download_wheel("ctranslate2==4.4.0")).blas[0].version == "2023.2"


@pytest.mark.parametrize(
    ("requirement", "module"),
    [
        ("faiss-cpu==1.16.1", "faiss"),
        ("xgboost-cpu==3.2.0", "xgboost"),
        ("ctranslate2==4.9.5", "ctranslate2"),
        ("scipy==1.17.1", "scipy.linalg"),
        ("paddlepaddle==3.3.1", "paddle"),
        ("numba==0.68.1", "numba.np.ufunc.omppool"),
    ],
)
def test_import_matches_threadpoolctl(tmp_path, requirement, module):
    assert_import_matches_threadpoolctl(tmp_path, requirement, module)


@pytest.mark.parametrize("name", HEALTHY_ENVIRONMENTS)
def test_healthy_environment_has_no_error(name):
    prefix = get_healthy_environment(name)
    _, workload = HEALTHY_ENVIRONMENTS[name]
    run_command(prefix / "bin/python", "-B", "-c", workload)
    report = doctor(prefix)
    allowed_codes = {"openmp-duplicate", "openmp-unpinned", "unused-library"}
    assert get_severities(report).keys() <= allowed_codes
    assert report.ok


@pytest.mark.parametrize(
    ("name", "threading"), [("conda scikit-learn", "pthreads"), ("conda openmp", "openmp")]
)
def test_openblas_threading_is_detected(name, threading):
    assert [blas.threading for blas in doctor(get_healthy_environment(name)).blas] == [threading]


def test_glibc_2_28_rejects_p_align_mismatch(tmp_path, context):
    loader = next(ensure_environment(context, "sysroot_linux-64 2.28.*").rglob("ld-2.28.so"))
    path = write_files(tmp_path, {"a.so": build_p_align_mismatch()}) / "a.so"
    assert "not properly aligned" in run_command(loader, "--list", path, check=False).stderr
