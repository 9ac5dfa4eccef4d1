"""Fixes that need a real solver or tool are applied, and resolve their finding."""

import os
import sys

import pytest
from helpers.commands import run_command
from helpers.stub_artifacts import build_dependent, build_library, create_conda_package, write_files

from toolkit.conda.environments import create_environment, index_channel
from toolkit.conda.public_channel import CONDA_FORGE
from toolkit.conda.tools import ensure_environment
from toolkit.diagnose.doctor import doctor
from toolkit.diagnose.verify import verify
from toolkit.model.runtimes import GOMP, IOMP5, LIBOMP

THREAD_COUNT_SOURCE = (
    "int omp_get_max_threads(void); int count_threads(void) { return omp_get_max_threads(); }"
)


def list_findings(package_path):
    return verify([package_path], consumers=False)[0].findings


@pytest.mark.parametrize("runtime", [GOMP, IOMP5, LIBOMP], ids=lambda runtime: runtime.name)
def test_advised_pin_gives_package_that_installs_and_runs(
    context, prebuilt_channel, tmp_path, runtime
):
    stub_runtime = build_library("int omp_get_max_threads(void) { return 0; }", runtime.soname)
    files = {"lib/libx.so": build_dependent(stub_runtime, THREAD_COUNT_SOURCE, rpath="$ORIGIN")}
    channel, prefix = tmp_path / "channel", tmp_path / "env"
    (finding,) = list_findings(create_conda_package(channel / "linux-64", files))
    pins = finding.fix.removeprefix("add to the recipe's run requirements: ").split(", ")
    assert list_findings(create_conda_package(channel / "linux-64", files, depends=pins)) == ()
    index_channel(channel)
    match_specs = ["demo", f"libonednn * {runtime.name}_noblas_*"]
    create_environment(context, prefix, match_specs, [channel, prebuilt_channel, CONDA_FORGE])
    report = doctor(prefix)
    assert report.findings == () and [copy.family for copy in report.openmp] == [runtime.family]
    code = f"import ctypes; print(ctypes.CDLL('{prefix}/lib/libx.so').count_threads())"
    assert run_command(sys.executable, "-c", code, env={"OMP_NUM_THREADS": 3}).stdout == "3\n"


def test_file_edit_preserves_hard_linked_copy(tmp_path, context):
    content = build_library(flags=("-Wl,-z,execstack",))
    prefix = write_files(tmp_path / "env", {"liba.so": content})
    (tmp_path / "cached.so").hardlink_to(prefix / "liba.so")
    search_path = f"{ensure_environment(context, 'patchelf >=0.18') / 'bin'}:{os.environ['PATH']}"
    script = f'{doctor(prefix).findings[0].fix}\ntest -z "$LD_PRELOAD$LD_LIBRARY_PATH"'
    run_command("sh", "-ec", script, env={"PATH": search_path})
    assert doctor(prefix).findings == ()
    assert (tmp_path / "cached.so").read_bytes() == content
