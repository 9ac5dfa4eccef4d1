"""Environments with published packages. Tests must not change the cached ones."""

import json
import sys
import venv
from pathlib import Path

from helpers.commands import run_command
from toolkit.conda import tools
from toolkit.core.cache import ensure_cache_entry
from toolkit.core.context import Context
from toolkit.core.filesystem import compute_short_hash
from toolkit.diagnose.doctor import doctor

PYTHON_SPEC = "python 3.11.*"
# name -> (the requirements, Python code that shows that the environment works)
HEALTHY_ENVIRONMENTS = {
    "pip scikit-learn": (["scikit-learn"], "import sklearn.cluster"),
    "pip jax": (["jax"], "import jax.numpy; jax.numpy.ones(3).sum()"),
    "pip openvino": (["openvino"], "import openvino; openvino.Core().available_devices"),
    "pip torch": (["torch==2.13.0+cpu", "numpy"], "import torch; torch.ones(9, 9).inverse"),
    "pip boosting": (["lightgbm", "xgboost-cpu", "numba"], "import lightgbm, xgboost, numba"),
    "pip inference": (["faiss-cpu", "onnxruntime", "ctranslate2"], "import faiss, ctranslate2"),
    "pip mkl": (["mkl_fft"], "import mkl_fft, numpy; mkl_fft.fft(numpy.ones(8))"),
    "conda scikit-learn": ([PYTHON_SPEC, "scikit-learn"], "import sklearn.cluster"),
    "conda mkl": (
        [PYTHON_SPEC, "numpy", "libblas * *mkl"],
        "import numpy; numpy.eye(9) @ numpy.eye(9)",
    ),
    "conda openmp": ([PYTHON_SPEC, "lightgbm * cpu*", "libopenblas * openmp*"], "import lightgbm"),
    "conda onednn": ([PYTHON_SPEC, "onednn 3.13.4 omp_*", "gxx_linux-64 14.*"], "import ctypes"),
    "conda pytorch": (
        [PYTHON_SPEC, "pytorch-cpu"],
        "import torch; torch.ones(9, 9) @ torch.ones(9)",
    ),
}
_FAMILIES_BY_THREADPOOLCTL_PREFIX = {"libgomp": "gnu", "libiomp": "intel", "libomp": "llvm"}


def create_pip_environment(prefix, *install_args):
    venv.create(prefix, symlinks=True)
    pip_command = (sys.executable, "-m", "pip", "--python", prefix / "bin" / "python")
    run_command(*pip_command, "install", "--no-compile", "--only-binary=:all:", *install_args)
    return prefix


def get_healthy_environment(name):
    """Return the prefix of the cached environment for a key of `HEALTHY_ENVIRONMENTS`."""
    requirements, _ = HEALTHY_ENVIRONMENTS[name]
    with Context() as context:
        if name.startswith("conda"):
            return tools.ensure_environment(context, *requirements)
        return ensure_cache_entry(
            context,
            "test-environments",
            compute_short_hash(" ".join(requirements)),
            lambda prefix: create_pip_environment(prefix, *requirements),
            allow_new_files=True,
        )


def assert_import_matches_threadpoolctl(prefix, requirement, module):
    """Install `requirement`, and compare `doctor --import` with threadpoolctl's list."""
    create_pip_environment(prefix, requirement, "threadpoolctl", "numpy", "setuptools")
    code = (
        f"import json, threadpoolctl, {module}; print(json.dumps(threadpoolctl.threadpool_info()))"
    )
    stdout = run_command(prefix / "bin" / "python", "-c", code).stdout
    expected_libraries = {
        (
            str(Path(pool["filepath"]).resolve()),
            _FAMILIES_BY_THREADPOOLCTL_PREFIX.get(pool["prefix"], pool["internal_api"]),
        )
        for pool in json.loads(stdout.splitlines()[-1])
    }
    report = doctor(prefix, imports=[module])
    libraries = [
        library
        for library in report.imports.mapped
        if library.linkage == "shared"
        and library.kind != "onednn"
        # threadpoolctl recognizes libraries by file name, and knows neither of these.
        and library.name not in ("mklml", "blas")
    ]
    assert expected_libraries
    assert {
        (str(prefix / library.path), library.name) for library in libraries
    } == expected_libraries
    predicted_paths = {copy.path for copy in (*report.openmp, *report.blas) if copy.loaded}
    mapped_paths = {None if library.path.startswith("/") else library.path for library in libraries}
    assert mapped_paths <= predicted_paths
