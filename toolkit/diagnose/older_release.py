"""For `verify --against`: select the older artifact, and read both public interfaces."""

import re
from pathlib import Path

from toolkit.artifacts import Archive, CondaPackage, CorruptArtifactError, Package, PackageSet
from toolkit.artifacts.package_set import find_newest, infer_package_name, is_exact_pin
from toolkit.diagnose.analysis.inventory import HEADER_SUFFIXES, Inventory
from toolkit.diagnose.analysis.release import PublicInterface, ReleaseComparison
from toolkit.diagnose.checks.runner import create_report

# The libraries that auditwheel, delocate and delvewheel vendor are private.
_VENDORED_PATH_PATTERN = re.compile(r"\.(dy)?libs/")


class OlderRelease:
    """The artifacts in the file or directory `path`. Each interface is read at most once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._packages = PackageSet([path], recursive=True)
        self._interfaces: dict[Archive, PublicInterface] = {}
        self._corrupt_archives: dict[str, Archive] = {}  # by the package name in the file name
        archives_by_key: dict[tuple[object, ...], list[Archive]] = {}
        for archive in self._packages.archives:
            if archive.packages:
                archives_by_key.setdefault(_get_variant_key(archive.package), []).append(archive)
            else:
                self._corrupt_archives[infer_package_name(archive.path)] = archive
        self._newest = {key: find_newest(archives) for key, archives in archives_by_key.items()}

    def compare(self, new_archive: Archive, new_packages: PackageSet) -> ReleaseComparison | None:
        """Pair `new_archive`, a member of `new_packages`, with its predecessor, if it has one.

        Raise `CorruptArtifactError` if the predecessor is corrupt.
        """
        if not (old_archive := self._find_predecessor(new_archive, new_packages)):
            return None
        if old_archive not in self._interfaces:
            self._interfaces[old_archive] = _read_interface(old_archive, self._packages)
        scans = self._packages.directory_scans.values()
        return ReleaseComparison(
            old_archive,
            self._interfaces[old_archive],
            _read_interface(new_archive, new_packages),
            [str(path) for scan in scans for path in scan.read_errors],
        )

    def _find_predecessor(self, new_archive: Archive, new_packages: PackageSet) -> Archive | None:
        """Return the newest artifact with the same name, platform and variant.

        If one artifact is verified against one file, return that file unconditionally.
        """
        if len(new_packages.archives) == 1 and self.path.is_file():
            return self._packages.archives[0]
        package = new_archive.package
        corrupt_archive = self._corrupt_archives.get(package.name)
        return corrupt_archive or self._newest.get(_get_variant_key(package))


def _get_variant_key(package: Package) -> tuple[object, ...]:
    """Return a key that is equal for all releases of a variant, including a third party's."""
    variant = re.sub(r"(py\d+|cpython\d*)?h[0-9a-f]{7,}.*|\d+$", "", package.build)
    architectures = (re.sub(r"^(many)?linux(_\d+_\d+|\d*)_", "", tag) for tag in package.platforms)
    return package.package_type, package.name, variant, frozenset(architectures)


def _read_interface(archive: Archive, packages: PackageSet) -> PublicInterface:
    interface, archives = PublicInterface(), [archive]
    if isinstance(archive, CondaPackage):
        archives += packages.find_dependencies(archive, is_exact_pin)
        for match_spec in filter(is_exact_pin, archive.package.depends):
            is_same_release = match_spec.split()[1] == archive.package.version
            if is_same_release and not packages.find_matches(archive, match_spec):
                interface.unreadable_parts.append(match_spec)
    for component in archives:
        _extend_interface(interface, component, packages)
    return interface


def _extend_interface(interface: PublicInterface, archive: Archive, packages: PackageSet) -> None:
    file_paths: list[str] = []
    inventory = Inventory(archive, lambda member: file_paths.append(member.path))
    if not inventory.is_complete:
        raise CorruptArtifactError(archive.path, archive.read_errors[archive.path.name])
    report = create_report(inventory, packages)
    if not report.complete:
        interface.unreadable_parts.append(f"all of {archive.path.name}")
    interface.headers |= {
        archive.get_install_path(path): path
        for path in (*file_paths, *inventory.symlinks)
        if path.endswith(HEADER_SUFFIXES) and not path.startswith("info/")
    }
    interface.runtimes |= {f"{openmp.family} OpenMP" for openmp in report.openmp if openmp.loaded}
    interface.runtimes |= {
        onednn.runtime for onednn in report.onednn if onednn.runtime and onednn.runtime != "omp"
    }
    binaries = inventory.binaries.values()
    interface.min_glibc = max(
        interface.min_glibc,
        archive.package.min_glibc or (),
        *(binary.required_glibc[0] for binary in binaries if binary.required_glibc),
    )
    public_libraries = {
        binary.path: binary.format
        for binary in binaries
        if not (binary.is_executable or binary.is_extension)
        and not _VENDORED_PATH_PATTERN.search(binary.path)
    }
    if public_libraries:
        interface.libraries[archive] = public_libraries
