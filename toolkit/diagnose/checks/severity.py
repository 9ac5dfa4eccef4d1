"""Severity rules that several checks share."""

from collections.abc import Iterable
from dataclasses import replace

from toolkit.binary.metadata import Binary
from toolkit.diagnose.analysis.input_analysis import Analysis
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.findings.finding import ERROR, WARNING, Finding


def adjust_optional_severity(
    analysis: Analysis, finding: Finding, binaries: Iterable[Binary]
) -> Finding:
    """Return `finding`, lowered from error to warning if only optional modules load `binaries`.

    In an archive it stays an error: the packager shipped a module that cannot load.
    """
    if finding.severity != ERROR or analysis.inventory.is_archive:
        return finding
    if not analysis.optional_modules.are_optional(binaries):
        return finding
    message = f"{finding.message}. Its package catches the ImportError, so it is optional"
    return replace(finding, severity=WARNING, message=message)


def get_tag_severity(inventory: Inventory) -> str:
    """A wrong tag is an error in an archive. An installed package may still run on this host."""
    return ERROR if inventory.is_archive else WARNING
