"""Format the results of `publish` and `channel`."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from toolkit.cli.formatters.output import format_notes, format_table, wrap_to_terminal
from toolkit.core.formatting import escape_unprintable, format_truncated_list

if TYPE_CHECKING:
    from toolkit.channel.listing import ChannelListing
    from toolkit.channel.publish.pipeline import PublishResult
    from toolkit.channel.yank.pipeline import YankResult

_KEPT_EXPLANATION = (
    "kept: the target already has this dependency package or signature with different contents, "
    "so yours was skipped. If you changed a package, build it with a higher --build-number."
)


def format_channel_listing(listing: ChannelListing) -> str:
    entries = [*listing.builds, *listing.wheels]
    lines = [f"{entry['key']}  yanked" if entry["withdrawn"] else entry["key"] for entry in entries]
    yanked_count = sum(entry["withdrawn"] for entry in entries)
    totals = f"{len(listing.builds)} packages and {len(listing.wheels)} wheels"
    return "\n".join([*map(escape_unprintable, lines), f"{totals}; {yanked_count} yanked."])


def format_yank_result(result: YankResult) -> str:
    state = "yanked" if result.withdrawn else "unyanked"
    rows = [(state, escape_unprintable(key)) for key in result.changed]
    rows += [("unchanged", escape_unprintable(key)) for key in result.unchanged]
    summary = f"{len(result.changed)} {state} in {result.target}."
    if result.dry_run:
        summary = "Dry run: nothing was changed."
    return "\n".join([format_table(rows), *format_notes(result.notes), summary])


def format_publish_result(result: PublishResult, *, list_uploads: bool) -> str:
    """Unless `list_uploads` is set, omit the files that were written to the target."""
    from toolkit.channel.publish.plan import PublishAction
    from toolkit.cli.formatters.reports import format_findings

    lines = [
        f"{report.path.name}:\n{format_findings(findings)}"
        for report in result.verify
        if (findings := [finding for finding in report.findings if finding.severity != "note"])
    ]
    if not result.ok:
        has_errors = any(report.verdict == "FAILED" for report in result.verify)
        reason = "verify found errors" if has_errors else "a check of verify could not run"
        return "\n".join([*lines, f"Nothing was published: {reason}."])
    files = result.files
    if result.published and not list_uploads:
        files = [file for file in files if not file.action.is_write]
    if files:
        lines.append(format_table((file.action, file.key) for file in files))
    if yanked_names := [file.key.rpartition("/")[2] for file in result.files if file.withdrawn]:
        names = format_truncated_list(yanked_names)
        lines.append(wrap_to_terminal(f"listed as yanked, because their build is yanked: {names}."))
    action_counts = Counter(file.action for file in result.files)
    if PublishAction.KEPT in action_counts:
        lines.append(wrap_to_terminal(_KEPT_EXPLANATION))
    status = "Published to" if result.published else "Plan for"
    if not any(action.is_write for action in action_counts):
        status = "Nothing new for"
    summary = ", ".join(f"{count} {action}" for action, count in action_counts.items())
    return "\n".join([*lines, f"{status} {result.target}: {summary}."])
