"""Check the requirements through which a conda package gets its OpenMP runtime."""

from collections.abc import Iterator

from toolkit.artifacts import Package
from toolkit.binary.library_names import get_openmp_runtime
from toolkit.diagnose.analysis.input_analysis import Analysis
from toolkit.diagnose.analysis.openmp import RuntimeUse
from toolkit.diagnose.checks.registry import DOCTOR_CHECKS
from toolkit.diagnose.remediation.commands import format_conda_install
from toolkit.findings import codes
from toolkit.findings.finding import ERROR, WARNING, Finding
from toolkit.model.build_string import format_build_pattern
from toolkit.model.runtimes import RUNTIMES_BY_FAMILY, Runtime


@DOCTOR_CHECKS.register
def check_unpinned_runtime(analysis: Analysis) -> Iterator[Finding]:
    get_owner = analysis.file_tree.get_owner
    unpinned_uses: dict[Package, RuntimeUse] = {}
    for copy, uses in analysis.runtimes.uses.items():
        runtime_owner = get_owner(copy.binary.path) if copy.binary else None
        for use in uses:
            owner = get_owner(use.dependent.path)
            if not owner or owner.package_type != "conda" or owner is runtime_owner:
                continue
            if use.name in use.dependent.needed:
                requirements = analysis.runtime_pins.get_package_requirements(owner)
                if not requirements.provides(_get_needed_runtime(use)):
                    unpinned_uses.setdefault(owner, use)
    for package, use in unpinned_uses.items():
        message = (
            f"{package} needs {use.name} (in {use.dependent.path}) but depends on no package"
            " that provides it, so the solver may give it any runtime, or none"
        )
        fix = _format_pin_fix(analysis, package, use)
        yield Finding(codes.OPENMP_UNPINNED, WARNING, message, fix, use.dependent.path)


@DOCTOR_CHECKS.register
def check_conflicting_pins(analysis: Analysis) -> Iterator[Finding]:
    package = analysis.inventory.package
    if not (package and analysis.runtimes.uses):
        return
    forced_runtimes = analysis.runtime_pins.get_package_requirements(package).forced_runtimes
    if len(forced_runtimes) > 1:
        pins = " and ".join(
            f"`{match_spec}` ({runtime.family})" for runtime, match_spec in forced_runtimes.items()
        )
        message = f"{package} cannot be installed on one runtime: it requires {pins}"
        fix = "keep only the pin of the runtime that it was built with"
        yield Finding(codes.OPENMP_MIXED, ERROR, message, fix)


def _get_needed_runtime(use: RuntimeUse) -> Runtime:
    return get_openmp_runtime(use.name or "") or RUNTIMES_BY_FAMILY[use.copy.family]


def _format_pin_fix(analysis: Analysis, package: Package, use: RuntimeUse) -> str:
    """Advise a pin that fits the package if it is an archive, and otherwise the environment."""
    inventory, needed_runtime = analysis.inventory, _get_needed_runtime(use)
    if inventory.is_archive:
        requirements = analysis.runtime_pins.get_package_requirements(package)
        runtime = requirements.choose_runtime_to_pin(needed_runtime)
    else:
        requirements = analysis.runtime_pins.get_environment_requirements(package)
        installed_runtime = RUNTIMES_BY_FAMILY[use.copy.family] if use.copy.binary else None
        runtime = installed_runtime or requirements.choose_runtime_to_pin(needed_runtime)
    if not runtime:
        pins = " and ".join(f"`{spec}`" for spec in requirements.forced_runtimes.values())
        return (
            f"no pin can fix it, because {pins or requirements.platform} excludes {use.name}: link"
            " it to the runtime that is required, or build it against"
            f" `onednn * {format_build_pattern(needed_runtime.name)}`"
        )
    match_specs = runtime.get_pins(requirements.platform).depends
    if inventory.is_archive:
        return f"add to the recipe's run requirements: {', '.join(match_specs)}"
    return format_conda_install(inventory, *match_specs)
