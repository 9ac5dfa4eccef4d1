"""MXNet's headers against the packages' include roots, and the 2.x series that MXNet needs."""

import shutil
import sys
import zipfile

import pytest
from helpers.built_packages import (
    create_environment,
    extract_package,
    find_package,
    read_info_json,
)
from helpers.commands import run_command, run_toolkit

from toolkit.consumers.post_build import create_compiler_env

PRINT_LAYOUT_SOURCE = """
#include <mkldnn.h>
#include <stddef.h>
#include <stdio.h>
#define OFFSET(field) offsetof(mkldnn_memory_desc_t, field)
int main(void) {
    size_t values[] = {sizeof(mkldnn_memory_desc_t), OFFSET(dims), OFFSET(data_type),
        OFFSET(padded_dims), OFFSET(offset0), OFFSET(format_kind), OFFSET(format_desc),
        OFFSET(format_desc.blocking.inner_idxs), OFFSET(extra), OFFSET(extra.scale_adjust),
        mkldnn_f32, mkldnn_u8, mkldnn_blocked, mkldnn_abcd, mkldnn_forward_inference,
        mkldnn_convolution_direct, MKLDNN_ARG_WEIGHTS};
    for (size_t i = 0; i < sizeof values / sizeof *values; ++i) printf("%zu ", values[i]);
}
"""


def download_mxnet_headers(version, directory):
    run_command(
        sys.executable, "-m", "pip", "download", "--no-deps", f"mxnet=={version}", cwd=directory
    )
    with zipfile.ZipFile(next(directory.glob("mxnet-*.whl"))) as wheel:
        names = [name for name in wheel.namelist() if name.startswith("mxnet/include/")]
        wheel.extractall(directory, names)
    return directory / "mxnet/include"


@pytest.mark.parametrize(("version", "root"), [("1.9.1", "mkldnn"), ("2.0.0b1", "onednn")])
def test_ndarray_header_compiles_against_include_root(
    context, source_channel, tmp_path, version, root
):
    include_directory = download_mxnet_headers(version, tmp_path)
    shutil.rmtree(include_directory / root)
    source_path = tmp_path / "consumer.cpp"
    source_path.write_text("#include <mxnet/ndarray.h>\nstatic_assert(DNNL_VERSION_MAJOR == 3);\n")
    command = [create_compiler_env(context)["CXX"], "-std=c++17", "-fsyntax-only"]
    command += [f"-DMSHADOW_USE_{feature}=0" for feature in ("MKL", "CUDA", "F16C", "CBLAS")]
    command += [f"-DMXNET_USE_{root.upper()}=1", "-isystem", include_directory, source_path]
    assert "dnn" in run_command(*command, check=False).stderr
    prefix = create_environment(tmp_path / "env", source_channel, "onednn")
    run_command(*command, "-isystem", prefix / "include" / root)


def test_2x_package_has_own_soname_and_upper_bound(quick_onednn_2_channel, tmp_path):
    library_directory, devel_directory = (
        extract_package(find_package(quick_onednn_2_channel, name, "gomp_noblas"), tmp_path)
        for name in ("libonednn", "onednn")
    )
    assert (library_directory / "lib/libdnnl.so.2").exists()
    run_exports = read_info_json(devel_directory, "run_exports")
    assert run_exports["weak"] == ["libonednn >=2.6.3,<3.0a0 gomp_*"]


def test_headers_command_matches_mxnet_struct_layout(context, quick_onednn_2_channel, tmp_path):
    """mxnet 1.7.0.post2 ships the headers of oneDNN 1.3, which 1.7.0.post1 is missing."""
    mxnet_root = download_mxnet_headers("1.7.0.post2", tmp_path) / "mkldnn"
    (tmp_path / "layout.c").write_text(PRINT_LAYOUT_SOURCE)

    def read_layout(include_root):
        compiler = create_compiler_env(context)["CC"]
        run_command(compiler, "-I", include_root, "layout.c", "-o", "layout", cwd=tmp_path)
        return run_command(tmp_path / "layout").stdout

    private_root, public_root = tmp_path / "private/mkldnn", tmp_path / "public/mkldnn"
    flags = "-o", private_root, "--channel", quick_onednn_2_channel, "--json"
    assert run_toolkit("headers", "1.3.0", *flags).json["version"] == "2.6.3"
    run_toolkit("headers", "1.3.0", "-o", public_root)
    assert read_layout(private_root) == read_layout(public_root) == read_layout(mxnet_root)
    assert read_layout(private_root).startswith("696 ")
