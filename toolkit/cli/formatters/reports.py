"""Format the reports of `doctor` and `verify` as text, for every command that prints them."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from toolkit.cli.formatters.output import CommandOutput, format_table, get_terminal_width, wrap_text
from toolkit.core.formatting import escape_unprintable, format_truncated_list
from toolkit.findings.finding import SEVERITIES, Finding, shorten_path
from toolkit.findings.report import (
    Component,
    ImportResult,
    LoadChain,
    OpenMP,
    Remediation,
    Report,
    combine_reports,
)

_MAX_TEXT_WIDTH = 100
_MAX_ROWS_PER_LABEL = 6  # without -v
_MAX_FINDINGS_PER_CODE = 3  # of one severity, without -v
_MAX_TREE_CHILDREN = 8
_MAX_TREE_DEPTH = 50
_CONTINUATION_INDENT = " " * 13
# Matches the start of a fix that is a command.
_COMMAND_PATTERN = re.compile(
    r"""["'/]|(env|cp|printf|conda|mamba|micromamba|pip|uv|python|patchelf|auditwheel|toolkit|upx|ldd"""
    r"|timeout|brew|apt-get|mv|move|ln|mklink|install_name_tool) "
)
_Row = tuple[str, ...]
_Tree = dict[str, "_Tree"]


def format_reports(reports: Sequence[Report], *, verbose: bool = False) -> CommandOutput:
    """Several reports of `verify` get one verdict line each, unless `verbose` is set."""
    if len(reports) > 1 and reports[0].is_verification and not verbose:
        verdict_counts = Counter(report.verdict for report in reports)
        total = f"{verdict_counts['passed']} passed, {verdict_counts['FAILED']} failed"
        if verdict_counts["incomplete"]:
            total += f", {verdict_counts['incomplete']} incomplete"
        text = "\n".join([*map(_format_brief_report, reports), "", total])
    else:
        text = "\n\n".join(_format_report(report, verbose=verbose) for report in reports)
    return CommandOutput(combine_reports(reports), text)


def format_findings(
    findings: Sequence[Finding], *, verbose: bool = False, remediation: Remediation | None = None
) -> str:
    """A fix that equals `remediation` is printed as a reference to it."""
    lines: list[str] = []
    counts: Counter[tuple[str, str]] = Counter()
    for finding in findings:
        counts[key := (finding.severity, finding.code)] += 1
        if verbose or counts[key] <= _MAX_FINDINGS_PER_CODE:
            first_line, *other_lines = finding.message.split("\n")
            is_remediated = remediation and finding.fix == remediation.command_line
            lines += _wrap_line(f"{finding.severity} {finding.code}: {first_line}")
            lines += [f"  | {line}" for line in other_lines]
            lines += _format_fix("the remediation below" if is_remediated else finding.fix)
    for (_, code), count in counts.items():
        if count > _MAX_FINDINGS_PER_CODE and not verbose:
            lines.append(f"and {count - _MAX_FINDINGS_PER_CODE} more {code} (-v shows them)")
    return "\n".join(map(escape_unprintable, lines))


def _format_brief_report(report: Report) -> str:
    verdict_line = f"{escape_unprintable(report.path.name)}  {_format_summary(report)}"
    return "\n".join(filter(None, (verdict_line, _add_indent(format_findings(report.findings)))))


def _format_report(report: Report, *, verbose: bool) -> str:
    """Return a table and the findings. `verbose` adds the evidence and the load chains."""
    title = f"{report.path} ({report.kind})"
    sections = [[title, _format_fitted_table(_iter_table_rows(report, verbose))]]
    if verbose:
        sections.append(list(_iter_load_chain_lines(report)))
    if verbose and report.unread:
        sections.append(["not read:", *(f"  {escape_unprintable(path)}" for path in report.unread)])
    if report.imports:
        sections.append(list(_iter_import_lines(report.imports, verbose)))
    if report.findings:
        sections.append(
            [format_findings(report.findings, verbose=verbose, remediation=report.cure)]
        )
    if report.cure:
        sections.append(list(_iter_remediation_lines(report.cure)))
    remarks = [f"safe: {safeguard}" for safeguard in report.safeguards]
    if report.fork:
        remarks.append(f"fork(): {report.fork}")
    sections.append([line for remark in remarks for line in _wrap_line(escape_unprintable(remark))])
    sections.append([_format_summary(report)])
    text = "\n\n".join("\n".join(section) for section in sections if section)
    return "\n".join(map(escape_unprintable, text.split("\n")))


