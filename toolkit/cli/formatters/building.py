"""Format the results of `gen-recipe`, `build` and `wheel`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from toolkit.cli.formatters.output import format_file_sizes, format_table, wrap_to_terminal
from toolkit.core.formatting import format_duration, format_truncated_list

if TYPE_CHECKING:
    from toolkit.builder.comparison import ComparisonResult
    from toolkit.builder.pipeline import BuildResult
    from toolkit.recipe.generator import GenerateResult
    from toolkit.wheels.pipeline import WheelResult

_QUICK_LABEL = "unoptimized, for tests only"


def format_generate_result(result: GenerateResult) -> str:
    rows = [*result.options.items(), ("", "")]
    for recipe_directory in result.recipes:
        is_written = any(recipe_directory in path.parents for path in result.written)
        yaml_names = ", ".join(sorted(path.name for path in recipe_directory.glob("*.yaml")))
        description = f"{recipe_directory} ({yaml_names} and scripts)"
        rows.append(("wrote" if is_written else "unchanged", description))
    return wrap_to_terminal(format_table(rows))


def format_stale_recipes(result: GenerateResult) -> str:
    """Format the result of `gen-recipe --check`."""
    status = "Up to date." if result.ok else "Run the same command without --check."
    return "\n".join([*(f"stale: {path}" for path in result.stale), status])


def format_build_result(result: BuildResult) -> str:
    metadata = result.options | {"channel": str(result.channel)}
    if log_path := result.built[-1].log:
        metadata["logs"] = str(log_path.parent)
    if result.quick:
        metadata["quick"] = _QUICK_LABEL
    sections = [wrap_to_terminal(format_table(metadata.items()))]
    for recipe in result.built:
        title = f"{recipe.name}, in {format_duration(recipe.seconds)}:"
        sections.append(f"{title}\n{format_file_sizes(recipe.packages)}")
    if result.like:
        sections.append(wrap_to_terminal(_format_comparison(result.like)))
    return "\n\n".join(sections)


def _format_comparison(comparison: ComparisonResult) -> str:
    if not comparison.same_spec:
        return f"Differs from {comparison.package}: {', '.join(comparison.differences)}."
    if not comparison.same:
        return "\n  ".join([f"Differs from {comparison.package}:", *comparison.differences])
    extent = "byte for byte" if comparison.same_bytes else "in contents, but archived differently"
    return f"Identical to the original, {extent}: {format_truncated_list(comparison.compared, 6)}."


def format_wheel_result(result: WheelResult, *, ran_consumers: bool) -> str:
    from toolkit.cli.formatters.reports import format_reports
    from toolkit.wheels.pipeline import format_install_command

    if not result.ok:
        failed_reports = [report for report in result.verified if not report.ok]
        return f"{format_reports(failed_reports).text}\n\nNo wheel was written."
    metadata = {
        "version": result.version + (f" ({_QUICK_LABEL})" if result.quick else ""),
        "platforms": ", ".join(f"{name} ({version})" for name, version in result.platforms.items()),
        "extras": ", ".join(result.extras),
        "verified": "with the consumer tests" if ran_consumers else "with static checks only",
        "install": format_install_command(result),
    }
    reports_with_warnings = [
        report
        for report in result.verified
        if any(finding.severity == "warning" for finding in report.findings)
    ]
    sections = [format_reports(reports_with_warnings).text] if reports_with_warnings else []
    sections += [format_file_sizes(result.wheels), format_table(metadata.items())]
    return "\n\n".join(sections)
