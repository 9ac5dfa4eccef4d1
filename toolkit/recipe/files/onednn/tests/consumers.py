"""Check the installed files, then compile and run the projects that use them."""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from emulation import Emulator

CheckResult = tuple[str, str | None]  # a check's name, and its failure message

# Upstream's layout, then the directories that Horovod probes. Each has CMake and pkg-config files.
INCLUDE_ROOTS = {"dnnl": ".", "onednn": "onednn", "mkldnn": "mkldnn"}
# conda's compiler flags add $PREFIX/include and $PREFIX/lib, which would hide a broken package.
EXCLUDED_VARIABLES = re.compile(
    r"(C|CXX|CPP|LD)FLAGS|(C|C_INCLUDE_|CPLUS_INCLUDE_|LIBRARY_|LD_RUN_)PATH"
    r"|(OMP|KMP|GOMP|MKL|DNNL|ONEDNN)_.*|CCACHE_(SLOPPINESS|BASEDIR|COMPILERCHECK)"
)
TIMEOUT_SECONDS = 900


@dataclass(frozen=True)
class Package:
    """The directories of an installed oneDNN, and what it is expected to be."""

    include: Path
    lib: Path
    cmake: Path
    pkgconfig: Path
    variant: dict[str, Any] | None  # the declared variant's entry in facts.json
    openmp_banners: dict[str, str]  # the vendor string in each family of OpenMP runtimes
    emulator: Emulator | None = None  # set if the package's architecture is not the host's

    @property
    def include_roots(self) -> list[str]:
        """All roots for a declared variant; otherwise those that exist."""
        if self.variant:
            return list(INCLUDE_ROOTS)
        roots = [name for name in ("onednn", "mkldnn") if (self.include / name).is_dir()]
        return ["dnnl", *roots] if (self.include / "dnnl.h").exists() else roots

    @property
    def supports_consumers(self) -> bool:
        """The consumers require oneDNN 2.5. For older releases, only the headers are compiled."""
        return self.version >= (2, 5)

    @property
    def version(self) -> tuple[int, ...]:
        """The major and minor version in the headers, or (0,)."""
        directories = (self.include / INCLUDE_ROOTS[root] for root in self.include_roots)
        paths = (directory / "oneapi/dnnl/dnnl_version.h" for directory in directories)
        texts = (path.read_text(errors="replace") for path in paths if path.exists())
        numbers = re.findall(r"define DNNL_VERSION_M(?:AJ|IN)OR +(\d+)", next(texts, ""))
        return tuple(map(int, numbers)) or (0,)

    def get_launcher(self, cpu: str | None = None) -> list[str]:
        """Return the arguments that precede a consumer's path in its command line."""
        return self.emulator.get_command(cpu) if self.emulator else []

    def get_link_path(self, name: str) -> Path:
        """Return the file that the linker uses for `-l<name>`."""
        templates = {"win32": "{}.lib", "darwin": "lib{}.dylib"}
        return self.lib / templates.get(sys.platform, "lib{}.so").format(name)

    def get_cmake_path(self, root: str) -> Path:
        return self.cmake / root / f"{root}-config.cmake"

    def get_pkgconfig_path(self, root: str) -> Path:
        return self.pkgconfig / f"{root}.pc"


