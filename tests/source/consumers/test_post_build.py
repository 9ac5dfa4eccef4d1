"""Inject defects into real packages. The post-build tests must fail, and name the cause."""

import re
import shutil
from pathlib import Path

import pytest
from helpers.built_packages import (
    LIBRARY_PATH,
    create_environment,
    read_library,
    replace_file,
    replace_text,
)
from helpers.commands import run_command

from toolkit.conda import tools
from toolkit.consumers.post_build import InstallLayout, create_compiler_env, run_consumers
from toolkit.core.context import Context
from toolkit.model.build_spec import BuildSpec


@pytest.fixture
def installer(source_channel, tmp_path):
    """The prefix has the name that `verify` uses, so that both share the compile cache."""
    prefix = tmp_path / "files"
    return lambda variant: create_environment(prefix, source_channel, f"onednn=*={variant}_*")


@pytest.fixture
def prefix(installer):
    return installer("gomp_noblas")


def run_post_build_tests(prefix, variant="gomp_noblas", glibc="2.17", cmake_args=()):
    spec = BuildSpec(variant=variant, platform="linux-64", version="3.7.2", cmake_args=cmake_args)
    layout = InstallLayout.from_prefix(prefix)
    with Context() as context:
        return run_consumers(context, layout, spec, glibc, temp_directory=prefix.parent)


def get_failures(prefix, variant="gomp_noblas", **options):
    results = run_post_build_tests(prefix, variant, **options)
    return "\n".join(f"{result.name}: {result.failure}" for result in results if result.failure)


def compile_library(context, code, output_path):
    source_path = output_path.with_suffix(".c")
    source_path.write_text(code)
    compiler = create_compiler_env(context)["CC"]
    run_command(compiler, "-shared", "-fPIC", source_path, "-o", output_path)


def add_dependency(context, prefix, soname):
    """Make `soname` the first dependency of libdnnl."""
    replace_file(prefix / LIBRARY_PATH, (prefix / LIBRARY_PATH).read_bytes())
    patchelf = tools.ensure_executable(context, "rattler-build").with_name("patchelf")
    run_command(patchelf, "--add-needed", soname, prefix / LIBRARY_PATH)


def remove_ukernel_api(prefix):
    replace_text(prefix / LIBRARY_PATH, "\0dnnl_brgemm_create\0", "\0dnnl_brgemm_absent\0")


def test_valid_package_passes_every_consumer_under_every_root(prefix):
    results = run_post_build_tests(prefix)
    passed = {result.name for result in results if not result.failure}
    assert len(passed) == len(results)
    styles = "paddle-cpp", "cmake-c", "cmake-cpp", "pkgconfig-c", "pkgconfig-cpp", "version"
    roots = "dnnl", "onednn", "mkldnn"
    assert {f"{style}-{root}" for style in styles for root in roots} <= passed
    assert {"horovod-plugin-onednn", "horovod-plugin-mkldnn", "threads", "blas", "glibc"} <= passed


def test_missing_files_are_reported(prefix):
    shutil.rmtree(prefix / "include/mkldnn")
    assert get_failures(prefix) == "layout-mkldnn: include/mkldnn is missing"
    (prefix / "include/mkldnn").mkdir()
    assert get_failures(prefix) == "layout-mkldnn: include/mkldnn is empty"
    (prefix / "include/onednn/oneapi/dnnl/dnnl_config.h").unlink()
    (prefix / "lib/pkgconfig/mkldnn.pc").unlink()
    (prefix / "lib/libmkldnn.so.1").symlink_to("libdnnl.so")
    failures = get_failures(prefix)
    assert "include/onednn is missing oneapi/dnnl/dnnl_config.h" in failures
    assert "mkldnn.pc is missing" in failures
    assert "libmkldnn.so.1 advertises an old ABI" in failures


def test_inherited_include_path_does_not_mask_missing_header(prefix, monkeypatch):
    monkeypatch.setenv("CXXFLAGS", f"-isystem {prefix}/include")
    monkeypatch.setenv("CPATH", f"{prefix}/include")
    (prefix / "include/onednn/oneapi/dnnl/dnnl_common.h").unlink()
    assert "dnnl_common.h: No such file" in get_failures(prefix)


def test_headers_of_other_version_fail(prefix):
    replace_text(prefix / "include/mkldnn/oneapi/dnnl/dnnl_version.h", "MINOR 7", "MINOR 8")
    assert "version-mkldnn: error: the headers are version 3.8.2" in get_failures(prefix)


