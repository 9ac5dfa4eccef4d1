"""The table of conda platforms, and of the operating systems that they belong to."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class OperatingSystem:
    name: str  # as in a recipe's selectors
    library_path_template: str  # oneDNN's shared library in a prefix; it may contain {major}
    # The values that conda-forge's global pinning gives a feedstock.
    c_compiler: str
    cxx_compiler: str
    compiler_version: str | None
    stdlib: str
    stdlib_version: str | None = None  # on Linux, --glibc sets it
    install_root: str = ""  # the directory in a prefix that contains bin/, include/ and lib/


@dataclass(frozen=True, eq=False)
class Platform:
    name: str  # the conda subdir
    system: OperatingSystem
    architecture: str  # as in selectors, wheel tags and `uname -m`
    # The conda package and executable that runs this platform's binaries on linux-64.
    emulator: str | None = None
    has_wheels: bool = False

    @property
    def triple(self) -> str:
        """The target triple, which prefixes the names of conda-forge's Linux compilers."""
        return f"{self.architecture}-conda-linux-gnu"

    @property
    def is_host(self) -> bool:
        system = {"darwin": "osx", "win32": "win"}.get(sys.platform, sys.platform)
        if system != self.system.name:
            return False
        import platform

        return self.architecture == platform.machine().lower().replace("amd64", "x86_64")

    @property
    def is_emulated(self) -> bool:
        """Whether the host cross-compiles for it, and runs the result under the emulator."""
        return bool(self.emulator) and PLATFORMS[LINUX_64].is_host

    @property
    def can_run_on_host(self) -> bool:
        return self.is_host or self.is_emulated


LINUX_SYSTEM = OperatingSystem("linux", "lib/libdnnl.so.{major}", "gcc", "gxx", "14", "sysroot")
MACOS_SYSTEM = OperatingSystem(
    "osx", "lib/libdnnl.{major}.dylib", "clang", "clangxx", "19", "macosx_deployment_target", "11.0"
)
WINDOWS_SYSTEM = OperatingSystem(
    "win", "bin/dnnl.dll", "vs2022", "vs2022", None, "vs", install_root="Library/"
)
OPERATING_SYSTEMS = (LINUX_SYSTEM, MACOS_SYSTEM, WINDOWS_SYSTEM)

GLIBC_VERSIONS = ("2.17", "2.28", "2.34", "2.39")  # conda-forge's sysroots
MIN_GLIBC = GLIBC_VERSIONS[0]

LINUX_64, LINUX_AARCH64 = "linux-64", "linux-aarch64"
PLATFORMS = {
    platform.name: platform
    for platform in (
        Platform(LINUX_64, LINUX_SYSTEM, "x86_64", has_wheels=True),
        Platform(LINUX_AARCH64, LINUX_SYSTEM, "aarch64", "qemu-execve-aarch64", has_wheels=True),
        Platform("linux-ppc64le", LINUX_SYSTEM, "ppc64le"),
        Platform("osx-64", MACOS_SYSTEM, "x86_64"),
        Platform("osx-arm64", MACOS_SYSTEM, "arm64"),
        Platform("win-64", WINDOWS_SYSTEM, "x86_64"),
    )
}


def get_host_platform() -> str:
    """Return the host's platform, or linux-64 if the table has no entry for it."""
    return next((name for name, platform in PLATFORMS.items() if platform.is_host), LINUX_64)


def find_linux_platform(tags: Iterable[str]) -> Platform | None:
    """Return the Linux platform that a conda subdir or a wheel's platform tags name."""
    for tag in tags:
        for name in LINUX_PLATFORMS:
            if tag == name or ("linux" in tag and tag.endswith(f"_{PLATFORMS[name].architecture}")):
                return PLATFORMS[name]
    return None


def get_wheel_platform(tags: Iterable[str]) -> str:
    """Return the platform of a toolkit wheel. Those tagged `any` belong to linux-64's set."""
    platform = find_linux_platform(tags)
    return platform.name if platform else LINUX_64


def list_manylinux_tags(architecture: str) -> list[str]:
    """Return the wheel tags that a host with the newest glibc in the table accepts, best first."""
    newest, oldest = (int(glibc.partition(".")[2]) for glibc in (GLIBC_VERSIONS[-1], MIN_GLIBC))
    tags = [f"manylinux_2_{minor}_{architecture}" for minor in range(newest, oldest - 1, -1)]
    return [*tags, f"manylinux2014_{architecture}"]


def list_platforms(system: OperatingSystem) -> tuple[str, ...]:
    return tuple(name for name, platform in PLATFORMS.items() if platform.system is system)


LINUX_PLATFORMS, MACOS_PLATFORMS, WINDOWS_PLATFORMS = map(list_platforms, OPERATING_SYSTEMS)
