"""Both builders, the compile cache and --quick, on real oneDNN."""

import socket
import subprocess
import time
from pathlib import Path

import pytest
from helpers.build_comparison import assert_conda_build_matches
from helpers.built_packages import (
    extract_package,
    find_package,
    read_info_json,
    read_library,
    run_rattler_build,
)
from helpers.commands import run_command, run_toolkit

from toolkit.conda import tools
from toolkit.core.cache import get_cache_directory
from toolkit.model.variant import QUICK_BUILD_KEY

PASSWORD = "valkey-secret"


@pytest.mark.parametrize(
    ("flag", "variant"),
    [
        ("--omp=intel", "iomp5_noblas"),
        ("--blas=mklml", "gomp_mklml"),
        ("--blas=cblas", "gomp_cblas"),
    ],
)
def test_conda_build_matches_rattler_build(source_channel, onednn_source, tmp_path, flag, variant):
    assert_conda_build_matches(source_channel, onednn_source, tmp_path, flag, variant)


def test_conda_build_tests_prebuilt_package_with_host_compiler(tmp_path):
    flags = "--prebuilt", "--omp=llvm", "--builder=conda-build", "--json"
    (recipe_result,) = run_toolkit("build", *flags, cwd=tmp_path).json["built"]
    assert "cxx-runtime, host-compiler" in Path(recipe_result["log"]).read_text()


def test_bare_builder_builds_prebuilt_recipe(tmp_path):
    flags = "--prebuilt", "--omp=llvm", "--threading=omp,threadpool", "--format=rattler"
    (recipe,) = run_toolkit("gen-recipe", *flags, "--json", "-o", tmp_path).json["recipes"]
    run_rattler_build(recipe, tmp_path / "out")
    for variant, prefix in ("libomp_noblas", "-omp_"), ("threadpool_noblas", "-threadpool_"):
        package_path = find_package(tmp_path / "out", "libonednn", variant)
        assert prefix in run_toolkit("doctor", package_path, "--json").json["spec"]["prebuilt_from"]


@pytest.fixture
def valkey(context, tmp_path):
    """The URL of a cache server, and its process."""
    with socket.socket() as free_socket:
        free_socket.bind(("127.0.0.1", 0))
        port = free_socket.getsockname()[1]
    executable = tools.ensure_environment(context, "valkey-server") / "bin/valkey-server"
    flags = "--bind", "127.0.0.1", "--port", str(port), "--requirepass", PASSWORD, "--save", ""
    with subprocess.Popen([executable, *flags], cwd=tmp_path, stdout=subprocess.DEVNULL) as server:
        time.sleep(0.5)
        yield f"redis://:{PASSWORD}@127.0.0.1:{port}", server
        server.kill()


def test_second_host_gets_objects_from_cache_server(
    context, source_channel, onednn_source, tmp_path, valkey
):
    url, server = valkey
    second_cache = tmp_path / "second host"
    second_cache.mkdir()
    for category in "tools", "rattler", "sources":
        (second_cache / category).symlink_to(get_cache_directory(category))

    def build_library(name, **env):
        flags = "--source", onednn_source, "--compile-cache", url, "-o", tmp_path / name
        result = run_toolkit("build", *flags, "--json", env=env)
        log = Path(result.json["built"][0]["log"]).read_text()
        assert PASSWORD not in result.stdout + result.stderr + log
        # ccache replays the compiler's warnings. This one would mean a conflict in a unity file.
        assert "redefined" not in log
        return read_library(tmp_path / name, "gomp_noblas", tmp_path)

    expected_library = read_library(source_channel, "gomp_noblas", tmp_path)
    assert build_library("first") == expected_library
    assert build_library("second", TOOLKIT_CACHE_DIR=second_cache) == expected_library
    ccache = tools.ensure_executable(context, "ccache")
    output = run_command(ccache, "--dir", second_cache / "ccache", "--print-stats").stdout
    assert int(dict(line.split("\t") for line in output.splitlines())["remote_storage_hit"]) > 35
    server.kill()
    assert build_library("server down", TOOLKIT_CACHE_DIR=second_cache) == expected_library


@pytest.mark.parametrize("threading", ["tbb", "threadpool", "seq"])
def test_quick_build_passes_tests_and_cannot_be_published(onednn_source, tmp_path, threading):
    channel = tmp_path / "out"
    flags = f"--threading={threading}", "--quick", "--source", onednn_source, "-o", channel
    assert run_toolkit("build", *flags, "--json").json["quick"]
    for name in "libonednn", "onednn", f"onednn-cpu-{threading}":
        directory = extract_package(find_package(channel, name, f"{threading}_noblas"), tmp_path)
        assert read_info_json(directory, "about")["extra"][QUICK_BUILD_KEY] is True
        assert "omp" not in " ".join(read_info_json(directory, "index")["depends"])
    result = run_toolkit("publish", channel, "--to", tmp_path / "site", exit_code=None)
    assert result.exit_code
    assert "--quick" in result.stderr + result.stdout
    assert not list(tmp_path.glob("site/*/*"))