def _format_summary(report: Report) -> str:
    counts = Counter(finding.severity for finding in report.findings)
    totals = [_format_count(counts[name], name) for name in SEVERITIES if counts[name]]
    if report.ignored:
        totals.append(f"{len(report.ignored)} ignored")
    if not report.is_verification:
        return ", ".join(totals) or "no findings"
    summary = (
        f"{report.verdict}: {', '.join([_format_count(len(report.checks), 'check'), *totals])}"
    )
    if report.unchecked:
        summary += f"; not checked: {format_truncated_list(report.unchecked)}"
    return summary


def _format_fix(fix: str) -> list[str]:
    """A command stays on one line, so that it can be pasted. Advice is wrapped."""
    if _COMMAND_PATTERN.match(fix) or not get_terminal_width():
        return [f"  fix: {fix}"]
    return _wrap_line(f"fix: {fix}", "  ", "    ")


def _iter_remediation_lines(remediation: Remediation) -> Iterator[str]:
    heading = "remediation: "
    if remediation.runtime:
        library = shorten_path(remediation.library or "")
        heading += f"keep {remediation.runtime} ({library}) as the only OpenMP runtime. "
    yield from _wrap_line(escape_unprintable(f"{heading}Run these in {remediation.shell}:"))
    yield from (f"  {escape_unprintable(command)}" for command in remediation.commands)


def _format_fitted_table(rows: Iterable[_Row]) -> str:
    """If the terminal is too narrow, the last two cells of each row go on a line of their own."""
    escaped_rows = [tuple(map(escape_unprintable, row)) for row in rows]
    table, width = _add_indent(format_table(escaped_rows)), get_terminal_width()
    if not width or all(len(line) <= width for line in table.split("\n")):
        return table
    first_lines = format_table(row[:-2] for row in escaped_rows).split("\n")
    lines = []
    for first_line, row in zip(first_lines, escaped_rows, strict=True):
        lines.append(f"  {first_line}")
        remainder = "  ".join(filter(None, row[-2:]))
        lines += _wrap_line(remainder, _CONTINUATION_INDENT, _CONTINUATION_INDENT)
    return "\n".join(lines)


def _iter_table_rows(report: Report, verbose: bool) -> Iterator[_Row]:
    """Yield rows of five cells: label, description, status, path and owner."""
    for label, rows in _group_content_rows(report).items():
        if not verbose and len(rows) > _MAX_ROWS_PER_LABEL:
            shown_count = _MAX_ROWS_PER_LABEL - 1
            rows[shown_count:] = [(f"and {len(rows) - shown_count} more (-v)", "", "", "")]
        rows = rows or [("none" if report.complete else "none seen", "", "", "")]
        for index, row in enumerate(rows):
            yield ("" if index else label, *row)
    if build_spec := report.spec:
        digest = build_spec.source_sha256
        source = f"source {digest[:12]}" if digest else "source unknown"
        yield "built as", _join_nonempty(build_spec.variant, build_spec.version), "", source, ""
        for change in *(patch.name for patch in build_spec.patches), *build_spec.cmake_args:
            yield "", "", "", change, ""
    for label, requirement in ("glibc", report.glibc), ("macOS", report.macos):
        if requirement and requirement.needs:
            declared = f"declares {requirement.promised}" if requirement.promised else ""
            path = shorten_path(requirement.path or "")
            yield label, f"needs {requirement.needs}", declared, path, ""


def _group_content_rows(report: Report) -> dict[str, list[_Row]]:
    shows_owner = report.package is None
    rows_by_label = {
        label: list(dict.fromkeys(_create_row(*entry, shows_owner) for entry in entries))
        for label, entries in _describe_components(report).items()
    }
    rows_by_label["headers"] = [
        (
            f"{root.version or 'unknown version'}, {root.files} files",
            "complete" if root.whole else "broken",
            shorten_path(root.path),
            (root.package or "") if shows_owner else "",
        )
        for root in report.headers
    ]
    return rows_by_label


