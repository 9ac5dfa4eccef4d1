"""A finding: one problem that a check detected, with its fix."""

from collections.abc import Iterable
from dataclasses import dataclass

ERROR, WARNING, NOTE = SEVERITIES = "error", "warning", "note"


@dataclass(frozen=True)
class Finding:
    """The fields are the keys of a finding in the JSON output."""

    code: str  # a constant of `toolkit.findings.codes`
    severity: str
    message: str
    fix: str
    path: str | None = None  # the affected file, relative to the input
    check: str | None = None  # the name of the consumer that failed


@dataclass(frozen=True)
class IgnoredFinding(Finding):
    reason: str = ""


def sort_by_severity(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Return `findings` without duplicates, errors first. The sort is stable."""
    unique_findings = dict.fromkeys(findings)
    return tuple(sorted(unique_findings, key=lambda finding: SEVERITIES.index(finding.severity)))


def shorten_path(path: str) -> str:
    """Return `path` for display: relative to site-packages or to a wheel's `.data` directory."""
    return path.rpartition("site-packages/")[2].rpartition(".data/")[2]
