"""Merge the remediation steps of all findings into one list of commands."""

from collections.abc import Collection, Iterator, Sequence

from toolkit.binary.metadata import Binary, Format
from toolkit.diagnose.analysis.host import Host
from toolkit.diagnose.analysis.input_analysis import Analysis
from toolkit.diagnose.remediation.commands import format_conda_install
from toolkit.diagnose.remediation.preload_commands import (
    format_ld_preload_reset,
    format_startup_file_command,
)
from toolkit.diagnose.remediation.steps import (
    PENDING_FIX,
    InstallCondaSpec,
    PreloadLibrary,
    RemediableFinding,
    RunCommand,
    SelectRuntime,
    Step,
    get_absolute_path,
)
from toolkit.findings.finding import Finding
from toolkit.findings.report import Remediation


def merge_steps(analysis: Analysis, findings: Sequence[Finding]) -> Remediation | None:
    """Return the remediation for the steps of `findings`, or None if they need no command."""
    steps = [
        step
        for finding in findings
        if isinstance(finding, RemediableFinding)
        for step in finding.steps
    ]
    if not (commands := tuple(dict.fromkeys(_iter_commands(analysis, steps)))):
        return None
    selection = next((step for step in steps if isinstance(step, SelectRuntime)), None)
    return Remediation(
        runtime=selection.family if selection else None,
        library=selection.location if selection else None,
        shell="cmd.exe" if analysis.inventory.format is Format.PE else "sh",
        commands=commands,
    )


def finalize_finding(finding: Finding, remediation: Remediation | None) -> Finding:
    """Return `finding` without its steps, and with `remediation` in place of a pending fix."""
    if not isinstance(finding, RemediableFinding):
        return finding
    fix = remediation.command_line if remediation and finding.fix == PENDING_FIX else finding.fix
    return Finding(finding.code, finding.severity, finding.message, fix, finding.path)


def _iter_commands(analysis: Analysis, steps: Sequence[Step]) -> Iterator[str]:
    """Yield one conda command, then the file operations, then one update of the startup file."""
    inventory = analysis.inventory
    if match_specs := [step.match_spec for step in steps if isinstance(step, InstallCondaSpec)]:
        yield format_conda_install(inventory, *dict.fromkeys(match_specs))
    yield from (step.command_line for step in steps if isinstance(step, RunCommand))
    preloads: dict[Binary, bool] = {}  # whether any step needs the library with RTLD_GLOBAL
    for step in steps:
        if isinstance(step, PreloadLibrary):
            preloads[step.library] = step.is_global or preloads.get(step.library, False)
    if preloads:
        libraries = {
            str(get_absolute_path(inventory, library.path)): is_global
            for library, is_global in preloads.items()
        }
        yield format_startup_file_command(inventory, libraries)
        if entries := _list_overriding_entries(analysis.host, preloads):
            yield format_ld_preload_reset(entries)


def _list_overriding_entries(host: Host, preloads: Collection[Binary]) -> list[str]:
    """Return the entries of LD_PRELOAD that would take precedence over `preloads`."""
    sonames = {library.soname for library in preloads}
    has_runtime = any(library.is_openmp_runtime for library in preloads)
    return [
        entry
        for entry, library in host.ld_preload_libraries.items()
        if library not in preloads
        and (library.soname in sonames or (has_runtime and library.is_openmp_runtime))
    ]
