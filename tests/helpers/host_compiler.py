"""Use an installed package with the system's compiler, and with no LD_LIBRARY_PATH."""

import os
import shlex
import shutil

import pytest

from helpers.commands import run_command, run_toolkit
from toolkit.consumers.post_build import create_compiler_env
from toolkit.core.context import Context
from toolkit.recipe.scripts import FILES_DIRECTORY

HOST_COMPILER = shutil.which("g++", path=os.defpath)
requires_host_compiler = pytest.mark.skipif(not HOST_COMPILER, reason="this host has no g++")
_CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.16)
project(consumer CXX)
find_package(DNNL CONFIG REQUIRED)
set_source_files_properties({sources} PROPERTIES LANGUAGE CXX)
add_executable(consumer {sources})
target_link_libraries(consumer PRIVATE DNNL::dnnl)
"""


def assert_consumers_run(prefix, directory, sources):
    """Build `sources` against `prefix` through CMake and through pkg-config, and run both."""
    search_path = os.pathsep.join([os.defpath, create_compiler_env(Context())["PATH"]])
    env = {"PATH": search_path, "PKG_CONFIG_PATH": prefix / "lib/pkgconfig", "LD_LIBRARY_PATH": ""}
    quoted_sources = " ".join(f'"{source}"' for source in sources)
    (directory / "CMakeLists.txt").write_text(_CMAKE_PROJECT.format(sources=quoted_sources))
    options = f"-DCMAKE_CXX_COMPILER={HOST_COMPILER}", f"-DCMAKE_PREFIX_PATH={prefix}"
    run_command("cmake", "-B", "build", "-G", "Ninja", *options, cwd=directory, env=env)
    run_command("cmake", "--build", "build", cwd=directory, env=env)
    flags = shlex.split(run_command("pkg-config", "--cflags", "--libs", "dnnl", env=env).stdout)
    run_command(HOST_COMPILER, *sources, *flags, "-o", directory / "consumer", env=env)
    for executable in directory / "build/consumer", directory / "consumer":
        assert run_command(executable, env=env).stderr == ""


def assert_package_computes_convolution(channel, runtime, directory):
    """The consumer compares a convolution and a matmul with naive loops."""
    run_toolkit("install", "--channel", channel, "-p", directory / "env", f"--omp={runtime}")
    projects = FILES_DIRECTORY / "onednn/tests/projects"
    sources = projects / "main.c", projects / "compute.cpp"
    assert_consumers_run(directory / "env", directory, sources)
