"""Check for files that the loader finds and then rejects."""

from collections.abc import Iterator, Sequence

from toolkit.binary.metadata import Binary, Format
from toolkit.core.formatting import format_truncated_list
from toolkit.diagnose.analysis.input_analysis import Analysis
from toolkit.diagnose.analysis.loader import Dependency
from toolkit.diagnose.analysis.resolver import is_loadable
from toolkit.diagnose.checks.registry import DOCTOR_CHECKS, skip_if_truncated
from toolkit.diagnose.checks.severity import adjust_optional_severity
from toolkit.diagnose.remediation.commands import format_reinstall
from toolkit.findings import codes
from toolkit.findings.finding import ERROR, WARNING, Finding, shorten_path

_FIRST_GLIBC_TO_IGNORE_ALIGNMENT = (2, 35)
_ELF_FIX = "build it again; if patchelf is used, run strip before patchelf and never after"
_MACHO_FIX = (
    "use a build without the duplicate load command; install_name_tool -delete_rpath removes a"
    " duplicate LC_RPATH, after which the file must be signed again"
)


@DOCTOR_CHECKS.register
@skip_if_truncated
def check_rejected_binaries(analysis: Analysis) -> Iterator[Finding]:
    requests_by_target: dict[Binary, list[Dependency]] = {}
    for dependency in analysis.resolver.dependencies:
        if dependency.target:
            requests_by_target.setdefault(dependency.target, []).append(dependency)
    binaries = dict.fromkeys((*analysis.inventory.binaries.values(), *requests_by_target))
    for binary in filter(is_loadable, binaries):
        requests = requests_by_target.get(binary, [])
        if reason := binary.load_error or _get_conditional_error(analysis, binary, requests):
            yield _create_rejection_finding(analysis, binary, requests, reason)


@DOCTOR_CHECKS.register
@skip_if_truncated
def check_non_libraries(analysis: Analysis) -> Iterator[Finding]:
    """glibc stops at the first file with the needed name, even if it is text or an object file."""
    inventory = analysis.inventory
    dependents_by_path: dict[str, list[Binary]] = {}
    for dependency in analysis.resolver.dependencies:
        if path := analysis.loader.find_non_library(dependency):
            dependents_by_path.setdefault(path, []).append(dependency.dependent)
    for path, dependents in dependents_by_path.items():
        message = _format_rejection(path, "it is not a shared library", dependents)
        owner = None if inventory.is_archive else analysis.file_tree.get_owner(path)
        fix = format_reinstall(inventory, owner) if owner else "replace it with the library itself"
        finding = Finding(codes.LOAD_REJECTED, ERROR, message, fix, path)
        yield adjust_optional_severity(analysis, finding, dependents)


def _create_rejection_finding(
    analysis: Analysis, binary: Binary, requests: list[Dependency], reason: str
) -> Finding:
    is_used = requests or binary.is_extension or binary.openmp or binary.blas or binary.onednn
    # An environment can contain test data, and libraries for other operating systems.
    severity = ERROR if is_used or not analysis.file_tree.is_environment else WARNING
    message = _format_rejection(binary.path, reason, [request.dependent for request in requests])
    fix = _ELF_FIX if binary.format is Format.ELF else _MACHO_FIX
    finding = Finding(codes.LOAD_REJECTED, severity, message, fix, binary.path)
    return adjust_optional_severity(analysis, finding, [binary])


def _format_rejection(path: str, reason: str, dependents: Sequence[Binary]) -> str:
    message = f"the loader rejects {shorten_path(path)}: {reason}"
    if dependents:
        paths = (shorten_path(dependent.path) for dependent in dependents)
        message += f". It is needed by {format_truncated_list(paths, 2)}"
    return message


def _get_conditional_error(
    analysis: Analysis, binary: Binary, requests: list[Dependency]
) -> str | None:
    """Return a load error that depends on how `binary` is loaded, or on the glibc version."""
    if binary.format is not Format.ELF or binary.corruption:
        return None
    if binary.is_executable:
        is_module = binary.is_extension and binary.name.endswith(".so")
        return "it is an executable, expected a shared library" if requests or is_module else None
    if binary.forbids_dlopen and (
        binary.is_extension or not any(request.node.root.is_executable for request in requests)
    ):
        return "it has the flag DF_1_NOOPEN (-z nodlopen), so dlopen cannot load it"
    if binary.alignment_error:
        package = analysis.inventory.package
        glibc_version = package.min_glibc if package else None
        if analysis.host.is_target_of(binary):
            glibc_version = analysis.host.glibc_version
        if glibc_version and glibc_version < _FIRST_GLIBC_TO_IGNORE_ALIGNMENT:
            return f"{binary.alignment_error}, which glibc accepts only from 2.35 on"
    return None
