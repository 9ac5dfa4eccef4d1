"""Real oneDNN for linux-aarch64, under QEMU."""

import re
from pathlib import Path

import pytest
from helpers.arm import ARM, assert_arm_wheels_compute_sgemm, create_arm_environment
from helpers.built_packages import LIBRARY_PATH, replace_file, run_rattler_build
from helpers.commands import PROJECT_ROOT, run_command, run_toolkit
from helpers.feedstocks import read_ci_jobs
from helpers.http_servers import serve_responses
from helpers.onednn_sources import extract_source

from toolkit.builder.compile_cache import create_launcher_env
from toolkit.consumers.emulator import get_emulator_command
from toolkit.consumers.post_build import InstallLayout, create_compiler_env, run_consumers
from toolkit.core.context import Context
from toolkit.model.build_spec import BuildSpec
from toolkit.recipe.files.onednn.tests.emulation import OLDEST_CPU, SVE_CPUS


@pytest.fixture(scope="session")
def benchdnn(arm_channel, onednn_source, tmp_path_factory):
    """The executable, and the directory of the library that it must load."""
    directory = tmp_path_factory.mktemp("benchdnn")
    prefix = create_arm_environment(directory / "env", arm_channel, "gomp_noblas")
    with Context() as context:
        env = create_compiler_env(context, ARM) | create_launcher_env(context, None, directory)
    env["CCACHE_BASEDIR"] = directory
    variables = {
        "SOURCE": extract_source(onednn_source),
        "CMAKE_PREFIX_PATH": prefix,
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_CXX_FLAGS": "-UDNNL_X64 -static-libstdc++",
    }
    flags = [f"-D{name}={value}" for name, value in variables.items()]
    project = PROJECT_ROOT / "benchmarks/upstream"
    run_command("cmake", "-S", project, "-B", directory, "-G", "Ninja", *flags, env=env)
    run_command("cmake", "--build", directory, "--parallel", "2", env=env)
    return directory / "benchdnn", prefix / "lib"


@pytest.mark.parametrize("driver", ["conv", "matmul", "reorder", "pool"])
@pytest.mark.parametrize("cpu", [OLDEST_CPU, SVE_CPUS[256]])
def test_smoke_set_passes_and_uses_sve_only_if_supported(
    context, benchdnn, onednn_source, driver, cpu
):
    executable, library_directory = benchdnn
    emulator = [*get_emulator_command(context, ARM), "-cpu", cpu]
    emulator += ["-E", f"LD_LIBRARY_PATH={library_directory}"]
    env = {"ONEDNN_VERBOSE": "1", "OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    input_directory = extract_source(onednn_source) / "tests/benchdnn/inputs" / driver
    has_sve = cpu != OLDEST_CPU

    def run_driver(*args):
        command = *emulator, executable, f"--{driver}", *args
        return run_command(*command, env=env, cwd=input_directory).stdout

    batches = [f"--batch=test_{driver}_smoke"]
    if has_sve and driver == "matmul":
        # On an Intel host, one QEMU process becomes up to ten times slower during this set. Its
        # profile suggests transitions between AVX and SSE. So each case gets a new process.
        listing = run_driver("--mode=L", *batches)
        batches = re.findall(r"__REPRO: --mode=L --matmul (.*)", listing)
        assert f"listed:{len(batches)}\n" in listing
    output = "".join(run_driver(*batch.split()) for batch in batches)

    summaries = re.findall(r"^tests:\d+ passed:(\d+) .* failed:0 ", output, re.M)
    kernels = set(re.findall(rf",exec,cpu,{driver}\w*,([^,]+)", output))
    print(sum(map(int, summaries)), "passed:", sorted(kernels))
    assert len(summaries) == len(batches) and any(map(int, summaries)) and kernels
    assert ("isa:AArch64 SVE (256 bits)" in output) == has_sve
    if not has_sve or driver != "reorder":  # reorder's kernel has the same name with SVE
        assert any("sve" in name for name in kernels) == has_sve


def test_post_build_tests_reject_library_of_other_variant(context, arm_channel, tmp_path):
    prefix = create_arm_environment(tmp_path / "env", arm_channel, "gomp_cblas")
    other_prefix = create_arm_environment(tmp_path / "other", arm_channel, "gomp_noblas")
    readelf = create_compiler_env(context, ARM)["READELF"]
    # It must not have the soname of the BLAS implementation that it was built with.
    assert "[libcblas.so.3]" in run_command(readelf, "--dynamic", prefix / LIBRARY_PATH).stdout
    replace_file(prefix / LIBRARY_PATH, (other_prefix / LIBRARY_PATH).read_bytes())
    spec = BuildSpec(variant="gomp_cblas", platform=ARM.name, version="3.7.2")
    results = run_consumers(context, InstallLayout.from_prefix(prefix), spec, "2.17")
    (failure,) = (result.failure for result in results if result.failure)
    assert "never called cblas_sgemm" in failure


def test_arm_python_computes_with_published_wheels(arm_channel, tmp_path):
    run_toolkit("wheel", arm_channel, cwd=tmp_path)
    run_toolkit("publish", "wheels", "--no-consumers", "--to=./site", cwd=tmp_path)
    assert_arm_wheels_compute_sgemm(tmp_path / "site", tmp_path / "target")


@pytest.mark.usefixtures("arm_channel")  # it fills the compile cache
def test_conda_build_cross_builds(onednn_source, tmp_path):
    flags = "--platform=linux-aarch64", "--builder=conda-build", "--source", onednn_source
    (recipe_result,) = run_toolkit("build", *flags, "--json", cwd=tmp_path).json["built"]
    assert "gemm-numbers, armv8.0" in Path(recipe_result["log"]).read_text()


@pytest.mark.usefixtures("arm_channel")
def test_feedstock_ci_job_builds_with_bare_builder(onednn_source, tmp_path):
    feedstock, output_directory = tmp_path / "feedstock", tmp_path / "out"
    with serve_responses(lambda request: (200, {}, onednn_source.read_bytes())) as server_url:
        source_url = f"{server_url}/onednn{''.join(onednn_source.suffixes[-2:])}"
        flags = ["--maintainer=alice", "--platform=linux-aarch64", "--profile=full"]
        flags += ["--format=rattler", "--source", source_url]
        run_toolkit("feedstock", "init", feedstock, *flags)
        variant_file = read_ci_jobs(feedstock)[ARM.name]["gomp_noblas"]
        flags = "-m", variant_file, "--target-platform", ARM.name
        result = run_rattler_build(feedstock / "recipe", output_directory, flags=flags)
    assert len(list(output_directory.glob("linux-aarch64/*.conda"))) == 3
    assert "gemm-numbers, armv8.0" in result.stdout + result.stderr
