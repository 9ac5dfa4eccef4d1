"""Format the result of `install`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from toolkit.cli.formatters.output import format_notes, format_table
from toolkit.core.formatting import format_truncated_list, quote_shell_command

if TYPE_CHECKING:
    from toolkit.install.export import ExportResult
    from toolkit.install.installer import InstallResult
    from toolkit.install.smoke_test import SmokeTestResult


def format_install_result(result: InstallResult | ExportResult) -> str:
    from toolkit.channel.index.repodata import parse_file_name
    from toolkit.install.installer import InstallResult

    if not isinstance(result, InstallResult):
        return result.text
    rows = [("-", *parse_file_name(file_name)) for file_name in result.removed]
    rows += [("+", *parse_file_name(file_name)) for file_name in result.added]
    status = "Would install" if result.dry_run else "Installed and pinned"
    lines = [
        format_table(sorted(rows, key=lambda row: row[1])) or "No package changes.",
        *format_notes(result.notes),
        f"{status} {result.variant} in {result.prefix}.",
    ]
    if result.proof:
        lines += _format_smoke_test(result.proof, result.prefix)
    return "\n".join(lines)


def _format_smoke_test(smoke_test: SmokeTestResult, prefix: Path) -> list[str]:
    from toolkit.cli.formatters.reports import format_findings

    report, call = smoke_test.doctor, smoke_test.call
    errors = [finding for finding in report.findings if finding.severity == "error"]
    lines = [format_findings(errors)] if errors else []
    # A warning's fix is for the package's maintainer, so only its code is shown.
    if codes := [finding.code for finding in report.findings if finding.severity == "warning"]:
        command = quote_shell_command("toolkit", "doctor", prefix)
        warnings = format_truncated_list(codes, 6)
        lines.append(f"note: doctor warns of {warnings}. For the details: {command}")
    lines += format_notes(
        f"{library.package} links oneDNN statically, and will not use this one."
        for library in report.onednn
        if library.linkage == "static" and library.package
    )
    if not smoke_test.ok:
        return [*lines, f"Smoke test failed: {call.failure or 'doctor found errors'}."]
    runtimes = ", ".join(Path(path).name for path in call.runtimes) or "no OpenMP runtime"
    summary = f"doctor finds no error; oneDNN {call.version} computes on {runtimes}"
    return [*lines, f"Smoke test passed: {summary}."]
