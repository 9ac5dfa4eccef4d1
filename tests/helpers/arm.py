"""Helpers for linux-aarch64 packages, and a stub of oneDNN that passes the post-build tests."""

import re
import shutil

import pytest

from helpers.built_packages import create_environment
from helpers.commands import DATA_DIRECTORY, run_command, run_toolkit
from helpers.onednn_sources import extract_source
from toolkit.conda import tools
from toolkit.consumers.emulator import get_emulator_command
from toolkit.core.context import Context
from toolkit.model.platforms import LINUX_AARCH64, PLATFORMS

ARM = PLATFORMS[LINUX_AARCH64]
ELTWISE_ONLY_ARGS = ("-DONEDNN_ENABLE_PRIMITIVE=ELTWISE",)
STUB_FLAGS = ("--no-fast-build", *(f"--cmake-arg={arg}" for arg in ELTWISE_ONLY_ARGS))
_SGEMM_SCRIPT = """
import ctypes, json, onednn_kit, platform
matrix_type, size, flag = ctypes.c_float * 4, ctypes.c_int64(2), ctypes.c_char(b"N")
matrix, product = matrix_type(1, 2, 3, 4), matrix_type()
alpha, beta = ctypes.c_float(1), ctypes.c_float(0)
sgemm = onednn_kit.load().dnnl_sgemm
sgemm(flag, flag, size, size, size, alpha, matrix, size, matrix, size, beta, product, size)
names = {line.split()[-1].rpartition("/")[2] for line in open("/proc/self/maps")}
print(json.dumps([platform.machine(), list(product), [name for name in names if "omp" in name]]))
"""


@pytest.fixture(scope="module")
def stub_source(onednn_source, tmp_path_factory):
    """The stub, with the real source's headers."""
    directory = tmp_path_factory.mktemp("arm") / "source"
    real_source = extract_source(onednn_source)
    shutil.copytree(DATA_DIRECTORY / "functional_stub", directory)
    shutil.copytree(real_source / "include", directory / "include")
    (directory / "cmake").mkdir()
    for name in "LICENSE", "THIRD-PARTY-PROGRAMS", "cmake/options.cmake":
        shutil.copy(real_source / name, directory / name)
    headers = (directory / "include/oneapi/dnnl" / name for name in ("dnnl.h", "dnnl_common.h"))
    declarations = "".join(header.read_text() for header in headers)
    names = dict.fromkeys(re.findall(r"DNNL_API\s+\*?(dnnl_\w+)\(", declarations))
    definitions = (f"__attribute__((weak)) int {name}(void) {{ return 3; }}\n" for name in names)
    (directory / "unimplemented.c").write_text("".join(definitions))
    return directory


@pytest.fixture(scope="module")
def stub_build(stub_source):
    """The JSON result of `toolkit build`. Tests must not change its channel."""
    flags = "--platform=linux-aarch64", "--source", stub_source, *STUB_FLAGS
    return run_toolkit("build", *flags, "--json", cwd=stub_source.parent).json


@pytest.fixture(scope="module")
def two_platform_site(stub_build, source_channel, tmp_path_factory):
    """One channel and wheel index, with the stub for Arm and real oneDNN for x86-64."""
    directory = tmp_path_factory.mktemp("published")
    packages = stub_build["channel"], *source_channel.glob("linux-64/*-gomp_noblas_*")
    result = run_toolkit("wheel", *packages, "--no-consumers", "--json", cwd=directory).json
    assert list(result["platforms"]) == ["linux-64", "linux-aarch64"]
    run_toolkit("publish", *packages, "wheels", "--no-consumers", "--to=./site", cwd=directory)
    return directory / "site"


def create_arm_environment(prefix, channel, variant):
    return create_environment(prefix, channel, f"onednn=*={variant}_*", platform=ARM.name)


def assert_arm_wheels_compute_sgemm(site, target_directory):
    """Install `onednn-kit[gomp]` from `site` with conda-forge's Arm Python, and call it."""
    with Context() as context:
        prefix = tools.ensure_environment(context, "python 3.11.*", "pip", platform=ARM.name)
        python = *get_emulator_command(context, ARM), prefix / "bin/python", "-B"
    flags = ["--isolated", "--no-cache-dir", "--disable-pip-version-check"]
    flags += [f"--target={target_directory}", f"--index-url={(site / 'simple').as_uri()}"]
    run_command(*python, "-m", "pip", "install", *flags, "onednn-kit[gomp]")
    result = run_command(*python, "-c", _SGEMM_SCRIPT, env={"PYTHONPATH": target_directory})
    architecture, product, runtimes = result.json
    assert (architecture, product, len(runtimes)) == ("aarch64", [7, 10, 15, 22], 1)
