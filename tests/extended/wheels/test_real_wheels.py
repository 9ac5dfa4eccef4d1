"""The complete set of wheels, and its use with PyTorch, conda and the oldest dependencies."""

import sys

from helpers.commands import run_command, run_toolkit
from helpers.wheels import (
    assert_gemm_binds_to_blas,
    assert_variant_works,
    assert_wheels_are_reproducible,
    run_probe,
)

from toolkit.conda import tools
from toolkit.model.blas import CBLAS
from toolkit.model.runtimes import IOMP5

USE_TORCH = """
import torch
inputs, weights = torch.randn(8, 16, 32, 32), torch.randn(16, 16, 3, 3)
conv = torch.nn.functional.conv2d
expected = conv(inputs.double(), weights.double())
assert torch.allclose(conv(inputs, weights).double(), expected, atol=1e-3)
assert torch.arange(3_000_000).sum().item() == 3_000_000 * 2_999_999 // 2
matrix = torch.arange(256 * 256).reshape(256, 256) % 7
assert torch.equal((matrix.float() @ matrix.float()).long(), matrix @ matrix)
"""
LOAD_THEN_USE_TORCH = f"onednn_kit.load()\n{USE_TORCH}"


def test_complete_set_passes_verify(wheel_directory):
    stdout = run_toolkit("verify", wheel_directory).stdout
    assert stdout.count("checks") == len(list(wheel_directory.iterdir()))


def test_complete_set_is_reproducible(source_channel, tmp_path):
    assert_wheels_are_reproducible(source_channel, tmp_path)


def test_minimum_dependency_versions_work(create_venv):
    venv = create_venv("pip")
    requirements = IOMP5.pip_requirement, CBLAS.pip_provider.requirement
    pins = (requirement.replace(">=", "==") for requirement in requirements)
    run_command(*venv.pip_command, "install", "-q", *pins)
    assert_gemm_binds_to_blas(venv.install("onednn-kit[cblas]"), "gomp_cblas")
    assert_gemm_binds_to_blas(venv.install("onednn-kit[iomp5,mklml]"), "iomp5_mklml")


def test_conda_environment_with_llvm_mutex_uses_libomp(context, wheel_directory, tmp_path):
    prefix = tools.ensure_environment(context, "python 3.10.*", "_openmp_mutex * *_llvm")
    flags = "--no-index", "--no-compile", f"--find-links={wheel_directory}", f"--target={tmp_path}"
    run_command(sys.executable, "-m", "pip", "install", "-q", *flags, "onednn-kit[mklml]")
    report = run_probe([prefix / "bin/python", "-B"], env={"PYTHONPATH": tmp_path})
    assert (report["is_correct"], report["runtimes"]) == (True, [str(prefix / "lib/libomp.so")])


def test_process_with_torch_uses_one_runtime(create_venv):
    venv = create_venv("pip")
    run_command(*venv.pip_command, "install", "-q", "--no-compile", "torch==2.13.0+cpu")
    venv.install("onednn-kit[iomp5]")
    report = run_probe(venv.python_command, USE_TORCH)
    for text in "GNU's", "torch/lib/libgomp.so.1", "Intel's", "libiomp5.so", "onednn-kit[gomp]":
        assert text in report["error"]
    assert (len(report["runtimes"]), report["onednn"]) == (1, [])

    # In this order, torch's libgomp is mapped too, but Intel's runtime receives all of its calls.
    report = run_probe(venv.python_command, LOAD_THEN_USE_TORCH, {"LD_DEBUG": "bindings"})
    bindings = [line for line in report["stderr"].splitlines() if "`GOMP_parallel'" in line]
    assert any("libtorch_cpu" in line for line in bindings)
    assert all("libiomp5.so [0]: " in line for line in bindings)
    assert report["is_correct"]

    for extra, variant in ("gomp", "gomp_noblas"), ("cblas", "gomp_cblas"), ("mklml", "gomp_mklml"):
        venv.install(f"onednn-kit[{extra}]")
        assert_variant_works(run_probe(venv.python_command, USE_TORCH), variant)
        assert_variant_works(run_probe(venv.python_command, LOAD_THEN_USE_TORCH), variant)