def run_command(*command: str | Path, **extra_env: str) -> tuple[int, str]:
    """Return the exit code, and stdout and stderr combined."""
    env = {key: value for key, value in os.environ.items() if not EXCLUDED_VARIABLES.fullmatch(key)}
    # If ccache is in use, it must hash every header, and paths relative to the build directory.
    env |= {"CCACHE_BASEDIR": os.sep, "CCACHE_COMPILERCHECK": "%compiler% --version"}
    try:
        result = subprocess.run(
            command,
            env=env | {"OMP_NUM_THREADS": "2"} | extra_env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return 1, f"error: timed out after {TIMEOUT_SECONDS} s"
    return result.returncode, result.stdout


def summarize_failure(exit_code: int, output: str) -> str | None:
    """Return the error lines of a command's `output`, or None if `exit_code` is 0."""
    if not exit_code:
        return None
    if exit_code == -signal.SIGILL:
        return "SIGILL: the binary uses an instruction that the CPU does not support"
    pattern = r"^CMake Error.*\n(?:\n?  .*\n)*|^.*(?:error|undefined reference|Error #).*$"
    lines = dict.fromkeys(" ".join(match.split()) for match in re.findall(pattern, output, re.M))
    return "; ".join(list(lines)[:3]) or f"exit code {exit_code}: {output.strip()[-500:]}"


def check_layout(package: Package) -> Iterator[CheckResult]:
    for root in package.include_roots:
        yield f"layout-{root}", _get_include_root_error(package, root)
    if not package.include_roots:
        yield "layout", f"{package.include} contains no oneDNN headers"
    if package.variant:
        paths = [package.get_link_path("dnnl"), package.get_link_path("mkldnn")]
        paths += map(package.get_cmake_path, INCLUDE_ROOTS)
        paths += map(package.get_pkgconfig_path, INCLUDE_ROOTS)
        errors = [f"{path.name} is missing" for path in paths if not path.exists()]
        errors += [
            f"{path.name} advertises an old ABI that this library does not provide"
            for path in package.lib.glob("libmkldnn.so.*")
        ]
        yield "layout-lib", "; ".join(errors) or None


def _get_include_root_error(package: Package, root: str) -> str | None:
    directory = package.include / INCLUDE_ROOTS[root]
    label = Path("include", INCLUDE_ROOTS[root]).as_posix()
    if not directory.is_dir():
        return f"{label} is missing"
    if not any(directory.iterdir()):
        return f"{label} is empty"
    if not package.variant:
        return None
    headers = package.variant["headers"] + (["mkldnn.h", "mkldnn.hpp"] if root == "mkldnn" else [])
    missing = [name for name in headers if not (directory / name).exists()]
    return f"{label} is missing {', '.join(missing)}" if missing else None


def build_consumers(package: Package, build_directory: Path) -> Iterator[CheckResult]:
    roots = package.include_roots
    cmake_packages = [root for root in roots if package.get_cmake_path(root).exists()]
    pkgconfig_modules = [root for root in roots if package.get_pkgconfig_path(root).exists()]
    link_path = package.get_link_path("mkldnn")
    if not link_path.exists():
        link_path = package.get_link_path("dnnl")
    projects = ["headers"]
    if package.supports_consumers:
        projects += ["horovod", "paddle", "cmake", "probe"]
        projects += ["pkg-config"] if pkgconfig_modules else []
    variables = {
        "INCLUDE": package.include.as_posix(),
        "LIB": package.lib.as_posix(),
        "LINK_NAME": link_path.as_posix(),
        "CMAKE": package.cmake.as_posix(),
        "PKG_CONFIG": package.pkgconfig.as_posix(),
        "ROOTS": ";".join(roots),
        "CMAKE_PACKAGES": ";".join(cmake_packages),
        "PKG_CONFIG_MODULES": ";".join(pkgconfig_modules),
        "CPU_RUNTIME": package.variant["cpu_runtime"] if package.variant else "",
        "MAJOR": package.version[0],
        "PROJECTS": ";".join(projects),
    }
    flags = [f"-DONEDNN_{name}={value}" for name, value in variables.items()]
    flags += [f"-DCMAKE_PREFIX_PATH={package.lib.parent.as_posix()}", "-DCMAKE_BUILD_TYPE=None"]
    flags += ["-DCMAKE_SUPPRESS_REGENERATION=ON"]  # or a file with a future mtime makes ninja loop
    if package.emulator:
        flags += package.emulator.cmake_flags
    directories = "-S", Path(__file__).with_name("projects"), "-B", build_directory
    failure = summarize_failure(*run_command("cmake", *directories, "-G", "Ninja", *flags))
    yield "configure", failure
    if not failure:
        yield "compile", summarize_failure(*run_command("cmake", "--build", build_directory))


def run_consumers(package: Package, build_directory: Path) -> Iterator[CheckResult]:
    bin_directory = build_directory / "bin"
    for executable in sorted(bin_directory.glob("*-*")):
        style, _, root = executable.stem.rpartition("-")
        if root in package.include_roots and executable.suffix in ("", ".exe", ".plugin"):
            loader = [bin_directory / "load-plugin"] if style == "horovod-plugin" else []
            exit_code, output = run_command(*package.get_launcher(), *loader, executable)
            output = output.replace(f"{executable}: ", "")
            yield executable.stem, summarize_failure(exit_code, output)
