"""Broken Arm libraries, and other ways to cross-build, on a stub of oneDNN."""

from pathlib import Path

import pytest
from helpers.arm import ARM, ELTWISE_ONLY_ARGS, STUB_FLAGS, create_arm_environment
from helpers.built_packages import LIBRARY_PATH, replace_file
from helpers.commands import run_command, run_toolkit

from toolkit.conda import tools
from toolkit.consumers.post_build import InstallLayout, create_compiler_env, run_consumers
from toolkit.core.cache import get_cache_directory
from toolkit.model.build_spec import BuildSpec

ARMV8_1_INSTRUCTION = 'asm(".arch armv8.1-a; staddb wzr, [%0]" :: "r"(dst))'  # atomically adds 0


@pytest.mark.parametrize(
    ("statement", "cmake_args", "check_name", "expected_message"),
    [
        (ARMV8_1_INSTRUCTION, ELTWISE_ONLY_ARGS, "armv8.0", "that the CPU does not support"),
        ("dst[0] = 5", ELTWISE_ONLY_ARGS, "gemm-numbers", "ELTWISE returned 5"),
        ("", (), "sve", "selects no SVE kernel"),
        # An instruction of the requested CPU is no error. The missing SVE kernel still is.
        (
            ARMV8_1_INSTRUCTION,
            ("-DDNNL_ARCH_OPT_FLAGS=-mcpu=neoverse-v1",),
            "sve",
            "selects no SVE",
        ),
    ],
)
def test_post_build_tests_reject_broken_library(
    context, stub_source, stub_build, tmp_path, statement, cmake_args, check_name, expected_message
):
    prefix = create_arm_environment(tmp_path / "env", Path(stub_build["channel"]), "gomp_noblas")
    flags = ["-O2", "-shared", "-fPIC", "-fopenmp", "-Wl,-soname,libdnnl.so.3,-rpath,$ORIGIN"]
    flags += [f"-DINJECTED_STATEMENT={statement}", f"-I{prefix}/include"]
    sources = stub_source / "stub.c", stub_source / "unimplemented.c"
    compiler = create_compiler_env(context, ARM)["CC"]
    run_command(compiler, *flags, *sources, "-o", tmp_path / "broken.so")
    replace_file(prefix / LIBRARY_PATH, (tmp_path / "broken.so").read_bytes())
    spec = BuildSpec(
        variant="gomp_noblas", platform=ARM.name, version="3.7.2", cmake_args=cmake_args
    )

    layout = InstallLayout.from_prefix(prefix)
    results = run_consumers(context, layout, spec, None, temp_directory=tmp_path)

    assert expected_message in {result.name: result.failure for result in results}[check_name]


def test_verify_runs_consumers_of_packages_and_wheels(two_platform_site):
    paths = two_platform_site / "linux-aarch64", *two_platform_site.glob("simple/*/*aarch64.whl")
    reports = run_toolkit("verify", *paths, "--json").json["reports"]
    assert sum("armv8.0" in report["checks"] for report in reports) == 4
    assert not any(report["unchecked"] for report in reports)


def test_build_writes_several_platforms_to_one_channel(stub_source, tmp_path):
    flags = "--platform=linux-64,linux-aarch64", "--source", stub_source, *STUB_FLAGS
    run_toolkit("build", *flags, "--cmake-arg=-DONEDNN_EXPERIMENTAL_UKERNEL=OFF", cwd=tmp_path)
    libraries = sorted(tmp_path.glob("output/*/libonednn-*"))
    assert [path.parent.name for path in libraries] == ["linux-64", "linux-aarch64"]
    flags = "--like", libraries[1], "--source", stub_source, "-o", tmp_path / "repeated"
    assert "byte for byte" in run_toolkit("build", *flags).stdout


def test_bare_conda_build_installs_test_tools(context, stub_source, tmp_path):
    flags = "--platform=linux-aarch64", "--format=conda", "--source", stub_source, *STUB_FLAGS
    (recipe,) = run_toolkit("gen-recipe", *flags, "--json", cwd=tmp_path).json["recipes"]
    executable = tools.ensure_executable(context, "conda-build")
    env = tools.get_subprocess_env(context, executable)
    env["CONDA_PKGS_DIRS"] = get_cache_directory("conda-pkgs")
    args = [recipe, "--croot", tmp_path / "out", "--variants={target_platform: linux-aarch64}"]
    args += ["--override-channels", "-c", "conda-forge"]
    assert "gemm-numbers, armv8.0" in run_command(executable, *args, env=env, cwd=tmp_path).stdout
