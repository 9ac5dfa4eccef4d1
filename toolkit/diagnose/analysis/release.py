"""The inputs of `verify`'s checks on an artifact, on its consumers and on an older release."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from toolkit.artifacts import Archive
from toolkit.artifacts.binaries import read_exports
from toolkit.binary.metadata import Format
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.diagnose.analysis.text_scan import TextScan
from toolkit.findings.report import Report

if TYPE_CHECKING:
    from toolkit.consumers.post_build import ConsumerResult

INSTALL_STEP = "install"  # the name of the consumer result for installing a conda package


@dataclass(frozen=True)
class ArtifactAnalysis:
    """A package or wheel with valid metadata, which was read to its end."""

    archive: Archive
    inventory: Inventory
    text_scan: TextScan
    report: Report  # from `doctor`


@dataclass(frozen=True)
class ConsumerRun:
    is_platform_supported: bool  # whether the host can run the artifact's code
    results: Sequence["ConsumerResult"] = ()

    @property
    def is_skipped(self) -> bool:
        """Whether nothing ran, except perhaps a successful installation."""
        return all(result.name == INSTALL_STEP and not result.failure for result in self.results)


@dataclass
class PublicInterface:
    """What users can depend on in a package, together with the packages that it pins exactly."""

    headers: dict[str, str] = field(default_factory=dict)  # member paths, by install path
    runtimes: set[str] = field(default_factory=set)
    # The format of each public library, by archive and member path.
    libraries: dict[Archive, dict[str, Format]] = field(default_factory=dict)
    min_glibc: tuple[int, ...] = ()  # the highest version that is needed or declared
    unreadable_parts: list[str] = field(default_factory=list)

    def iter_exports(self, *, include_weak: bool) -> Iterator[str]:
        """Yield the libraries' exported symbols, which are too many to store."""
        for archive, formats in self.libraries.items():
            for member in archive.iter_members():
                if member.path in formats and member.link_target is None:
                    exports = read_exports(archive, member, formats[member.path])
                    yield from (name for name, is_weak in exports if include_weak or not is_weak)


@dataclass(frozen=True)
class ReleaseComparison:
    old_archive: Archive
    old_interface: PublicInterface
    new_interface: PublicInterface
    unreadable_paths: Sequence[str]  # in the directory of older releases

    @property
    def old_release_name(self) -> str:
        package = self.old_archive.package
        return f"{package} {package.build}".strip()
