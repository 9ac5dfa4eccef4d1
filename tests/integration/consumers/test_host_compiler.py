"""Installed packages, used with the system's compiler."""

from helpers.commands import run_command
from helpers.host_compiler import (
    HOST_COMPILER,
    assert_consumers_run,
    assert_package_computes_convolution,
    requires_host_compiler,
)

from toolkit.conda import tools
from toolkit.consumers.post_build import create_compiler_env
from toolkit.recipe.directory import write_files
from toolkit.recipe.scripts import FILES_DIRECTORY

pytestmark = requires_host_compiler


def test_prebuilt_package_computes_convolution(prebuilt_channel, tmp_path):
    assert_package_computes_convolution(prebuilt_channel, "gnu", tmp_path)


def test_link_flags_support_tbb_with_newer_libstdcxx(context, tmp_path):
    """A stub libdnnl depends on conda-forge's real libtbb."""
    prefix, tbb_directory = tmp_path / "env", tools.ensure_environment(context, "tbb") / "lib"
    template = (FILES_DIRECTORY / "onednn/cmake/pkg-config.pc.in").read_text()
    module = template.replace("@version@", "3")
    files = {f"lib/pkgconfig/{name}.pc": module for name in ("dnnl", "onednn", "mkldnn")}
    files["include/oneapi/dnnl/dnnl_config.h"] = "#define DNNL_CPU_RUNTIME DNNL_RUNTIME_TBB\n"
    files["lib/cmake/dnnl/dnnl-config.cmake"] = (
        "add_library(DNNL::dnnl SHARED IMPORTED)\n"
        f'set_property(TARGET DNNL::dnnl PROPERTY IMPORTED_LOCATION "{prefix}/lib/libdnnl.so")\n'
    )
    files["stub.cpp"] = 'extern "C" const char *TBB_runtime_version();\n'
    files["stub.cpp"] += "int check() { return !TBB_runtime_version(); }"
    files["main.cpp"] = "int check(); int main() { return check(); }"
    write_files(prefix, files)
    for name in "libtbb.so.12", "libstdc++.so.6", "libgcc_s.so.1":
        (prefix / "lib" / name).symlink_to(tbb_directory / name)
    flags = "-shared", "-fPIC", "-Wl,-rpath,$ORIGIN,-soname,libdnnl.so", "-o", "lib/libdnnl.so"
    run_command(HOST_COMPILER, "stub.cpp", "lib/libtbb.so.12", *flags, cwd=prefix)
    script = FILES_DIRECTORY / "onednn/cmake/link-flags.cmake"
    env = {"PATH": create_compiler_env(context)["PATH"]}
    run_command("cmake", f"-DPREFIX={prefix}", "-P", script, env=env)
    assert_consumers_run(prefix, tmp_path, [prefix / "main.cpp"])
