"""Select the consumers for an artifact, and run them in a temporary directory."""

import tempfile
from pathlib import Path

from toolkit.artifacts import Archive, CondaPackage, CorruptArtifactError, PackageSet
from toolkit.artifacts.build_metadata import read_build_spec
from toolkit.consumers.conda_package import install_package
from toolkit.consumers.post_build import (
    ConsumerResult,
    InstallLayout,
    find_runnable_platform,
    run_consumers,
)
from toolkit.consumers.third_party import LINK_NAMES, compile_headers, run_library_consumers
from toolkit.consumers.wheel_set import run_wheel_consumers
from toolkit.core.context import Context
from toolkit.core.errors import ToolError
from toolkit.core.formatting import format_version
from toolkit.diagnose.analysis.release import INSTALL_STEP, ConsumerRun
from toolkit.diagnose.doctor import doctor
from toolkit.findings.finding import ERROR
from toolkit.findings.report import Report
from toolkit.model.platforms import Platform


def run_artifact_consumers(
    context: Context, archive: Archive, report: Report, packages: PackageSet
) -> ConsumerRun:
    """Test the include roots and library in `report`. `packages` provides the dependencies."""
    if not (platform := find_runnable_platform(archive.package)):
        return ConsumerRun(is_platform_supported=False)
    results = _run_on_platform(context, archive, report, packages, platform)
    return ConsumerRun(is_platform_supported=True, results=results)


def _run_on_platform(
    context: Context, archive: Archive, report: Report, packages: PackageSet, platform: Platform
) -> list[ConsumerResult]:
    is_conda_package = isinstance(archive, CondaPackage)
    if not is_conda_package and (results := run_wheel_consumers(context, archive.path, packages)):
        return results
    include_roots = [root.path for root in report.headers]
    uses_prefix_layout = any(root.split("/")[0] == "include" for root in include_roots)
    with tempfile.TemporaryDirectory(prefix="toolkit-verify-") as temp_directory:
        prefix = Path(temp_directory, "files")
        if isinstance(archive, CondaPackage) and uses_prefix_layout:
            return _install_and_run(context, archive, include_roots, packages, prefix, platform)
        archive.extract(prefix)
        for onednn in report.onednn:
            if onednn.path and onednn.linkage == "shared":
                return run_library_consumers(context, prefix, include_roots, onednn.path, platform)
        return compile_headers(context, prefix, include_roots, platform)


def _install_and_run(
    context: Context,
    archive: CondaPackage,
    include_roots: list[str],
    packages: PackageSet,
    prefix: Path,
    platform: Platform,
) -> list[ConsumerResult]:
    try:
        install_package(context, archive, packages, prefix, platform)
    except (ToolError, CorruptArtifactError) as error:
        advice = "Dependencies that are not on conda-forge must be in the same directory."
        return [ConsumerResult(INSTALL_STEP, f"{error}\n{advice}")]
    findings = doctor(prefix, context=context).findings
    errors = [finding.message for finding in findings if finding.severity == ERROR]
    results = [ConsumerResult(INSTALL_STEP, "\n".join(errors) or None)]
    build_spec = read_build_spec(archive)
    if not (build_spec or any((prefix / "lib" / name).exists() for name in LINK_NAMES)):
        return results + compile_headers(context, prefix, include_roots, platform)
    min_glibc = archive.package.min_glibc
    return results + run_consumers(
        context,
        InstallLayout.from_prefix(prefix),
        build_spec,
        format_version(min_glibc) if min_glibc else None,
        platform,
        temp_directory=prefix.parent,
    )
