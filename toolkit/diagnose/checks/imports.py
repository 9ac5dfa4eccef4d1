"""Findings from `doctor --import`. They need an `ImportRun`, so they are not in the registry."""

import re
import signal
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING

from toolkit.binary.metadata import Format
from toolkit.core.formatting import format_truncated_list
from toolkit.diagnose.analysis.host import Host
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.diagnose.analysis.preloads import get_startup_file
from toolkit.diagnose.checks.openmp import CONFLICT_CODES, RUNTIME_CODES, classify_conflict
from toolkit.diagnose.remediation.preload_commands import (
    format_scoped_command,
    format_startup_file_command,
)
from toolkit.findings import codes
from toolkit.findings.finding import ERROR, WARNING, Finding, shorten_path, sort_by_severity
from toolkit.findings.report import ImportResult, MappedLibrary, Report
from toolkit.model.runtimes import RUNTIMES_BY_FAMILY

if TYPE_CHECKING:  # only `--import` pays for loading that module
    from toolkit.diagnose.analysis.imports import ImportRun

_MAX_STDERR_LENGTH = 300


def add_import_findings(report: Report, inventory: Inventory, run: "ImportRun") -> Report:
    """Return `report` with the result and the findings of `run`.

    If the imports mapped every runtime, observed findings replace predicted ones of that code.
    """
    findings = [_create_exception_finding(run, module) for module in run.errors]
    if run.unfinished_module:
        findings.append(_create_termination_finding(run, run.unfinished_module))
    findings += _check_mapped_runtimes(inventory, run.result)
    fixes = _collect_runtime_fixes(report)
    findings = [replace(finding, fix=fixes.get(finding.code, finding.fix)) for finding in findings]
    predicted_paths = {runtime.path for runtime in report.openmp if runtime.loaded}
    is_conclusive = predicted_paths <= {library.path for library in run.result.mapped}
    replaced_codes = {finding.code for finding in findings} if is_conclusive else set()
    findings += [finding for finding in report.findings if finding.code not in replaced_codes]
    return replace(report, imports=run.result, findings=sort_by_severity(findings))


def _collect_runtime_fixes(report: Report) -> dict[str, str]:
    """Return the first fix that the static checks give for each code about runtimes."""
    fixes = {
        finding.code: finding.fix
        for finding in reversed(report.findings)
        if finding.code in RUNTIME_CODES
    }
    if conflict_fixes := [fixes[code] for code in CONFLICT_CODES if code in fixes]:
        # Error #15 does not distinguish between the two codes.
        return dict.fromkeys(CONFLICT_CODES, conflict_fixes[0]) | fixes
    return fixes


def _create_exception_finding(run: "ImportRun", module: str) -> Finding:
    error, fix = run.errors[module], run.request.format_reproducer(module)
    is_version_missing = "OMP_" in error and "not found" in error
    # Static TLS is allocated when a process starts, so the library must be loaded by then.
    if match := re.search(r"([^:\n]+): cannot allocate memory in static TLS block", error):
        fix = format_scoped_command([match[1].strip()], command=fix)
        fix += "  # start your program this way; importing the module first may also work"
    code = codes.OPENMP_TOO_OLD if is_version_missing else codes.IMPORT_FAILED
    return Finding(code, ERROR, f"import {module} failed: {error}", fix)


def _create_termination_finding(run: "ImportRun", module: str) -> Finding:
    request, process = run.request, run.process
    if process.timed_out:
        message = f"import {module} did not finish in {request.timeout:g} s"
        preamble = (
            "import faulthandler;"
            f" faulthandler.dump_traceback_later({request.timeout:g}, exit=True); "
        )
        return Finding(
            codes.IMPORT_HUNG, ERROR, message, request.format_reproducer(module, preamble)
        )
    for line in process.stderr.splitlines():
        if "OMP: Error #15" in line:
            message = f"import {module} aborted when a second runtime started: {line.strip()}"
            fix = "make the second copy a link to the first. KMP_DUPLICATE_LIB_OK only hides it"
            return Finding(codes.OPENMP_MIXED, ERROR, message, fix)
    exit_code = process.returncode
    cause = signal.strsignal(-exit_code) if exit_code < 0 else f"exit {exit_code}"
    message = f"import {module} terminated the process ({cause})"
    if last_line := process.stderr.strip().rpartition("\n")[2][:_MAX_STDERR_LENGTH]:
        message += f": {last_line}"
    return Finding(codes.IMPORT_FAILED, ERROR, message, request.format_reproducer(module))


def _check_mapped_runtimes(inventory: Inventory, result: ImportResult) -> Iterator[Finding]:
    """A runtime that is mapped, but to which no call is bound, has no effect."""
    runtimes = [library for library in result.mapped if library.kind == "openmp"]
    bound_paths = {binding.runtime for binding in result.bindings}  # None: not bound yet
    host = Host(inventory)
    preloads = [library for library in host.python_preloads if library.is_openmp_runtime]
    external_paths = {library.path for library in preloads if host.is_external_preload(library)}
    preloaded_paths = {library.path for library in preloads} - external_paths
    are_all_shared = all(runtime.linkage == "shared" for runtime in runtimes)
    is_bound_to_preload = preloaded_paths & bound_paths and bound_paths <= {*preloaded_paths, None}
    if len(runtimes) < 2 or (are_all_shared and is_bound_to_preload):
        return
    code, severity, impact = min(
        (
            classify_conflict(runtime.name, other_runtime.name, inventory.format)
            for runtime, other_runtime in combinations(runtimes, 2)
        ),
        key=lambda outcome: (outcome.severity != ERROR, outcome.code != codes.OPENMP_MIXED),
    )
    active_paths = [
        runtime.path
        for runtime in runtimes
        if runtime.path in bound_paths or None in bound_paths or runtime.linkage == "static"
    ]
    has_bindings = inventory.format is Format.ELF
    if has_bindings and len(active_paths) == 1 and active_paths[0] not in external_paths:
        severity, impact = WARNING, f"So far every call binds to {shorten_path(active_paths[0])}"
    descriptions = format_truncated_list(
        (
            f"{runtime.name} ({shorten_path(runtime.path)}, by {runtime.module})"
            for runtime in runtimes
        ),
        6,
    )
    message = f"the imports mapped {len(runtimes)} runtimes: {descriptions}. {impact}"
    fix = "import them in separate processes: calls to a static copy cannot be redirected"
    if are_all_shared:
        selected_runtime = max(
            (runtime for runtime in runtimes if runtime.path not in external_paths),
            key=lambda runtime: (
                bool(RUNTIMES_BY_FAMILY[runtime.name].compatible_families),
                runtime.path in bound_paths,
            ),
            default=runtimes[0],
        )
        fix = _format_single_runtime_fix(inventory, selected_runtime)
    yield Finding(code, severity, message, fix)


def _format_single_runtime_fix(inventory: Inventory, runtime: MappedLibrary) -> str:
    if inventory.format is not Format.ELF:
        return f"make the other copies links to {shorten_path(runtime.path)}"
    install_path = inventory.file_tree.get_install_path(runtime.path)
    if get_startup_file(inventory):
        return format_startup_file_command(inventory, {install_path: True})
    return format_scoped_command([install_path])
