"""Check for files that were not read, which make a report incomplete, and for unsafe entries."""

from collections.abc import Iterator

from toolkit.artifacts import Archive, SingleBinary
from toolkit.artifacts.discovery import get_archive_class
from toolkit.binary.metadata import Format
from toolkit.core.formatting import format_truncated_list, quote_shell_command
from toolkit.diagnose.analysis.input_analysis import Analysis
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.diagnose.checks.registry import DOCTOR_CHECKS
from toolkit.diagnose.remediation.commands import format_reinstall
from toolkit.findings import codes
from toolkit.findings.finding import ERROR, NOTE, WARNING, Finding


@DOCTOR_CHECKS.register
def check_unreadable_files(analysis: Analysis) -> Iterator[Finding]:
    inventory, file_tree = analysis.inventory, analysis.file_tree
    is_single_binary = isinstance(file_tree, SingleBinary)
    reasons = {
        path: binary.corruption for path, binary in inventory.binaries.items() if binary.corruption
    }
    if is_single_binary and not inventory.binaries:
        reasons[file_tree.path.name] = "it is not a shared library or an executable for a CPU"
    for path, reason in (reasons | file_tree.read_errors).items():
        message = f"{path} is unreadable, so its contents are unknown: {reason}"
        is_entire_input = path == file_tree.path.name or is_single_binary
        severity = ERROR if is_entire_input or _is_mostly_corrupt(inventory, path) else WARNING
        fix = _format_recovery_fix(inventory, path)
        binary = inventory.binaries.get(path)
        if binary and binary.format is not inventory.format and file_tree.is_environment:
            severity = NOTE
            fix = "none needed: it is for another operating system, and cannot load here"
        yield Finding(codes.UNREADABLE, severity, message, fix, path)


@DOCTOR_CHECKS.register
def check_nested_archives(analysis: Analysis) -> Iterator[Finding]:
    """An archive that an installed package owns, such as Python's copy of pip's wheel, is data.

    Nothing can load from it, so it gets no finding.
    """
    inventory, severity = analysis.inventory, _get_skip_severity(analysis)
    paths = [
        path
        for path in sorted(inventory.nested_archives.difference(analysis.reported_archives))
        if inventory.is_archive or not analysis.file_tree.get_owner(path)
    ]
    if package_paths := [path for path in paths if get_archive_class(path)]:
        message = (
            f"the packages or wheels inside were not read: {format_truncated_list(package_paths)}"
        )
        fix = "pass each of them to toolkit doctor as a separate file"
        yield Finding(codes.NOT_READ, severity, message, fix, package_paths[0])
    if other_paths := [path for path in paths if not get_archive_class(path)]:
        message = f"the archives inside were not read: {format_truncated_list(other_paths)}"
        fix = "pass each zip file or tarball to toolkit doctor; unpack an image or any other format"
        yield Finding(codes.NOT_READ, severity, message, fix, other_paths[0])


@DOCTOR_CHECKS.register
def check_external_directories(analysis: Analysis) -> Iterator[Finding]:
    for path, reason in analysis.file_tree.external_directories.items():
        message = f"the directory that {path} refers to was not read: {reason}"
        fix = "pass that directory to toolkit doctor too"
        yield Finding(codes.NOT_READ, _get_skip_severity(analysis), message, fix, path)


@DOCTOR_CHECKS.register
def check_unsafe_paths(analysis: Analysis) -> Iterator[Finding]:
    if isinstance(analysis.file_tree, Archive):
        for path, reason in analysis.file_tree.unsafe_entries.items():
            message = f"the entry {path} is unsafe: {reason}"
            fix = "do not install it; download it again from a source that you trust"
            yield Finding(codes.UNSAFE_PATH, ERROR, message, fix, path)


def _get_skip_severity(analysis: Analysis) -> str:
    """A skipped path is an error in a plain directory in which nothing else was read."""
    inventory, file_tree = analysis.inventory, analysis.file_tree
    has_content = (
        inventory.binaries or inventory.headers or file_tree.packages or analysis.reported_archives
    )
    return WARNING if has_content or file_tree.artifact_type != "folder" else ERROR


def _is_mostly_corrupt(inventory: Inventory, path: str) -> bool:
    """Return whether `path` is a Mach-O or PE file, and most binaries are corrupt."""
    binaries = inventory.binaries
    if path not in binaries or binaries[path].format is Format.ELF:
        return False
    return 2 * sum(bool(binary.corruption) for binary in binaries.values()) > len(binaries)


def _format_recovery_fix(inventory: Inventory, path: str) -> str:
    if path in inventory.binaries and inventory.binaries[path].is_packed:
        packed_path = path if inventory.is_archive else inventory.file_tree.get_install_path(path)
        unpack_command = quote_shell_command("upx", "-d", "-o", "unpacked.so", packed_path)
        return f"{unpack_command} && toolkit doctor unpacked.so"
    if not inventory.is_archive and (owner := inventory.file_tree.get_owner(path)):
        return format_reinstall(inventory, owner)
    return "check its read permission, or download or build it again"
