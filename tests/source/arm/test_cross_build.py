"""linux-aarch64 from the build to the install, with real tools, on a stub of oneDNN."""

import shutil
import sys
from pathlib import Path

import pytest
from helpers.arm import assert_arm_wheels_compute_sgemm, create_arm_environment
from helpers.commands import run_command, run_toolkit

ARM_TAG = "manylinux2014_aarch64.manylinux_2_17_aarch64"


def test_build_script_and_tests_run_under_emulator(stub_build):
    (recipe_result,) = stub_build["built"]
    assert {Path(path).parent.name for path in recipe_result["packages"]} == {"linux-aarch64"}
    log = Path(recipe_result["log"]).read_text()
    assert "emulated in the build" in log
    assert "emulating aarch64 with CPU model cortex-a53" in log
    (passed_line,) = (line for line in log.splitlines() if "passed layout" in line)
    for name in "horovod-plugin-mkldnn", "armv8.0", "sve", "openmp-runtime", "threads", "fork":
        assert name in passed_line
    assert "not run" not in log


def test_arm_python_installs_arm_wheels_from_shared_index(two_platform_site, tmp_path):
    metapackages = two_platform_site.glob("simple/onednn-kit/*.whl")
    assert sorted(path.stem.rpartition("-")[2] for path in metapackages) == ["any", ARM_TAG]
    assert_arm_wheels_compute_sgemm(two_platform_site, tmp_path)


@pytest.mark.parametrize(("platform", "arm_wheel_count"), [("linux-aarch64", 3), ("linux-64", 0)])
def test_pip_command_lists_wheels_of_one_platform(two_platform_site, platform, arm_wheel_count):
    flags = "--channel", two_platform_site, "--platform", platform, "--print=pip"
    command = run_toolkit("install", *flags).stdout
    assert (command.count(".whl"), command.count(f"{ARM_TAG}.whl")) == (3, arm_wheel_count)


def test_install_smoke_tests_arm_environment_and_preserves_platform(two_platform_site, tmp_path):
    args = "install", "--channel", two_platform_site, "--prefix", tmp_path / "env"
    smoke_test = run_toolkit(*args, "--platform=linux-aarch64", "--json").json["proof"]
    (runtime_path,) = smoke_test["call"]["runtimes"]
    assert Path(runtime_path).parent == tmp_path / "env/lib"
    assert "--platform=linux-aarch64" in run_toolkit(*args, exit_code=2).stderr


def test_yank_of_one_platform_preserves_other_wheels(two_platform_site, tmp_path):
    site = shutil.copytree(two_platform_site, tmp_path / "site")
    run_toolkit("channel", "yank", site, "libonednn[subdir=linux-aarch64]")
    pages = "".join(page.read_text() for page in site.glob("simple/*/index.html"))
    links = [line for line in pages.splitlines() if ".whl" in line]
    assert len(links) == 6
    assert all(("data-yanked" in link) == ("aarch64" in link) for link in links)


def test_post_build_tests_fail_without_cross_tools(stub_build, tmp_path):
    prefix = create_arm_environment(tmp_path / "env", Path(stub_build["channel"]), "gomp_noblas")
    command = sys.executable, "-B", prefix / "share/onednn/tests/run.py", "--machine=aarch64"
    result = run_command(*command, env={"PATH": tmp_path}, check=False)
    assert result.exit_code
    assert "cannot run without aarch64-conda-linux-gnu-gcc" in result.stderr
