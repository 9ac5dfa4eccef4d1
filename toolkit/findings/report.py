"""The results of `doctor` and `verify`. The field names are the keys of the JSON output."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from toolkit.core.results import Result
from toolkit.findings.codes import DEFINITIONS
from toolkit.findings.finding import ERROR, WARNING, Finding, IgnoredFinding
from toolkit.model.build_spec import BuildSpec

_MERGED_JSON_KEYS = ("openmp", "blas", "onednn", "headers", "findings", "ignored")

# The paths from the file that a user loads to the library that needs a component.
LoadChain = tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Component:
    """One copy of an OpenMP runtime, a BLAS or oneDNN."""

    path: str | None  # None for a library that is needed, but is not in the input
    soname: str | None
    linkage: str  # "shared" or "static"
    version: str | None
    package: str | None
    evidence: str
    loaded: bool
    chains: tuple[LoadChain, ...]


@dataclass(frozen=True, kw_only=True)
class OpenMP(Component):
    family: str
    names: tuple[str, ...]  # every file name that resolves to this runtime
    survives_fork: bool  # whether a forked child can use it after its parent has


@dataclass(frozen=True, kw_only=True)
class Blas(Component):
    vendor: str
    threading: str | None = None  # for OpenBLAS: "pthreads", "openmp" or "sequential"


@dataclass(frozen=True, kw_only=True)
class OneDNN(Component):
    runtime: str | None  # "omp", "tbb", "threadpool", "seq", "sycl" or "none"
    openmp: str | None  # the OpenMP family that its file is linked to


@dataclass(frozen=True)
class HeaderRoot:
    """An include directory that contains oneDNN's headers."""

    path: str
    version: str | None
    files: int
    whole: bool  # whether every oneDNN header that is included exists under this root
    package: str | None


@dataclass(frozen=True)
class GlibcRequirement:
    needs: str | None = None  # the newest version that any binary requires
    symbol: str | None = None  # a symbol with that version
    path: str | None = None  # the binary that requires it
    promised: str | None = None  # the minimum version that its package declares


@dataclass(frozen=True)
class MacOSRequirement:
    needs: str  # the newest deployment target of any binary
    path: str  # the binary that has it
    promised: str | None  # the minimum version that its package declares


@dataclass(frozen=True)
class Remediation:
    """The commands that resolve every finding whose fix equals `command_line`."""

    runtime: str | None  # the OpenMP family that the commands select, if any
    library: str | None  # the path of that runtime
    shell: str  # "sh" or "cmd.exe"
    commands: tuple[str, ...]

    @property
    def command_line(self) -> str:
        return " && ".join(self.commands)


@dataclass(frozen=True)
class SymbolBinding:
    path: str  # the calling library
    symbol: str
    runtime: str | None  # the file that the symbol is bound to; None if it is not bound yet


@dataclass(frozen=True)
class MappedLibrary:
    kind: str  # "openmp", "blas" or "onednn"
    name: str  # the OpenMP family, the BLAS vendor, or "onednn"
    version: str | None
    linkage: str
    path: str
    module: str  # the module whose import mapped it


@dataclass(frozen=True)
class ImportResult:
    """What `doctor --import` observed in the child process."""

    modules: tuple[str, ...]  # the modules that were imported without error
    mapped: tuple[MappedLibrary, ...]
    bindings: tuple[SymbolBinding, ...]


@dataclass(frozen=True)
class Report(Result):
    """The result for one input."""

    path: Path
    kind: str
    package: str | None = None
    spec: BuildSpec | None = None  # for a package or wheel that the toolkit built
    openmp: tuple[OpenMP, ...] = ()
    blas: tuple[Blas, ...] = ()
    onednn: tuple[OneDNN, ...] = ()
    headers: tuple[HeaderRoot, ...] = ()
    glibc: GlibcRequirement = field(default_factory=GlibcRequirement)
    macos: MacOSRequirement | None = None
    findings: tuple[Finding, ...] = ()
    cure: Remediation | None = None
    safeguards: tuple[str, ...] = ()  # what restricts an environment to one OpenMP runtime
    fork: str | None = None  # advice for a process that calls fork()
    imports: ImportResult | None = None
    checks: tuple[str, ...] = ()  # what `verify` ran: finding codes and consumer names
    unchecked: tuple[str, ...] = ()  # what `verify` skipped, or ran on only part of the input
    unread: tuple[str, ...] = ()  # the files and directories that were skipped
    ignored: tuple[IgnoredFinding, ...] = ()  # accepted by the user, and not in `findings`
    strict: bool = False  # whether a warning is a failure

    @property
    def ok(self) -> bool:
        """For `verify`, which is a release gate, an incomplete report is a failure too."""
        return self.verdict == "passed" if self.is_verification else self.verdict != "FAILED"

    @property
    def is_verification(self) -> bool:
        return bool(self.checks or self.unchecked)

    @property
    def verdict(self) -> str:
        if any(map(self.is_failure, self.findings)):
            return "FAILED"
        return "passed" if self.complete else "incomplete"

    @property
    def complete(self) -> bool:
        """Whether every requested check could run."""
        return not any(DEFINITIONS[finding.code].is_incomplete for finding in self.findings)

    @property
    def reports(self) -> tuple["Report", ...]:
        """This report alone, so that callers can treat `Report` and `Reports` alike."""
        return (self,)

    def is_failure(self, finding: Finding) -> bool:
        return finding.severity == ERROR or (self.strict and finding.severity == WARNING)

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"complete": self.complete}


@dataclass(frozen=True)
class Reports(Result):
    """The results for several inputs.

    In JSON, their lists are concatenated, and each entry has its input's path under the key `in`.
    """

    reports: tuple[Report, ...]

    @property
    def ok(self) -> bool:
        return all(report.ok for report in self.reports)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(finding for report in self.reports for finding in report.findings)

    @property
    def spec(self) -> BuildSpec | None:
        """The build spec that all inputs share, as the packages of one build do; otherwise None."""
        build_specs = {report.spec for report in self.reports}
        return build_specs.pop() if len(build_specs) == 1 else None

    def to_json(self) -> dict[str, Any]:
        reports = [report.to_json() for report in self.reports]
        merged_lists = {
            key: [{**entry, "in": report["path"]} for report in reports for entry in report[key]]
            for key in _MERGED_JSON_KEYS
        }
        newest_glibc = max(
            (report["glibc"] for report in reports),
            key=lambda glibc: [int(part) for part in (glibc["needs"] or "0").split(".")],
        )
        return {
            "ok": self.ok,
            "complete": all(report.complete for report in self.reports),
            "spec": self.spec and self.spec.to_json(),
            **merged_lists,
            "glibc": newest_glibc,
            "reports": reports,
        }


def combine_reports(reports: Sequence[Report], *, strict: bool = False) -> Report | Reports:
    """Return the only report, or all of them as `Reports`. With `strict`, warnings are failures."""
    if strict:
        reports = [replace(report, strict=True) for report in reports]
    return reports[0] if len(reports) == 1 else Reports(tuple(reports))
