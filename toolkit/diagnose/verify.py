"""`verify`, the release gate: `doctor`'s checks with stricter severities, and additional checks."""

import contextlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from toolkit.artifacts import Archive, CorruptArtifactError, Directory, PackageSet, Wheel
from toolkit.artifacts.channel_index import is_index
from toolkit.artifacts.discovery import get_archive_class
from toolkit.binary.metadata import Format
from toolkit.core import progress
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.diagnose.analysis.declared_variant import read_declared_variant
from toolkit.diagnose.analysis.dependency_search import DependencyFetcher
from toolkit.diagnose.analysis.dependency_symbols import DependencyAnalysis, DependencyAnalyzer
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.diagnose.analysis.release import ArtifactAnalysis
from toolkit.diagnose.analysis.text_scan import TextScan
from toolkit.diagnose.checks.release.registries import (
    ARTIFACT_CHECKS,
    COMPARISON_CHECKS,
    CONSUMER_CHECKS,
    DEPENDENCY_CHECKS,
    DIRECTORY_CHECKS,
)
from toolkit.diagnose.checks.runner import create_report
from toolkit.diagnose.older_release import OlderRelease
from toolkit.findings import codes
from toolkit.findings.finding import ERROR, NOTE, Finding, sort_by_severity
from toolkit.findings.ignore import apply_ignored_codes, validate_ignored_codes
from toolkit.findings.report import Report

# These need a complete pass over the archive, but no readable binary.
_METADATA_CODES = (codes.UNSAFE_PATH, codes.CREDENTIAL)
# A conda package gets its libraries from its dependencies, so these apply only to Linux wheels.
_LINUX_WHEEL_CODES = (codes.SYMBOL_MISSING, codes.LIBSTDCXX_TOO_OLD)
_COMPARISON_CODES = (
    codes.HEADERS_REMOVED,
    codes.SYMBOLS_REMOVED,
    codes.RUNTIME_CHANGED,
    codes.GLIBC_RAISED,
)
_ALL_CONSUMERS = "consumers"  # the entry in `unchecked` if no consumer ran


def verify(
    paths: Iterable[Path | str] | Path | str,
    *,
    against: Path | str | None = None,
    consumers: bool = True,
    ignore: Collection[str] = (),
    fetch_dependencies: DependencyFetcher | None = None,
    context: Context | None = None,
) -> list[Report]:
    """Return a report for each package or wheel, then one for each directory that has findings.

    In a directory, every archive and index is checked, at any depth. `against` is an older release
    to compare with. With `consumers`, test programs are compiled against each artifact and run,
    which executes its code. A report with a check that could not run is not `ok`, unless `ignore`
    contains that finding's code. `fetch_dependencies` returns additional files in which to search
    for an artifact's dependencies.
    """
    validate_ignored_codes(ignore)
    input_paths = [Path(paths)] if isinstance(paths, str | Path) else list(map(Path, paths))
    for path in input_paths:
        if path.is_dir() and Directory(path).is_environment:
            raise InputError(
                f"{path} is an environment, expected packages or wheels. Use toolkit doctor."
            )
    packages = PackageSet(input_paths, recursive=True, allow_empty=True)
    directory_reports = [_verify_directory(path, packages) for path in packages.directory_scans]
    older_release = OlderRelease(Path(against)) if against else None
    analyzer = DependencyAnalyzer(packages, fetch_dependencies)
    with contextlib.nullcontext(context) if context else Context() as active_context:
        reports = [
            _verify_artifact(
                active_context, archive, packages, analyzer, older_release, consumers=consumers
            )
            for archive in packages.archives
        ]
    reports += [report for report in directory_reports if report.findings]
    return [apply_ignored_codes(report, ignore) for report in reports]


def _verify_directory(directory: Path, packages: PackageSet) -> Report:
    scan = packages.directory_scans[directory]
    index_paths = {str(path) for path in scan.other_files if is_index(path)}
    findings = DIRECTORY_CHECKS.run(scan)
    # A channel whose packages are all missing is a finding, and not invalid input.
    if not any(item.code == codes.INDEX_MISMATCH or item.path in index_paths for item in findings):
        packages.reject_if_empty(directory)
    skipped_paths = tuple(
        str(finding.path) for finding in findings if codes.DEFINITIONS[finding.code].is_incomplete
    )
    index_codes = [codes.INDEX_MISMATCH] if index_paths else []
    return _extend_report(
        Report(directory, "folder", unread=skipped_paths),
        findings,
        checks=index_codes if index_paths.isdisjoint(skipped_paths) else (),
        unchecked=[*index_codes, *([codes.NOT_READ] if skipped_paths else [])],
    )


