"""Check for OpenMP runtimes that conflict, are too old, or cannot be determined."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from toolkit.artifacts import Wheel
from toolkit.binary.metadata import Binary, Format
from toolkit.core.formatting import format_truncated_list, quote_shell_command
from toolkit.diagnose.analysis.input_analysis import Analysis
from toolkit.diagnose.analysis.openmp import RuntimeCopy, RuntimePair, RuntimeUse, is_kmp_family
from toolkit.diagnose.checks.registry import DOCTOR_CHECKS
from toolkit.diagnose.remediation.preload_commands import format_ld_preload_reset
from toolkit.diagnose.remediation.single_runtime import format_relink_advice, plan_single_runtime
from toolkit.diagnose.remediation.steps import (
    PENDING_FIX,
    Fix,
    RemediableFinding,
    SelectRuntime,
    Step,
    create_finding,
    plan_owner_update,
    plan_preload,
)
from toolkit.findings import codes
from toolkit.findings.finding import ERROR, NOTE, WARNING, Finding, shorten_path
from toolkit.model.runtimes import RUNTIMES_BY_FAMILY

CONFLICT_CODES = (codes.OPENMP_MIXED, codes.OPENMP_DUPLICATE)
RUNTIME_CODES = (*CONFLICT_CODES, codes.OPENMP_TOO_OLD)


class ConflictOutcome(NamedTuple):
    code: str
    severity: str
    impact: str  # a sentence for the message


def classify_conflict(family: str, other_family: str, binary_format: Format) -> ConflictOutcome:
    """Return what happens when runtimes of these two families load into one process."""
    code = codes.OPENMP_DUPLICATE if family == other_family else codes.OPENMP_MIXED
    if is_kmp_family(family) and is_kmp_family(other_family):
        return ConflictOutcome(code, ERROR, "The second to start aborts with OMP: Error #15")
    if family == other_family or binary_format is Format.PE:  # each DLL binds to its own runtime
        return ConflictOutcome(code, WARNING, "Each starts its own threads")
    impact = "Code on one runtime sees the other's threads as one thread, and gives wrong results"
    return ConflictOutcome(code, ERROR, impact)


@DOCTOR_CHECKS.register
def check_runtime_conflicts(analysis: Analysis) -> Iterator[Finding]:
    runtimes, is_archive = analysis.runtimes, analysis.inventory.is_archive
    pairs = list(runtimes.iter_conflicts())
    # One runtime is selected for all conflicts, so each finding has the same steps.
    steps: list[Step] = []
    resolved_copies: set[RuntimeCopy] = set()
    if pairs and not is_archive:
        steps, resolved_copies = plan_single_runtime(analysis, _list_copies(pairs))
    groups: dict[tuple[str, str, str | None], dict[RuntimePair, str]] = {}
    for copy, other_copy in pairs:
        shared_family = copy.family if copy.family == other_copy.family else None
        binary_format = runtimes.uses[copy][0].dependent.format
        code, severity, impact = classify_conflict(copy.family, other_copy.family, binary_format)
        groups.setdefault((code, severity, shared_family), {})[copy, other_copy] = impact
    for (code, severity, shared_family), impacts in groups.items():
        copies = _list_copies(impacts)
        message = (
            f"{'separate copies' if shared_family else 'two families'} can load into one process:"
            f" {_describe_copies(analysis, copies)}. {'. '.join(dict.fromkeys(impacts.values()))}"
        )
        if resolved_copies.issuperset(copies):
            fix = PENDING_FIX
        elif severity == WARNING and not is_archive:
            fix = "none needed; if their threads compete for the CPUs, lower OMP_NUM_THREADS"
        else:
            fix = format_relink_advice(analysis, copies)
        yield RemediableFinding(code, severity, message, fix, steps=tuple(steps))


@DOCTOR_CHECKS.register
def check_runtime_versions(analysis: Analysis) -> Iterator[Finding]:
    for old_library, uses in _find_outdated_runtimes(analysis).items():
        needed_versions = {version for use in uses for version in use.needed_versions}
        missing_versions = sorted(needed_versions - old_library.defined_versions)
        dependents = format_truncated_list(shorten_path(use.dependent.path) for use in uses)
        message = (
            f"{shorten_path(old_library.path)} can load first and does not define"
            f" {format_truncated_list(missing_versions)}, so {dependents} would fail to load"
        )
        fix = _plan_runtime_upgrade(analysis, old_library, uses[0])
        yield create_finding(codes.OPENMP_TOO_OLD, ERROR, message, fix, old_library.path)


@DOCTOR_CHECKS.register
def check_external_onednn_runtime(analysis: Analysis) -> Iterator[Finding]:
    """A oneDNN from another wheel requests its runtime by the standard soname.

    So it cannot share a copy that this wheel has renamed or linked statically.
    """
    onednn_soname = next((copy.soname for copy in analysis.libraries.onednn if not copy.path), None)
    is_elf_wheel = isinstance(analysis.file_tree, Wheel) and analysis.inventory.format is Format.ELF
    if not (onednn_soname and is_elf_wheel):
        return
    for copy, uses in analysis.runtimes.uses.items():
        soname = RUNTIMES_BY_FAMILY[copy.family].soname
        if copy.binary and any(use.name != soname for use in uses):
            message = (
                f"the wheel bundles its own runtime, {copy}, and needs an external {onednn_soname},"
                " which loads a second one"
            )
            fix = quote_shell_command(
                "auditwheel", "repair", "--exclude", onednn_soname, "--exclude", soname
            )
            fix += " WHEEL  # the wheel as it was built, linked to the shared runtime"
            yield Finding(codes.OPENMP_DUPLICATE, ERROR, message, fix, copy.binary.path)


@DOCTOR_CHECKS.register
def check_undetermined_runtime(analysis: Analysis) -> Iterator[Finding]:
    if paths := analysis.runtimes.undetermined_paths:
        message = (
            f"the OpenMP runtime of {format_truncated_list(paths, 2)} is unknown:"
            " it is selected at run time"
        )
        fix = "toolkit doctor --import MODULE  # in an environment where it is installed"
        yield Finding(codes.OPENMP_UNKNOWN, NOTE, message, fix, paths[0])


@DOCTOR_CHECKS.register
def check_external_preloads(analysis: Analysis) -> Iterator[Finding]:
    runtimes, host = analysis.runtimes, analysis.host
    if not (runtimes.is_used and any(runtimes.preloads_by_process)):
        return
    for entry, library in host.ld_preload_libraries.items():
        if library.is_openmp_runtime and host.is_external_preload(library):
            message = f"LD_PRELOAD loads the OpenMP runtime {library.path} from outside the input"
            fix = format_ld_preload_reset([entry])
            yield Finding(codes.PRELOAD_EXTERNAL, WARNING, message, fix, library.path)


def _list_copies(pairs: Iterable[RuntimePair]) -> list[RuntimeCopy]:
    return list(dict.fromkeys(copy for pair in pairs for copy in pair))


def _describe_copies(analysis: Analysis, copies: list[RuntimeCopy]) -> str:
    """Name each copy and its dependents. Copies with one name load once, and are named once."""
    uses = analysis.runtimes.uses
    groups: dict[object, list[RuntimeCopy]] = {}
    for copy in copies:
        groups.setdefault((copy.family, uses[copy][0].name or copy), []).append(copy)
    descriptions = []
    for group in groups.values():
        names = (_get_dependent_name(analysis, use) for copy in group for use in uses[copy])
        descriptions.append(f"{group[0]} for {format_truncated_list(names)}")
    return "; ".join(descriptions)


def _get_dependent_name(analysis: Analysis, use: RuntimeUse) -> str:
    """Return the installed package that starts the load chain, or else the binary's file name."""
    is_archive = analysis.inventory.is_archive
    owner = None if is_archive else analysis.file_tree.get_owner(use.node.root.path)
    return owner.name if owner else use.dependent.name