def test_cmake_package_with_undefined_target_fails(prefix):
    replace_text(
        prefix / "lib/cmake/dnnl/dnnl-config.cmake",
        'check_required_components("dnnl")',
        "set_property(TARGET DNNL::dnnl APPEND PROPERTY INTERFACE_LINK_LIBRARIES BLAS::BLAS)",
    )
    assert "BLAS::BLAS" in get_failures(prefix)


def test_second_runtime_fails(context, prefix):
    shutil.copy(tools.ensure_environment(context, "llvm-openmp") / "lib/libomp.so", prefix / "lib")
    add_dependency(context, prefix, "libomp.so")
    assert "maps 2 OpenMP runtimes: libomp.so (llvm), libgomp.so.1 (gnu)" in get_failures(prefix)


def test_runtime_limited_to_one_thread_fails(context, prefix):
    code = "void omp_set_num_threads(int);"
    code += "__attribute__((constructor)) void limit_threads(void) { omp_set_num_threads(1); }"
    compile_library(context, code, prefix / "lib/injected.so")
    add_dependency(context, prefix, "injected.so")
    assert "threads: the work ran on one thread" in get_failures(prefix)


def test_wrong_result_fails(context, installer):
    prefix = installer("gomp_cblas")
    (prefix / "lib/libcblas.so.3").unlink()
    code = "void cblas_sgemm(void) {} void cblas_saxpy(void) {}"
    compile_library(context, code, prefix / "lib/libcblas.so.3")
    # The first primitive that calls the BLAS depends on the CPU's instruction sets.
    pattern = "gemm-numbers: error: (INNER_PRODUCT|CONVOLUTION) returned -7, expected 32"
    assert re.search(pattern, get_failures(prefix, "gomp_cblas"))


def test_glibc_above_declared_minimum_reports_file_and_symbol(installer):
    failures = get_failures(installer("gomp_mklml"), "gomp_mklml", glibc="2.12")
    assert "libdnnl.so.3 needs " in failures
    assert "libmklml_gnu.so needs memcpy from glibc 2.14" in failures


@pytest.mark.parametrize(
    ("variant", "expected_message"),
    [
        ("iomp5_noblas", "not linked to the declared libiomp5.so"),
        ("gomp_cblas", "never called cblas_sgemm"),
    ],
)
def test_library_of_other_variant_fails(
    installer, source_channel, tmp_path, variant, expected_message
):
    prefix = installer(variant)
    replace_file(prefix / LIBRARY_PATH, read_library(source_channel, "gomp_noblas", tmp_path))
    assert expected_message in get_failures(prefix, variant)


def test_blas_calls_in_parallel_regions_fail_for_cblas_variant(installer):
    assert "would oversubscribe" in get_failures(installer("gomp_mklml"), "gomp_cblas")


def test_gnu_runtime_in_intel_variant_fails(context, installer):
    prefix = installer("iomp5_noblas")
    toolchain = Path(create_compiler_env(context)["CC"]).parent.parent
    replace_file(prefix / "lib/libgomp.so.1", (toolchain / "lib/libgomp.so.1").read_bytes())
    assert "maps 2 OpenMP runtimes" in get_failures(prefix, "iomp5_noblas")


def test_library_without_ukernel_api_fails(prefix):
    remove_ukernel_api(prefix)
    assert get_failures(prefix) == "pytorch-apis: the ukernel API is off"


def test_expectations_depend_on_cmake_args(prefix):
    failures = get_failures(prefix, cmake_args=["-DONEDNN_ENABLE_PRIMITIVE=MATMUL"])
    assert "the CMake option had no effect" in failures
    remove_ukernel_api(prefix)
    assert not get_failures(prefix, cmake_args=["-DONEDNN_EXPERIMENTAL_UKERNEL=OFF"])


def test_unimplemented_primitive_fails(context, prefix, tmp_path, monkeypatch):
    code = "int dnnl_prelu_forward_primitive_desc_create(void) { return 3; }"
    compile_library(context, code, tmp_path / "unimplemented.so")
    monkeypatch.setenv("LD_PRELOAD", str(tmp_path / "unimplemented.so"))
    assert "no working PRELU" in get_failures(prefix)


def test_undeclared_blas_or_runtime_fails(installer):
    prefix = installer("gomp_cblas")
    assert "no BLAS is declared, but gemm resolved to lib" in get_failures(prefix, "gomp_noblas")
    assert "built for OMP, not the declared TBB" in get_failures(prefix, "tbb_noblas")
