"""Check what binaries need from glibc against their package's tag and against the host."""

from collections.abc import Iterator

from toolkit.artifacts import Package
from toolkit.core.formatting import format_truncated_list, format_version, quote_shell_command
from toolkit.diagnose.analysis.input_analysis import Analysis
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.diagnose.analysis.resolver import is_loadable
from toolkit.diagnose.analysis.system_requirements import get_required_glibc
from toolkit.diagnose.checks.registry import DOCTOR_CHECKS
from toolkit.diagnose.checks.severity import get_tag_severity
from toolkit.diagnose.remediation.commands import format_file_edit, format_retag
from toolkit.findings import codes
from toolkit.findings.finding import ERROR, WARNING, Finding, shorten_path

_FIRST_GLIBC_TO_REJECT_EXECUTABLE_STACK = (2, 41)


@DOCTOR_CHECKS.register
def check_declared_glibc(analysis: Analysis) -> Iterator[Finding]:
    inventory = analysis.inventory
    binaries = sorted(
        filter(get_required_glibc, inventory.binaries.values()), key=get_required_glibc
    )
    newest_by_owner = {analysis.file_tree.get_owner(binary.path): binary for binary in binaries}
    for package, binary in newest_by_owner.items():
        if not (package and package.min_glibc and binary.required_glibc):
            continue
        version, symbol = binary.required_glibc
        if version[:2] > package.min_glibc:
            message = (
                f"{package} declares glibc {format_version(package.min_glibc)}, but {binary.path}"
                f" needs {format_version(version)} ({symbol})"
            )
            fix = _format_tag_fix(inventory, package, version[:2])
            yield Finding(codes.GLIBC_TAG, get_tag_severity(inventory), message, fix, binary.path)


@DOCTOR_CHECKS.register
def check_host_glibc(analysis: Analysis) -> Iterator[Finding]:
    inventory, host_version = analysis.inventory, analysis.host.glibc_version
    if not host_version:
        return
    binaries_with_bundled_glibc = {
        dependency.dependent
        for dependency in analysis.resolver.dependencies
        if dependency.name == "libc.so.6"
        and dependency.target
        and not dependency.target.path.startswith("/")
    }
    binaries = [
        binary
        for binary in inventory.binaries.values()
        if get_required_glibc(binary)[:2] > host_version
        and binary not in binaries_with_bundled_glibc
        and analysis.host.is_target_of(binary)
    ]
    if binaries and (newest_binary := max(binaries, key=get_required_glibc)).required_glibc:
        version, symbol = newest_binary.required_glibc
        paths = format_truncated_list((shorten_path(binary.path) for binary in binaries), 2)
        message = (
            f"this host has glibc {format_version(host_version)}, so {paths} cannot load:"
            f" up to {format_version(version)} is needed ({symbol})"
        )
        owner_names = (inventory.get_owner_name(binary.path) for binary in binaries)
        fix = (
            f"install builds of {format_truncated_list(filter(None, owner_names)) or 'them'} for"
            f" glibc {format_version(host_version)}, or use a system or container that is new"
            " enough. Never replace the system's glibc"
        )
        yield Finding(codes.GLIBC_TOO_OLD, ERROR, message, fix, newest_binary.path)


@DOCTOR_CHECKS.register
def check_executable_stacks(analysis: Analysis) -> Iterator[Finding]:
    """The kernel still grants one to an executable, so executables count only in an archive."""
    inventory = analysis.inventory
    is_rejected = (analysis.host.glibc_version or ()) >= _FIRST_GLIBC_TO_REJECT_EXECUTABLE_STACK
    for path, binary in inventory.binaries.items():
        is_relevant = inventory.is_archive or (is_loadable(binary) and not binary.is_executable)
        if binary.has_executable_stack and is_relevant:
            message = (
                f"{path} requests an executable stack, which dlopen rejects from glibc 2.41 on"
            )
            args = ("patchelf", "--clear-execstack")
            if inventory.is_archive:
                command = quote_shell_command(*args, path)
            else:
                command = format_file_edit(inventory, path, args)
            fix = f"{command}  # or link with -z noexecstack"
            yield Finding(
                codes.EXECUTABLE_STACK, ERROR if is_rejected else WARNING, message, fix, path
            )


def _format_tag_fix(inventory: Inventory, package: Package, version: tuple[int, ...]) -> str:
    version_text = format_version(version)
    if not inventory.is_archive:
        return (
            f"ldd --version  # use this environment only where that prints {version_text} or later"
        )
    if package.package_type == "conda":
        return f"add to the recipe's run requirements: __glibc >={version_text}"
    tag = f"manylinux_{version[0]}_{version[1]}_{package.manylinux_architecture}"
    return format_retag(inventory, tag)
