"""A downstream wheel that uses OpenMP itself, repaired by auditwheel."""

import re
import shlex
import sys
import zipfile

import pytest
from helpers.commands import PROJECT_ROOT, run_command

from toolkit.conda import tools
from toolkit.diagnose.verify import verify
from toolkit.wheels.binaries import ensure_patchelf

LIBRARY_SOURCE = """
const void *dnnl_version(void);
int count_threads(void) {
    int count = 0;
#pragma omp parallel reduction(+ : count)
    count += dnnl_version() != 0;
    return count;
}
"""
COUNT_RUNTIMES_SCRIPT = """
import ctypes, onednn_kit, sys
onednn_kit.load("gomp")
assert ctypes.CDLL(sys.argv[1]).count_threads() == 3
print(len({line.split()[-1] for line in open("/proc/self/maps") if "/libgomp" in line}))
"""


@pytest.fixture
def downstream_wheel(site, tmp_path):
    onednn_path = site.install("gomp").path / "onednn_kit_gomp_noblas/lib/libdnnl.so.3"
    (source_path := tmp_path / "demo.c").write_text(LIBRARY_SOURCE)
    run_command(
        "cc", "-shared", "-fPIC", "-fopenmp", source_path, onednn_path, "-o", tmp_path / "a.so"
    )
    files = {
        "demo/libdemo.so": (tmp_path / "a.so").read_bytes(),
        "demo-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: demo\nVersion: 1\n"
        "Requires-Dist: onednn-kit[gomp]\n",
        "demo-1.dist-info/WHEEL": "Wheel-Version: 1.0\nTag: py3-none-linux_x86_64\n",
    }
    files["demo-1.dist-info/RECORD"] = "".join(f"{name},,\n" for name in files)
    with zipfile.ZipFile(wheel_path := tmp_path / "demo-1-py3-none-linux_x86_64.whl", "w") as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)
    return wheel_path


def repair_wheel(context, wheel_path, command, directory_name):
    """Run an `auditwheel repair` command, and return the path of the repaired wheel."""
    args = shlex.split(command.partition(" WHEEL")[0])
    output_directory = wheel_path.parent / directory_name
    env = tools.get_subprocess_env(context, ensure_patchelf(context))
    run_command(sys.executable, "-m", *args, "-w", output_directory, wheel_path, env=env)
    (repaired_path,) = output_directory.iterdir()
    return repaired_path


def count_loaded_runtimes(site, wheel_path):
    with zipfile.ZipFile(wheel_path) as wheel:
        wheel.extractall(wheel_path.parent)
    args = "-c", COUNT_RUNTIMES_SCRIPT, wheel_path.parent / "demo/libdemo.so"
    return int(
        run_command(*site.python_command, *args, env=site.env | {"OMP_NUM_THREADS": 3}).stdout
    )


def test_documented_repair_command_leaves_one_runtime(context, site, downstream_wheel):
    manual = (PROJECT_ROOT / "docs/wheels.md").read_text()
    (command,) = re.findall(r"(?m)^auditwheel repair .*", manual)
    repaired_path = repair_wheel(context, downstream_wheel, command, "documented")
    assert verify([repaired_path], consumers=False)[0].findings == ()
    assert count_loaded_runtimes(site, repaired_path) == 1


def test_vendored_runtime_fails_verify_and_suggested_fix_removes_it(
    context, site, downstream_wheel
):
    command = "auditwheel repair --exclude libdnnl.so.3"
    vendored_path = repair_wheel(context, downstream_wheel, command, "vendored")
    assert count_loaded_runtimes(site, vendored_path) == 2
    (finding,) = verify([vendored_path], consumers=False)[0].findings
    assert (finding.code, finding.severity) == ("openmp-duplicate", "error")
    fixed_path = repair_wheel(context, downstream_wheel, finding.fix, "fixed")
    assert count_loaded_runtimes(site, fixed_path) == 1
