"""Real frameworks with the toolkit's packages."""

import re
import sys

from helpers.built_packages import create_environment, replace_file
from helpers.commands import run_command, run_toolkit

from toolkit.conda.environments import list_public_records

PADDLE_SCRIPT = """
import numpy as np, paddle
rng = np.random.default_rng(0)
a, b = rng.random((2, 200, 200), dtype="float32")
product = paddle.matmul(paddle.to_tensor(a), paddle.to_tensor(b))
np.testing.assert_allclose(product, a @ b, rtol=1e-4)
x, w = rng.random((2, 3, 16, 16), dtype="float32"), rng.random((4, 3, 3, 3), dtype="float32")
windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))
actual = paddle.nn.functional.conv2d(paddle.to_tensor(x), paddle.to_tensor(w))
np.testing.assert_allclose(actual, np.einsum("nchwij,ocij->nohw", windows, w), rtol=1e-4)
print(open("/proc/self/maps").read())
"""
PYTORCH_SCRIPT = """
import ctypes, json, sys, torch
x, w = torch.rand(2, 8, 32, 32), torch.rand(16, 8, 3, 3)
actual = torch.nn.functional.conv2d(x.to_mkldnn(), w).to_dense()
torch.testing.assert_close(actual, torch.nn.functional.conv2d(x.double(), w.double()).float())
ctypes.CDLL(f"{sys.prefix}/lib/libdnnl.so.3")
mapped = {line.split()[-1] for line in open("/proc/self/maps") if ".so" in line}
print(json.dumps({"version": torch.__version__, "mapped": sorted(mapped)}))
"""


def test_paddle_computes_with_toolkit_mklml(source_channel, tmp_path):
    target = tmp_path / "site"
    run_command(sys.executable, "-m", "pip", "install", "--target", target, "paddlepaddle==3.3.1")
    prefix = create_environment(tmp_path / "env", source_channel, "mklml=*=iomp5_*")
    bundled_path = target / "paddle/libs/libmklml_intel.so"
    replace_file(bundled_path, (prefix / "lib/libmklml_intel.so").read_bytes())
    mappings = run_command(sys.executable, "-c", PADDLE_SCRIPT, env={"PYTHONPATH": target}).stdout
    assert str(bundled_path) in mappings


def test_newest_pytorch_shares_runtime_with_prebuilt_library(context, prebuilt_channel, tmp_path):
    """conda-forge's PyTorch depends on `onednn`, but computes with a statically linked copy."""
    prefix = tmp_path / "env"
    output = run_toolkit("install", "--channel", prebuilt_channel, "-p", prefix, "pytorch").stdout
    assert "Installed and pinned libomp_noblas" in output
    assert re.search("libtorch .* links oneDNN statically, and will not use this one", output)
    report = run_command(prefix / "bin/python", "-c", PYTORCH_SCRIPT).json
    records = list_public_records(context, ["pytorch"], "linux-64")
    assert report["version"].startswith(str(max(record.version for record in records)))
    onednn_paths = [path for path in report["mapped"] if "libdnnl" in path]
    assert onednn_paths == [str((prefix / "lib/libdnnl.so.3").resolve())]
    runtime_paths = [path for path in report["mapped"] if re.search("/lib(g|i)?omp", path)]
    assert runtime_paths == [str(prefix / "lib/libomp.so")]