def _find_outdated_runtimes(analysis: Analysis) -> dict[Binary, list[RuntimeUse]]:
    """Map each runtime that can load first to the uses that need a version it does not define."""
    runtimes = analysis.runtimes
    broken_uses: dict[Binary, list[RuntimeUse]] = {}
    for uses, preloads in zip(runtimes.uses_by_process, runtimes.preloads_by_process, strict=True):
        candidates_by_name: dict[str | None, dict[Binary, None]] = {}  # ordered sets
        for use in uses:
            if use.name and use.copy.binary:
                for name in use.name, use.copy.binary.soname:
                    candidates_by_name.setdefault(name, {})[use.copy.binary] = None
        candidates_by_name |= {library.soname: {library: None} for library in reversed(preloads)}
        for use in uses:
            for library in candidates_by_name.get(use.name, ()):
                if library.defined_versions and use.needed_versions - library.defined_versions:
                    broken_uses.setdefault(library, []).append(use)
    return broken_uses


def _plan_runtime_upgrade(analysis: Analysis, old_library: Binary, broken_use: RuntimeUse) -> Fix:
    """The first library that loads under a name must have the versions that all its uses need."""
    name = str(broken_use.name)
    if not analysis.inventory.is_archive:
        all_uses = (use for uses in analysis.runtimes.uses_by_process for use in uses)
        uses = [use for use in all_uses if use.name == name]
        needed_versions = {version for use in uses for version in use.needed_versions}
        system_library = analysis.host.find_system_library(name, broken_use.dependent)
        for library in filter(None, (*(use.copy.binary for use in uses), system_library)):
            is_sufficient = library.soname == name and needed_versions <= library.defined_versions
            if library.openmp and is_sufficient:
                is_for_executable = broken_use.node.root.is_executable
                fix = plan_preload(analysis, library, is_for_executable=is_for_executable)
                if isinstance(fix, str):
                    return fix
                location = analysis.file_tree.get_install_path(library.path)
                return [*fix, SelectRuntime(library.openmp.name, location)]
        if steps := plan_owner_update(analysis.inventory, old_library):
            return steps
    old_path = shorten_path(old_library.path)
    return f"replace {old_path} with the runtime of the compiler that built the library"
