"""--cmake-arg and --build-number."""

import pytest
from helpers.commands import run_toolkit
from helpers.stub_sources import create_stub_source

from toolkit import api


def generate_cmake_args(output_directory, *raw_args, **options):
    result = api.generate(cmake_arg=raw_args, output=output_directory, **options)
    return list(result.specs[0].cmake_args)


@pytest.mark.parametrize(
    ("raw_args", "expected"),
    [
        (["-DONEDNN_ENABLE_ITT_TASKS=OFF"] * 2, ["-DONEDNN_ENABLE_ITT_TASKS=OFF"]),
        ([" -D dnnl_verbose:BOOL = off "], ["-DDNNL_VERBOSE=OFF"]),
        (['-DDNNL_ENABLE_PRIMITIVE="matmul, reorder"'], ["-DDNNL_ENABLE_PRIMITIVE=MATMUL;REORDER"]),
        (["-DONEDNN_CPU_RUNTIME=omp", "-DDNNL_BUILD_TESTS=0"], []),
    ],
)
def test_cmake_args_are_normalized(tmp_path, raw_args, expected):
    assert generate_cmake_args(tmp_path, *raw_args) == expected


@pytest.mark.parametrize(
    ("raw_args", "message"),
    [
        (["-DONEDNN_ENABLE_IT_TASKS=OFF"], "Did you mean 'ONEDNN_ENABLE_ITT_TASKS'"),
        (["-DENABLE_ITT_TASKS=OFF"], "no option ENABLE_ITT_TASKS"),
        (["-DCMAKE_INSTALL_PREFIX=/x"], "no option CMAKE_INSTALL_PREFIX"),
        (["--trace"], "takes -DNAME=VALUE"),
        (["-DONEDNN_ENABLE_ITT_TASKS=OF"], "invalid value 'OF'"),
        (["-DONEDNN_ENABLE_PRIMITIVE=MATMULL"], "Did you mean 'MATMUL'"),
        (["-DONEDNN_ENABLE_WORKLOAD=TRAINING;INFERENCE"], "Give one"),
        (["-DONEDNN_CPU_RUNTIME=TBB"], "contradicts gomp_noblas.*--threading"),
        (["-DDNNL_BLAS_VENDOR=MKL"], "contradicts gomp_noblas.*--blas"),
        (["-DONEDNN_LIBRARY_TYPE=STATIC"], "shared library"),
        (["-DONEDNN_VERBOSE=ON", "-DDNNL_VERBOSE=OFF"], "Keep one"),
        (["-DONEDNN_ENABLE_PRIMITIVE=MATMUL", "-DONEDNN_BUILD_GRAPH=ON"], "every primitive"),
    ],
)
def test_invalid_cmake_arg_is_rejected_with_reason(tmp_path, raw_args, message):
    with pytest.raises(api.InputError, match=message):
        generate_cmake_args(tmp_path, *raw_args)
    assert not list(tmp_path.iterdir())


def test_source_determines_known_options(tmp_path):
    source = create_stub_source(tmp_path / "source")
    (source / "cmake").mkdir()
    (source / "cmake/options.cmake").write_text('option(ONEDNN_NEWER "of a later release" ON)\n')
    assert generate_cmake_args(tmp_path / "a", "-DONEDNN_NEWER=OFF", source=source)
    with pytest.raises(api.InputError, match="no option ONEDNN_VERBOSE"):
        generate_cmake_args(tmp_path / "b", "-DONEDNN_VERBOSE=OFF", source=source)


def test_build_number_above_limit_is_rejected():
    result = run_toolkit("gen-recipe", "--build-number=1000000", exit_code=2)
    assert "from 0 to 999,999" in result.stderr


def test_build_number_applies_to_dependency_packages(tmp_path):
    options = {"omp": "intel", "blas": "mklml", "format": "rattler"}
    recipes = api.generate(build_number=7, output=tmp_path, **options).recipes
    assert len(recipes) == 4
    assert all("  build: 7\n" in (recipe / "recipe.yaml").read_text() for recipe in recipes)
