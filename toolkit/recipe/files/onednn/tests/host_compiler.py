"""Build and run consumers with the system's compiler, whose C++ runtime may be older than conda's.

Unlike the other consumers, these get only the link flags and RPATH that the package declares.
"""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from consumers import CheckResult, Package, run_command, summarize_failure

PROJECT_DIRECTORY = Path(__file__).with_name("projects") / "host"


def find_host_compiler(search_path: str = os.defpath) -> str | None:
    """Return the system's C++ compiler, or None if it has none that supports C++17."""
    for name in "c++", "g++", "clang++":
        if compiler := shutil.which(name, path=search_path):
            arguments = "-std=c++17", PROJECT_DIRECTORY / "empty.cpp", "-o", os.devnull
            if not run_command(compiler, *arguments, **_create_environment())[0]:
                return compiler
    return None


def check_host_compiler(
    package: Package, compiler: str, build_directory: Path
) -> Iterator[CheckResult]:
    variables = {
        "CMAKE_CXX_COMPILER": compiler,
        "CMAKE_MAKE_PROGRAM": shutil.which("ninja"),
        "PKG_CONFIG_EXECUTABLE": shutil.which("pkg-config"),
        "CMAKE_PREFIX_PATH": package.lib.parent,
        "CMAKE_SUPPRESS_REGENERATION": "ON",
        "DNNL_DIR": package.cmake / "dnnl",
        "ONEDNN_PKG_CONFIG": package.pkgconfig,
    }
    flags = [f"-D{key}={value}" for key, value in variables.items()]
    cmake = shutil.which("cmake") or "cmake"
    commands: list[list[str | Path]] = [
        [cmake, "-S", PROJECT_DIRECTORY, "-B", build_directory, "-G", "Ninja", *flags],
        [cmake, "--build", build_directory],
        [build_directory / "with-cmake"],
        [build_directory / "with-pkg-config"],
    ]
    env = _create_environment()
    failures = (summarize_failure(*run_command(*command, **env)) for command in commands)
    failure = next(filter(None, failures), None)
    yield "host-compiler", failure and f"with {compiler}: {failure}"


def _create_environment() -> dict[str, str]:
    """The compiler must find the system's assembler and linker, and no environment's libraries."""
    return {"PATH": os.defpath + os.pathsep + os.environ.get("PATH", ""), "LD_LIBRARY_PATH": ""}
