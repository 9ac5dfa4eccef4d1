"""The rules of `--ignore`, which accepts the findings that have certain codes."""

from collections.abc import Collection
from dataclasses import replace

from toolkit.core.errors import InputError
from toolkit.findings.codes import DEFINITIONS
from toolkit.findings.finding import IgnoredFinding
from toolkit.findings.report import Report


def list_ignorable_codes() -> list[str]:
    return [code for code, definition in DEFINITIONS.items() if definition.is_ignorable]


def validate_ignored_codes(codes: Collection[str]) -> None:
    """Raise InputError if one of `codes` is unknown or cannot be ignored."""
    ignorable_codes = list_ignorable_codes()
    for code in codes:
        if code not in ignorable_codes:
            raise InputError(f"--ignore takes one of {', '.join(ignorable_codes)}, got {code!r}")


def apply_ignored_codes(report: Report, codes: Collection[str]) -> Report:
    """Return `report` with the findings that have one of `codes` moved to `ignored`."""
    ignored = tuple(
        IgnoredFinding(**vars(finding), reason=f"--ignore {finding.code}")
        for finding in report.findings
        if finding.code in codes
    )
    findings = tuple(finding for finding in report.findings if finding.code not in codes)
    return replace(report, findings=findings, ignored=ignored)
