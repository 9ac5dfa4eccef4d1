"""The glibc and macOS versions that the binaries of an input require."""

from toolkit.binary.metadata import Binary
from toolkit.core.formatting import format_version
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.diagnose.analysis.platform_tags import list_install_targets
from toolkit.diagnose.analysis.resolver import is_loadable
from toolkit.findings.report import GlibcRequirement, MacOSRequirement


def get_required_glibc(binary: Binary) -> tuple[int, ...]:
    """Return the newest glibc version that `binary` needs, or () if it needs none to load."""
    return binary.required_glibc[0] if binary.required_glibc and is_loadable(binary) else ()


def get_glibc_requirement(inventory: Inventory) -> GlibcRequirement:
    """Return the newest glibc that any binary needs, with the minimum that its package declares."""
    binaries = filter(get_required_glibc, inventory.binaries.values())
    binary = max(binaries, key=get_required_glibc, default=None)
    owner = inventory.file_tree.get_owner(binary.path if binary else "")
    declared_version = format_version(owner.min_glibc) if owner and owner.min_glibc else None
    if not (binary and binary.required_glibc):
        return GlibcRequirement(promised=declared_version)
    version, symbol = binary.required_glibc
    return GlibcRequirement(format_version(version), symbol, binary.path, declared_version)


def get_macos_requirement(inventory: Inventory) -> MacOSRequirement | None:
    """Return the oldest macOS on which every binary loads, or None if no binary specifies one."""
    requirements = [
        (binary_slice.min_macos, binary.path)
        for binary in inventory.binaries.values()
        for binary_slice in binary.slices
    ]
    version, path = max(requirements, default=((), ""))
    if not version:
        return None
    owner = inventory.file_tree.get_owner(path)
    targets = list_install_targets(owner) if owner else []
    declared_versions = [target.min_macos for target in targets if target.min_macos]
    declared_version = format_version(min(declared_versions)) if declared_versions else None
    return MacOSRequirement(format_version(version), path, declared_version)
