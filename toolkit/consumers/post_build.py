"""Run the recipe's post-build tests on an installed oneDNN, with conda-forge's compiler."""

import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from toolkit.artifacts import Package
from toolkit.conda import tools
from toolkit.core import process
from toolkit.core.cache import get_cache_directory
from toolkit.core.context import Context
from toolkit.core.errors import ToolError
from toolkit.core.redaction import create_untrusted_env
from toolkit.model.build_spec import BuildSpec
from toolkit.model.platforms import (
    LINUX_PLATFORMS,
    MIN_GLIBC,
    PLATFORMS,
    Platform,
    find_linux_platform,
    get_host_platform,
)
from toolkit.recipe.directory import write_files
from toolkit.recipe.profiles.common import TEST_TOOLS
from toolkit.recipe.renderer import render_post_build_tests
from toolkit.recipe.variant_config import PYTHON_REQUIREMENT

_MAX_ERROR_LENGTH = 500


@dataclass(frozen=True)
class InstallLayout:
    """The directories of an installed oneDNN. Each field is a flag of the recipe's `run.py`."""

    include: Path  # contains dnnl.h, or the include roots onednn/ and mkldnn/
    lib: Path  # contains libdnnl.so
    cmake: Path | None = None  # contains a directory for each CMake package
    pkgconfig: Path | None = None

    @classmethod
    def from_prefix(cls, prefix: Path) -> Self:
        lib = prefix / "lib"
        return cls(prefix / "include", lib, lib / "cmake", lib / "pkgconfig")


@dataclass(frozen=True)
class ConsumerResult:
    name: str
    failure: str | None


def find_runnable_platform(package: Package) -> Platform | None:
    """Return the package's platform, if the host can compile for it and run the result."""
    platform = find_linux_platform(package.platforms)
    if {"noarch", "any"} & set(package.platforms):
        platform = PLATFORMS[get_host_platform()]
    if platform and platform.name in LINUX_PLATFORMS and platform.can_run_on_host:
        return platform
    return None


def install_consumer_tools(context: Context, platform: Platform) -> Path:
    """Return a prefix with the compilers for `platform`, and its emulator if it needs one."""
    system = platform.system
    requirements = [
        f"{name}_{platform.name} {system.compiler_version}.*"
        for name in (system.c_compiler, system.cxx_compiler)
    ]
    if platform.emulator and platform.is_emulated:  # the emulator depends on a sysroot
        requirements += [platform.emulator, *TEST_TOOLS, PYTHON_REQUIREMENT]
    else:
        requirements += [f"{system.stdlib}_{platform.name} {MIN_GLIBC}.*", *TEST_TOOLS]
    return tools.ensure_environment(context, *requirements)


def create_compiler_env(context: Context, platform: Platform | None = None) -> dict[str, str]:
    """Return a process environment with CC, CXX, READELF, cmake, ninja and pkg-config.

    It has no compiler flags and no credentials, since an artifact's code runs in it.
    """
    platform = platform or PLATFORMS[get_host_platform()]
    bin_directory = install_consumer_tools(context, platform) / "bin"
    search_path = tools.get_subprocess_env(context, bin_directory / "cmake")["PATH"]
    env = create_untrusted_env() | {"PATH": search_path}
    for variable, executable in ("CC", "gcc"), ("CXX", "g++"), ("READELF", "readelf"):
        env[variable] = str(bin_directory / f"{platform.triple}-{executable}")
    return env


def run_consumers(
    context: Context,
    layout: InstallLayout,
    build_spec: BuildSpec | None,
    glibc: str | None,
    platform: Platform | None = None,
    *,
    temp_directory: Path | None = None,
) -> list[ConsumerResult]:
    """Return a result for each test that ran. Without `build_spec`, only shipped files are tested.

    `temp_directory` is a parent of `layout`. Relative to it, the headers have the same path in
    every run, so the compile cache also serves other variants and later runs.
    """
    platform = platform or PLATFORMS[build_spec.platform if build_spec else get_host_platform()]
    ccache = str(tools.ensure_executable(context, "ccache"))
    env = create_compiler_env(context, platform) | {
        "CMAKE_C_COMPILER_LAUNCHER": ccache,
        "CMAKE_CXX_COMPILER_LAUNCHER": ccache,
        "CCACHE_DIR": str(get_cache_directory("ccache")),
    }
    with tempfile.TemporaryDirectory(dir=temp_directory) as directory_name:
        work_directory = Path(directory_name)
        report_path = work_directory / "report.json"
        write_files(work_directory, render_post_build_tests([build_spec] if build_spec else []))
        flags = {
            **{key: path and path.absolute() for key, path in vars(layout).items()},
            "variant": build_spec and build_spec.variant,
            "glibc": glibc,
            "machine": platform.architecture if platform.emulator else None,
            "report": report_path,
        }
        command = [sys.executable, "-B", "tests/run.py"]
        command += [f"--{key}={value}" for key, value in flags.items() if value]
        result = process.run_command(context, command, cwd=work_directory, env=env, check=False)
        if not report_path.exists():
            details = result.stderr.strip()[-_MAX_ERROR_LENGTH:]
            raise ToolError(f"the consumer tests could not run: {details}")
        return [ConsumerResult(*entry) for entry in json.loads(report_path.read_text())]
