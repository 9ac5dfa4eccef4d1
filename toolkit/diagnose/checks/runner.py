"""Analyze an input, run the checks of `doctor` on it, and assemble the report."""

from collections.abc import Collection

from toolkit.artifacts import (
    PackageSet,
)
from toolkit.diagnose.analysis.input_analysis import Analysis
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.diagnose.analysis.safeguards import describe_safeguards
from toolkit.diagnose.analysis.system_requirements import (
    get_glibc_requirement,
    get_macos_requirement,
)
from toolkit.diagnose.checks.openmp import RUNTIME_CODES
from toolkit.diagnose.checks.registry import DOCTOR_CHECKS
from toolkit.diagnose.remediation.fork import get_fork_advice
from toolkit.diagnose.remediation.plan import finalize_finding, merge_steps
from toolkit.findings.finding import (
    ERROR,
    sort_by_severity,
)
from toolkit.findings.report import Report


def create_report(
    inventory: Inventory,
    siblings: PackageSet | None = None,
    reported_archives: Collection[str] = (),
) -> Report:
    """Return the report of `doctor` on `inventory`. See `Analysis` for the other parameters."""
    analysis = Analysis(inventory, siblings or PackageSet(), reported_archives)
    findings = DOCTOR_CHECKS.run(analysis)
    remediation = merge_steps(analysis, findings)
    has_runtime_error = any(
        finding.code in RUNTIME_CODES and finding.severity == ERROR for finding in findings
    )
    package = inventory.package
    return Report(
        path=analysis.file_tree.path,
        kind=analysis.file_tree.artifact_type,
        package=f"{package} {package.build}".strip() if package else None,
        spec=analysis.build_spec,
        openmp=analysis.runtimes.components,
        blas=analysis.libraries.blas,
        onednn=analysis.libraries.onednn,
        headers=analysis.include_roots.summaries,
        glibc=get_glibc_requirement(inventory),
        macos=get_macos_requirement(inventory),
        findings=sort_by_severity(finalize_finding(finding, remediation) for finding in findings),
        cure=remediation,
        safeguards=() if has_runtime_error else tuple(describe_safeguards(analysis)),
        fork=get_fork_advice(analysis),
        unread=analysis.list_skipped_paths(),
    )
