"""Published wheels and their contents, model-labelled from readelf and from loading them."""

import sys
from typing import NamedTuple

from helpers.commands import run_command
from helpers.stub_artifacts import get_severities
from toolkit.core.cache import ensure_cache_entry
from toolkit.core.context import Context
from toolkit.diagnose.doctor import doctor


class Labels(NamedTuple):
    openmp: list  # of (family, path)
    blas: list  # of (vendor, linkage, version)
    onednn: list  # of (version, linkage, runtime)
    glibc_version: str
    header_version: str | None
    finding_codes: list


_EXTERNAL_GOMP = ("gnu", None)
_MXNET_IOMP5 = ("intel", "mxnet/libiomp5.so")
_MKLML = ("mklml", "shared", "2019.0.5")
_STATIC_OPENBLAS = ("openblas", "static", None)

LABELS_BY_REQUIREMENT = {
    "torch==2.13.0+cpu": Labels(
        [("gnu", "torch/lib/libgomp.so.1")],
        [("mkl", "static", "2024.2")],
        [("3.12.0", "static", "omp")],
        "2.28",
        "3.12.0",
        [],
    ),
    "mxnet-mkl==1.5.1.post0": Labels(
        [_MXNET_IOMP5],
        [_MKLML],
        [("0.19.0", "shared", None)],
        "2.17",
        "0.19.0",
        ["executable-stack", "glibc-tag", "libstdcxx-too-old"],
    ),
    "mxnet==1.6.0": Labels(
        [_EXTERNAL_GOMP, _MXNET_IOMP5],
        [_MKLML],
        [("0.21.0", "shared", None)],
        "2.17",
        "0.21.0",
        ["executable-stack", "library-missing", "unreadable", "unused-library"],
    ),
    "mxnet==1.7.0.post1": Labels(
        [_EXTERNAL_GOMP],
        [_STATIC_OPENBLAS],
        [("1.3.0", "static", "omp")],
        "2.17",
        None,
        ["headers-missing", "library-missing"],
    ),
    "mxnet==1.7.0.post2": Labels(
        [_EXTERNAL_GOMP],
        [_STATIC_OPENBLAS],
        [("1.3.0", "static", "omp")],
        "2.17",
        "1.3.0",
        ["library-missing"],
    ),
    "mxnet==1.9.1": Labels(
        [_EXTERNAL_GOMP],
        [("openblas", "shared", None)],
        [("2.4.4", "static", "omp")],
        "2.17",
        "2.4.4",
        ["library-missing"],
    ),
    "mxnet==2.0.0b1": Labels(
        [_EXTERNAL_GOMP],
        [_STATIC_OPENBLAS],
        [("2.5.2", "static", "omp")],
        "2.17",
        "2.5.2",
        ["library-missing"],
    ),
    "onednn-cpu-gomp==2023.2.0": Labels(
        [_EXTERNAL_GOMP],
        [],
        [("3.2.0", "shared", "omp")] * 3,
        "2.27",
        None,
        ["glibc-tag", "library-missing", "libstdcxx-too-old"],
    ),
    "onednn-cpu-iomp==2023.2.0": Labels(
        [("intel", None)],
        [],
        [("3.2.0", "shared", "omp")] * 3,
        "2.17",
        None,
        ["glibc-tag", "library-missing", "libstdcxx-too-old"],
    ),
    "intel-openmp==2026.3.1": Labels(
        [("intel", "intel_openmp-2026.3.1.data/data/lib/libiomp5.so")],
        [],
        [],
        "2.28",
        None,
        ["unused-library"],
    ),
    "mkl==2026.2.2": Labels(
        [],
        [("mkl", "shared", "2026.2"), ("mkl", "shared", None)],
        [],
        "2.2.5",
        None,
        ["openmp-unknown"],
    ),
    "scikit-learn==1.9.1": Labels(
        [("gnu", "scikit_learn.libs/libgomp-e985bcbb.so.1.0.0")], [], [], "2.27", None, []
    ),
    "lightgbm==4.7.0": Labels([_EXTERNAL_GOMP], [], [], "2.27", None, ["library-missing"]),
    "numpy==2.4.6": Labels([], [("openblas", "shared", "0.3.31")], [], "2.27", None, []),
}


def download_wheel(requirement):
    """Return the path of the cached Linux wheel for `requirement`."""

    def download_into(directory):
        flags = ("--no-deps", "--only-binary=:all:", "--python-version=3.11", "--dest", directory)
        run_command(sys.executable, "-m", "pip", "download", *flags, requirement)

    with Context() as context:
        directory = ensure_cache_entry(context, "test-wheels", requirement, download_into)
    return next(directory.iterdir())


def assert_report_matches_labels(requirement):
    report = doctor(download_wheel(requirement))
    actual_labels = Labels(
        [(runtime.family, runtime.path) for runtime in report.openmp],
        [(blas.vendor, blas.linkage, blas.version) for blas in report.blas],
        [(onednn.version, onednn.linkage, onednn.runtime) for onednn in report.onednn],
        report.glibc.needs,
        report.headers[0].version if report.headers else None,
        sorted(get_severities(report)),
    )
    assert actual_labels == LABELS_BY_REQUIREMENT[requirement]
