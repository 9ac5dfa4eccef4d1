"""The recipe's effect on real source, and on the library that the fast build makes of it."""

import re

import pytest
from helpers.built_packages import create_environment
from helpers.commands import DATA_DIRECTORY, run_command
from helpers.unity_build import SourceTree

from toolkit import api
from toolkit.consumers.post_build import create_compiler_env
from toolkit.core.context import Context


def test_cmake_args_reach_cmake_verbatim_under_either_prefix(context, onednn_source, tmp_path):
    cmake_args = [
        "-DONEDNN_ENABLE_ITT_TASKS=OFF",
        "-DONEDNN_EXPERIMENTAL_PROFILING=ON",  # upstream reads this one only under DNNL_
        "-DDNNL_ENABLE_PRIMITIVE=MATMUL;REORDER",
        "-DCMAKE_CXX_FLAGS=-DACME='${HOME}`id`'",
    ]
    tree = SourceTree(context, onednn_source, tmp_path)
    assert "-DDNNL_ENABLE_ITT_TASKS" in tree.configure()[0]["command"]
    result = api.generate(output=tmp_path / "recipes", format="rattler", cmake_arg=cmake_args)
    recipe = result.recipes[0]
    command = tree.configure(recipe)[0]["command"]
    assert "-DDNNL_ENABLE_ITT_TASKS" not in command
    assert "-DACME='${HOME}`id`'" in command
    config = (tree.build_directory / "include/oneapi/dnnl/dnnl_config.h").read_text()
    for definition in "BUILD_MATMUL 1", "BUILD_PRIMITIVE_ALL 0", "DNNL_EXPERIMENTAL_PROFILING":
        assert f"\n#define {definition}" in config
    assert "\n#define ONEDNN_BUILD_GRAPH" not in config

    spec_path = recipe / "spec.json"
    spec_path.write_text(spec_path.read_text().replace("ITT_TASKS", "OF_ANOTHER_RELEASE"))
    with pytest.raises(AssertionError, match="has no option for"):
        tree.configure(recipe)


@pytest.fixture(scope="module")
def gemm_executable(source_channel, tmp_path_factory):
    directory = tmp_path_factory.mktemp("gemm")
    prefix = create_environment(directory / "env", source_channel, "onednn=*=gomp_noblas_*")
    flags = f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-ldnnl"
    compiler = create_compiler_env(Context())["CC"]
    run_command(compiler, "-O2", DATA_DIRECTORY / "gemm.c", *flags, "-o", directory / "gemm")
    return directory / "gemm"


def test_gemm_kernels_are_correct_for_each_instruction_set(gemm_executable):
    """Their sources define register names as macros, which can conflict in a unity build."""
    effective_isas = {
        run_command(gemm_executable, env={"ONEDNN_MAX_CPU_ISA": isa}).stdout
        for isa in ("SSE41", "AVX", "AVX2", "AVX512_CORE", "DEFAULT")
    }
    assert len(effective_isas) >= 3
    assert "wrong result" in run_command(gemm_executable, "inject-error", check=False).stderr


@pytest.mark.parametrize(("value", "timestamp_pattern"), [("0", ""), ("1", r"\d{13}\.\d{6},")])
def test_verbose_line_has_timestamp_only_if_enabled(gemm_executable, value, timestamp_pattern):
    """The fast build edits the macro that prints it."""
    env = {"ONEDNN_VERBOSE": "1", "ONEDNN_VERBOSE_TIMESTAMP": value}
    output = run_command(gemm_executable, env=env).stdout
    assert re.search(rf"onednn_verbose,v1,{timestamp_pattern}primitive,exec,", output)
