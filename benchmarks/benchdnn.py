"""Build upstream's benchdnn and examples, and run them on the libdnnl in a `lib_directory`."""

import os
import runpy
import shutil
import subprocess
from functools import cache, partial

from harness import BENCHMARKS_DIRECTORY, CONTEXT, capture_output, fetch_onednn_source

from toolkit.artifacts.source import get_source_directory, read_release
from toolkit.conda import environments
from toolkit.conda.public_channel import CONDA_FORGE
from toolkit.consumers.post_build import create_compiler_env
from toolkit.core.cache import ensure_cache_entry
from toolkit.model.build_string import format_build_pattern
from toolkit.model.command_settings import SourceSettings
from toolkit.recipe.scripts import FILES_DIRECTORY

RELEASE = os.environ.get("ONEDNN_RELEASE", "3.7.2")
SONAME = f"libdnnl.so.{RELEASE[0]}"


@cache
def ensure_source_directory(version=RELEASE):
    settings = SourceSettings(source=str(fetch_onednn_source(version)))
    return get_source_directory(CONTEXT, read_release(CONTEXT, settings))


def get_inputs_directory():
    return ensure_source_directory() / "tests" / "benchdnn" / "inputs"


def install_variant(variant_name, channel, work_directory):
    """Install a variant into a new environment, and return its `lib` directory."""
    prefix = work_directory / variant_name
    match_spec = f"onednn={RELEASE}={format_build_pattern(variant_name)}"
    environments.create_environment(CONTEXT, prefix, [match_spec], [channel, CONDA_FORGE])
    return prefix / "lib"


def copy_libraries_to_compare(channel, baseline_build, work_directory):
    """Return two `lib` directories with the same runtime: gomp_noblas's and the baseline's."""
    installed = install_variant("gomp_noblas", channel, work_directory)
    build_upstream_target(installed)
    # How a file was written affects the cost of its page faults, so both are fresh copies.
    copies = {
        work_directory / "toolkit": installed,
        work_directory / "baseline": baseline_build / "src",
    }
    for destination, origin in copies.items():
        destination.mkdir()
        shutil.copy(origin / SONAME, destination)
        shutil.copy(installed / "libgomp.so.1", destination)
    return tuple(copies)


@cache
def select_smoke_cases(lib_directory):
    """Return each driver's arguments for the cases on which the fast build tests a new source."""
    smoke_test = runpy.run_path(FILES_DIRECTORY / "onednn/fast_build/smoke_test.py")

    def run_driver(driver, *args):
        return run_benchdnn(lib_directory, f"--{driver}", *args).stdout

    return {
        driver: smoke_test["select_cases"](test_sets, partial(run_driver, driver))
        for driver, test_sets in smoke_test["find_test_sets"](ensure_source_directory()).items()
    }


def build_upstream_target(lib_directory, target="benchdnn"):
    """Compile `benchdnn` or `examples` once for each release, and return the build directory."""

    def compile_target(build_directory):
        env = create_compiler_env(CONTEXT)
        directories = "-S", BENCHMARKS_DIRECTORY / "upstream", "-B", build_directory
        options = f"-DSOURCE={ensure_source_directory()}", f"-Ddnnl_DIR={lib_directory}/cmake/dnnl"
        capture_output("cmake", "-GNinja", *directories, *options, env=env)
        parallel_flag = f"-j{len(os.sched_getaffinity(0))}"
        capture_output(
            "cmake", "--build", build_directory, "--target", target, parallel_flag, env=env
        )

    return ensure_cache_entry(CONTEXT, "benchmarks", f"{target}-{RELEASE}", compile_target)


def run_with_library(lib_directory, *command, timeout=None, cwd=None, **extra_env):
    env = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    return subprocess.run(
        command,
        env=env | {"LD_LIBRARY_PATH": str(lib_directory), **extra_env},
        cwd=cwd or get_inputs_directory(),
        capture_output=True,
        text=True,
        timeout=timeout,
    )


def run_benchdnn(lib_directory, *args, **options):
    executable = build_upstream_target(lib_directory) / "benchdnn"
    return run_with_library(lib_directory, executable, *args, **options)