def _describe_components(report: Report) -> dict[str, list[tuple[str, Component]]]:
    """Return (description, component) pairs, by the label of their table section."""
    return {
        "OpenMP": [(_join_nonempty(copy.family, copy.version), copy) for copy in report.openmp],
        "BLAS": [
            (_join_nonempty(copy.vendor, copy.version, copy.threading), copy)
            for copy in report.blas
        ],
        "oneDNN": [
            (
                _join_nonempty(
                    copy.version or "unknown version",
                    copy.runtime,
                    copy.openmp and f"({copy.openmp})",
                ),
                copy,
            )
            for copy in report.onednn
        ],
    }


def _create_row(description: str, component: Component, shows_owner: bool) -> _Row:
    linkage = component.linkage if component.path else "external"
    location = shorten_path(component.path or component.soname or "")
    if isinstance(component, OpenMP) and (aliases := component.names[1:]):
        location += f" = {format_truncated_list(aliases)}"
    owner = component.package if shows_owner else None
    return description, linkage if component.loaded else "not loaded", location, owner or ""


def _iter_load_chain_lines(report: Report) -> Iterator[str]:
    for label, entries in _describe_components(report).items():
        for description, component in entries:
            location = component.path or component.soname
            heading = f"{label} {description}: {location} ({component.evidence})"
            yield from _wrap_line(escape_unprintable(heading))
            yield from _iter_tree_lines(_build_dependent_tree(component.chains), "")


def _build_dependent_tree(chains: Iterable[LoadChain]) -> _Tree:
    """Return a tree in which the children of a file are the files that load it."""
    tree: _Tree = {}
    for chain in chains:
        node = tree
        for path in reversed(chain[-_MAX_TREE_DEPTH:]):
            node = node.setdefault(shorten_path(path), {})
    return tree


def _iter_tree_lines(tree: _Tree, indent: str) -> Iterator[str]:
    nodes = list(tree.items())
    if len(nodes) > _MAX_TREE_CHILDREN:
        shown_count = _MAX_TREE_CHILDREN - 1
        nodes[shown_count:] = [(f"and {len(nodes) - shown_count} more (--json)", {})]
    for position, (path, children) in enumerate(nodes, 1):
        is_last = position == len(nodes)
        yield f"{indent}{'`-' if is_last else '|-'} {path}"
        yield from _iter_tree_lines(children, indent + ("   " if is_last else "|  "))


def _iter_import_lines(imports: ImportResult, verbose: bool) -> Iterator[str]:
    yield f"mapped after importing {', '.join(imports.modules) or 'nothing'}:"
    rows = [
        (
            library.kind,
            _join_nonempty(None if library.name == library.kind else library.name, library.version),
            library.linkage,
            shorten_path(library.path),
            f"by {library.module}",
        )
        for library in imports.mapped
    ]
    yield _format_fitted_table(rows) or "  no OpenMP, BLAS or oneDNN"
    callers_by_runtime: dict[str | None, list[str]] = {}
    for binding in imports.bindings:
        callers_by_runtime.setdefault(binding.runtime, []).append(binding.path.rpartition("/")[2])
    for runtime, callers in callers_by_runtime.items():
        status = f"bound to {shorten_path(runtime)}" if runtime else "not bound yet"
        names = format_truncated_list(callers, len(callers) if verbose else 2)
        yield from _wrap_line(escape_unprintable(f"{status}: {names}"), "  ", "    ")


def _wrap_line(text: str, first_indent: str = "", indent: str = "  ") -> list[str]:
    width = min(get_terminal_width() or _MAX_TEXT_WIDTH, _MAX_TEXT_WIDTH)
    return wrap_text(text, width, first_indent, indent)


def _add_indent(text: str) -> str:
    return textwrap.indent(text, "  ")


def _join_nonempty(*parts: str | None) -> str:
    return " ".join(filter(None, parts))


def _format_count(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"
