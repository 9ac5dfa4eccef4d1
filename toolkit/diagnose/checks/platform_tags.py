"""Check binaries against the platform and the macOS version that their package declares."""

from collections.abc import Iterator

from toolkit.artifacts import Package
from toolkit.binary.metadata import Binary
from toolkit.core.formatting import format_truncated_list, format_version
from toolkit.diagnose.analysis.input_analysis import Analysis
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.diagnose.analysis.platform_tags import (
    InstallTarget,
    get_elf_machine,
    get_tag_format,
    list_install_targets,
)
from toolkit.diagnose.checks.registry import DOCTOR_CHECKS
from toolkit.diagnose.checks.severity import get_tag_severity
from toolkit.diagnose.remediation.commands import format_retag
from toolkit.findings import codes
from toolkit.findings.finding import WARNING, Finding


@DOCTOR_CHECKS.register
def check_platform_tags(analysis: Analysis) -> Iterator[Finding]:
    inventory = analysis.inventory
    binaries_by_owner: dict[Package, list[Binary]] = {}
    for binary in (*inventory.binaries.values(), *inventory.foreign_binaries.values()):
        if not binary.corruption and (owner := analysis.file_tree.get_owner(binary.path)):
            binaries_by_owner.setdefault(owner, []).append(binary)
    for package, binaries in binaries_by_owner.items():
        yield from _check_platform(inventory, package, binaries)
        oldest_targets: dict[str, InstallTarget] = {}  # by architecture
        for target in sorted(list_install_targets(package), key=lambda target: target.min_macos):
            oldest_targets.setdefault(target.architecture, target)
        for target in oldest_targets.values():
            yield from _check_macos_version(inventory, package, binaries, target)


def _check_platform(
    inventory: Inventory, package: Package, binaries: list[Binary]
) -> Iterator[Finding]:
    """A package may bundle binaries for other platforms, but not only those."""
    libraries = [binary for binary in binaries if not binary.is_executable]
    if not libraries:
        return
    for tag in filter(get_tag_format, package.platforms):
        if not _supports_tag(package, binaries, tag):
            example = libraries[0]
            architectures = (binary_slice.architecture for binary_slice in example.slices)
            message = (
                f"{package} is tagged {tag}, but its libraries are not built for that:"
                f" {format_truncated_list(library.path for library in libraries)}"
                f" ({' '.join([example.format, *architectures])})"
            )
            fix = "build it for that platform, or give it the tag of the one that it is built for"
            severity = get_tag_severity(inventory)
            yield Finding(codes.WRONG_PLATFORM, severity, message, fix, example.path)
            return


def _supports_tag(package: Package, binaries: list[Binary], tag: str) -> bool:
    native_binaries = [binary for binary in binaries if binary.format is get_tag_format(tag)]
    expected_architectures = {
        target.architecture for target in list_install_targets(package) if target.tag == tag
    }
    architectures = {
        binary_slice.architecture for binary in native_binaries for binary_slice in binary.slices
    }
    if not native_binaries or expected_architectures - architectures:
        return False
    # For ELF only extension modules count: a cross compiler has libraries for other architectures.
    expected_machine = get_elf_machine(tag)
    machines = {binary.elf_machine[0] for binary in native_binaries if binary.is_extension}
    return not (expected_machine and machines) or expected_machine in machines


def _check_macos_version(
    inventory: Inventory, package: Package, binaries: list[Binary], target: InstallTarget
) -> Iterator[Finding]:
    requirements = [
        (binary_slice.min_macos, binary.path)
        for binary in binaries
        for binary_slice in binary.slices
        if binary_slice.architecture == target.architecture
    ]
    required_version, path = max(requirements, default=((), ""))
    if not target.min_macos or required_version <= target.min_macos:
        return
    version_text, severity = format_version(required_version), get_tag_severity(inventory)
    message = (
        f"{package} declares macOS {format_version(target.min_macos)} on {target.architecture},"
        f" but {path} needs {version_text}"
    )
    major, minor = required_version
    if not inventory.is_archive:
        fix = f"sw_vers  # use this environment only where that prints {version_text} or later"
    elif package.package_type == "conda":
        fix = f"add to the recipe's run requirements: __osx >={version_text}"
    elif major > 10 and major == target.min_macos[0]:  # from macOS 11, a tag has no minor version
        severity, fix = WARNING, f"build it with MACOSX_DEPLOYMENT_TARGET={major}.0"
    else:
        tag = f"macosx_{major}_{minor if major == 10 else 0}_{target.tag.split('_', 3)[3]}"
        fix = format_retag(inventory, tag)
    yield Finding(codes.MACOS_TAG, severity, message, fix, path)
