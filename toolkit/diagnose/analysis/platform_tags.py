"""The operating system, architectures and minimum macOS version that a package's tags declare."""

import re
from dataclasses import dataclass

from toolkit.artifacts import Directory, FileTree, Package
from toolkit.binary.metadata import Format
from toolkit.model.runtime_requirements import parse_package_name
from toolkit.model.runtimes import Runtime

_FORMATS_BY_SYSTEM = {"linux": Format.ELF, "osx": Format.MACH_O, "win": Format.PE}
_SYSTEM_PATTERN = re.compile(r"(?:many|musl|mac)?(linux|osx|win)")
_MACOS_TAG_PATTERN = re.compile(r"macosx_(\d{1,4})_(\d{1,4})_(\w+)")
# For macOS and Windows. Universal tags older than universal2 are not checked.
_ARCHITECTURES_BY_TAG_SUFFIX = {
    "x86_64": ("x86_64",), "amd64": ("x86_64",), "-64": ("x86_64",), "arm64": ("arm64",),
    "win32": ("i386",), "-32": ("i386",), "universal2": ("x86_64", "arm64"),
}  # fmt: skip
# For Linux: the value of e_machine.
_ELF_MACHINES_BY_TAG_SUFFIX = {
    "x86_64": 62, "linux-64": 62, "aarch64": 183, "ppc64le": 21, "s390x": 22, "i686": 3,
}  # fmt: skip
_MIN_MACOS_ON_ARM = (11, 0)


@dataclass(frozen=True)
class InstallTarget:
    """A type of macOS or Windows host on which installers accept a package."""

    tag: str
    architecture: str
    min_macos: tuple[int, ...] = ()


def get_declared_format(file_tree: FileTree) -> Format | None:
    """Return the binary format that the tags of all packages in `file_tree` imply.

    Return None if they disagree, and for a directory that is not an environment.
    """
    if isinstance(file_tree, Directory) and not file_tree.is_environment:
        return None
    formats = {get_tag_format(tag) for package in file_tree.packages for tag in package.platforms}
    formats.discard(None)
    return formats.pop() if len(formats) == 1 else None


def get_tag_format(tag: str) -> Format | None:
    """Return the binary format for `tag`, which is a wheel's platform tag or a conda subdir."""
    match = _SYSTEM_PATTERN.match(tag)
    return _FORMATS_BY_SYSTEM[match[1]] if match else None


def get_elf_machine(tag: str) -> int | None:
    """Return the e_machine for `tag`, or None unless it is for Linux on a known architecture."""
    if get_tag_format(tag) is not Format.ELF:
        return None
    for suffix, elf_machine in _ELF_MACHINES_BY_TAG_SUFFIX.items():
        if tag.endswith(suffix):
            return elf_machine
    return None


def get_runtime_file_name(runtime: Runtime, binary_format: Format) -> str | None:
    """Return the file name of `runtime` on the operating system that uses `binary_format`."""
    if binary_format is Format.PE:
        return runtime.windows_name
    return runtime.macos_name if binary_format is Format.MACH_O else runtime.soname


def list_install_targets(package: Package) -> list[InstallTarget]:
    return [
        InstallTarget(tag, architecture, _get_min_macos(package, tag, architecture))
        for tag in package.platforms
        if get_tag_format(tag) in (Format.MACH_O, Format.PE)
        for suffix, architectures in _ARCHITECTURES_BY_TAG_SUFFIX.items()
        if tag.endswith(suffix)
        for architecture in architectures
    ]


def _get_min_macos(package: Package, tag: str, architecture: str) -> tuple[int, ...]:
    if match := _MACOS_TAG_PATTERN.match(tag):
        lower_bounds = [match.group(1, 2)]
    else:
        osx_specs = " ".join(
            spec for spec in package.depends if parse_package_name(spec) == "__osx"
        )
        lower_bounds = re.findall(r"(?:>=|[ =])\s*(\d{1,4})(?:\.(\d{1,4}))?", osx_specs)
    versions = [(int(major), int(minor or 0)) for major, minor in lower_bounds]
    if versions and architecture == "arm64":
        versions.append(_MIN_MACOS_ON_ARM)
    return max(versions, default=())