def _verify_artifact(
    context: Context,
    archive: Archive,
    packages: PackageSet,
    analyzer: DependencyAnalyzer,
    older_release: OlderRelease | None,
    *,
    consumers: bool,
) -> Report:
    if consumers:
        progress.log_info(f"verify {archive.path.name}")
    text_scan = TextScan(archive)
    inventory = Inventory(archive, text_scan.visit)
    report = _run_artifact_checks(archive, packages, inventory, text_scan)
    if not _can_extract(archive, report):
        comparison_codes = _COMPARISON_CODES if older_release else ()
        return _extend_report(report, unchecked=[*comparison_codes, _ALL_CONSUMERS])
    # Finding the dependencies is part of installing, which `consumers=False` turns off.
    dependencies = analyzer.analyze(inventory, requires_providers=consumers)
    report = _run_dependency_checks(report, dependencies)
    if older_release:
        report = _run_comparison_checks(report, archive, packages, older_release)
    if not (report.headers or (isinstance(archive, Wheel) and archive.kit)):
        return report  # a consumer has nothing to compile against
    if not consumers:
        return _extend_report(report, unchecked=[_ALL_CONSUMERS])
    return _run_consumer_checks(context, report, archive, packages)


def _run_artifact_checks(
    archive: Archive, packages: PackageSet, inventory: Inventory, text_scan: TextScan
) -> Report:
    report = create_report(inventory, packages)
    report = replace(report, findings=tuple(map(_raise_severity, report.findings)))
    all_codes = codes.list_verify_checks()
    if not (inventory.is_complete and archive.packages):
        return _extend_report(report, unchecked=all_codes)
    try:
        findings = ARTIFACT_CHECKS.run(ArtifactAnalysis(archive, inventory, text_scan, report))
    except CorruptArtifactError as error:
        archive.read_errors[archive.path.name] = error.reason
        finding = Finding(codes.UNREADABLE, ERROR, str(error), "rebuild it")
        return _extend_report(report, [finding], unchecked=all_codes)
    applicable_codes = [code for code in all_codes if _is_applicable(code, archive, inventory)]
    if report.complete:
        return _extend_report(report, findings, checks=applicable_codes)
    completed_codes = () if archive.read_errors else _METADATA_CODES
    return _extend_report(report, findings, checks=completed_codes, unchecked=applicable_codes)


def _run_dependency_checks(report: Report, analysis: DependencyAnalysis) -> Report:
    findings, code = DEPENDENCY_CHECKS.run(analysis), codes.SYMBOL_MISSING
    if analysis.unresolved_libraries:
        report = replace(report, checks=tuple(name for name in report.checks if name != code))
        return _extend_report(report, findings, unchecked=[code])
    return _extend_report(report, findings, checks=[code] if analysis.has_readable_provider else ())


def _run_comparison_checks(
    report: Report, archive: Archive, packages: PackageSet, older_release: OlderRelease
) -> Report:
    if comparison := older_release.compare(archive, packages):
        findings = COMPARISON_CHECKS.run(comparison)
    else:
        message = (
            f"{older_release.path} has no older {archive.package.name} of this variant, so nothing"
            " was compared"
        )
        fix = f"pass the file to compare with, or for a new variant --ignore {codes.NOT_COMPARED}"
        findings = [Finding(codes.NOT_COMPARED, NOTE, message, fix)]
    if any(finding.code == codes.NOT_COMPARED for finding in findings):
        return _extend_report(report, findings, unchecked=_COMPARISON_CODES)
    return _extend_report(report, findings, checks=_COMPARISON_CODES)


def _run_consumer_checks(
    context: Context, report: Report, archive: Archive, packages: PackageSet
) -> Report:
    from toolkit.diagnose.consumer_runner import run_artifact_consumers  # it loads py-rattler

    run = run_artifact_consumers(context, archive, report, packages)
    findings = CONSUMER_CHECKS.run(run)
    if run.is_skipped:
        return _extend_report(report, findings, unchecked=[_ALL_CONSUMERS])
    return _extend_report(report, findings, checks=[result.name for result in run.results])


def _raise_severity(finding: Finding) -> Finding:
    """Make an error of a finding that a user can tolerate, but a release must not have."""
    is_nested_package = finding.code == codes.NOT_READ and get_archive_class(finding.path or "")
    if codes.DEFINITIONS[finding.code].is_error_in_verify or is_nested_package:
        return replace(finding, severity=ERROR)
    return finding


def _is_applicable(code: str, archive: Archive, inventory: Inventory) -> bool:
    if code == codes.VARIANT_MISMATCH:
        return bool(read_declared_variant(archive))
    if code in _LINUX_WHEEL_CODES:
        return isinstance(archive, Wheel) and inventory.format is Format.ELF
    return True


def _can_extract(archive: Archive, report: Report) -> bool:
    """Return whether `archive` can be read again, and extracted safely."""
    is_unsafe = any(finding.code == codes.UNSAFE_PATH for finding in report.findings)
    return bool(archive.packages) and not archive.read_errors and not is_unsafe


def _extend_report(
    report: Report,
    findings: Sequence[Finding] = (),
    *,
    checks: Sequence[str] = (),
    unchecked: Sequence[str] = (),
) -> Report:
    """Return `report` with more findings, completed checks and incomplete checks.

    An incomplete check that found an error counts as completed, because its result is known.
    """
    findings = sort_by_severity((*report.findings, *findings))
    failed_codes = {finding.code for finding in findings if finding.severity == ERROR}
    failed_checks = (name for name in unchecked if name in failed_codes)
    completed = dict.fromkeys((*report.checks, *checks, *failed_checks))
    incomplete = (name for name in (*report.unchecked, *unchecked) if name not in completed)
    return replace(report, findings=findings, checks=tuple(completed), unchecked=tuple(incomplete))
