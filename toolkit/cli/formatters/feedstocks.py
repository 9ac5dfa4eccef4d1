"""Format the results of `feedstock`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from toolkit.cli.formatters.output import format_notes, format_table, wrap_to_terminal
from toolkit.cli.formatters.reports import format_findings

if TYPE_CHECKING:
    from toolkit.feedstock.linting.linter import LintResult
    from toolkit.feedstock.result import UpdateResult


def format_lint_result(result: LintResult) -> str:
    findings = format_findings(result.findings, verbose=True)
    lines = [findings or f"{result.recipe}: nothing to report."]
    if result.checked and result.not_checked:
        lines.append(f"Not checked, as the recipe skips them: {', '.join(result.not_checked)}.")
    return "\n".join(lines)


def format_update_result(result: UpdateResult) -> str:
    """Format the result of `init`, `rerender` or `bump`."""
    sections = []
    if result.ok and not result.is_new:
        changes = ((action, path) for path, action in result.changes.items())
        sections += [result.diff, format_table(changes)]
    if result.ok:
        sections.append(_format_metadata(result))
    if result.ok and result.behaviour:
        bullets = (wrap_to_terminal(f"- {change}") for change in result.behaviour)
        sections.append("\n".join(["Behavior changes, for the pull request:", *bullets]))
    lines = [
        *(
            wrap_to_terminal(f"excluded {name}: {reason}")
            for name, reason in result.left_out.items()
        ),
        *format_notes(result.notes),
        *format_findings(result.findings, verbose=True).splitlines(),
        _format_status(result),
    ]
    return "\n\n".join(filter(None, [*sections, "\n".join(lines)]))


def _format_metadata(result: UpdateResult) -> str:
    metadata = {
        "feedstock": str(result.feedstock),
        "format": result.format,
        **result.facts,
        "jobs": ", ".join(f"{count} {platform}" for platform, count in result.jobs.items()),
    }
    rows = ((key.replace("_", " "), value) for key, value in metadata.items())
    return wrap_to_terminal(format_table(rows))


def _format_status(result: UpdateResult) -> str:
    if not result.ok:
        return "Nothing was changed: lint found errors. Fix them, or use --no-lint."
    if not result.changes:
        return "Nothing to change."
    if result.commit:
        return f"Committed as {result.commit}. Nothing was pushed."
    return "Changed, and not committed." if result.written else "Dry run: nothing was changed."
