"""Check for symbols and symbol versions that a binary needs and its libraries do not define."""

import re
from collections.abc import Iterable, Iterator

from toolkit.binary.library_categories import (
    TRACKED_SYMBOL_PREFIXES,
    is_cxx_runtime,
    is_mkl_library,
    is_numeric_library,
)
from toolkit.binary.loaded_binary import LoadedBinary
from toolkit.binary.metadata import Binary
from toolkit.core.formatting import format_truncated_list
from toolkit.diagnose.analysis.input_analysis import Analysis
from toolkit.diagnose.analysis.loader import Dependency, Process
from toolkit.diagnose.analysis.resolver import is_loadable
from toolkit.diagnose.checks.registry import DOCTOR_CHECKS, skip_if_truncated
from toolkit.diagnose.remediation.steps import Fix, create_finding, plan_owner_update, plan_preload
from toolkit.findings import codes
from toolkit.findings.finding import ERROR, WARNING, Finding, shorten_path


@DOCTOR_CHECKS.register
@skip_if_truncated
def check_symbol_versions(analysis: Analysis) -> Iterator[Finding]:
    providers = {
        dependency: provider
        for dependency in analysis.resolver.dependencies
        if dependency.needed_versions
        # The input's own OpenMP runtimes have a separate check.
        and not (dependency.target and dependency.target.is_openmp_runtime)
        and (provider := analysis.resolver.find_provider(dependency))
    }
    for (old_library, severity), requests in _find_outdated_libraries(providers).items():
        name = requests[0].name
        missing_versions = _collect_needed_versions(requests) - old_library.defined_versions
        paths = (shorten_path(request.dependent.path) for request in requests)
        message = (
            f"{shorten_path(old_library.path)} does not define"
            f" {_format_versions(missing_versions)}, so {format_truncated_list(paths, 2)}"
            " cannot load"
        )
        if severity == WARNING:
            message += " once another module has loaded that copy"
        code = codes.OPENMP_TOO_OLD if old_library.is_openmp_runtime else codes.SYMBOL_MISSING
        if is_cxx_runtime(name):
            code = codes.LIBSTDCXX_TOO_OLD
        all_requests = [dependency for dependency in providers if dependency.name == name]
        fix = _plan_library_upgrade(analysis, old_library, all_requests)
        yield create_finding(code, severity, message, fix, old_library.path)


@DOCTOR_CHECKS.register
@skip_if_truncated
def check_manylinux_cxx_versions(analysis: Analysis) -> Iterator[Finding]:
    """Check a wheel against the C++ runtime versions that its manylinux tag guarantees."""
    package = analysis.inventory.package
    requests = [
        dependency
        for dependency in analysis.resolver.dependencies
        if is_cxx_runtime(dependency.name) and not dependency.target and dependency.needed_versions
    ]
    if not (package and package.package_type == "wheel" and package.min_glibc and requests):
        return
    from toolkit.binary.elf.manylinux import load_policies

    policy = next((policy for policy in load_policies() if policy.glibc >= package.min_glibc), None)
    allowed_versions = (
        policy.get_symbol_versions(package.manylinux_architecture) if policy else set()
    )
    violations = [request for request in requests if request.needed_versions - allowed_versions]
    if not (policy and allowed_versions):
        message = (
            "the C++ runtime versions were not checked: the installed auditwheel has no policy"
            f" for {format_truncated_list(package.platforms)}"
        )
        yield Finding(codes.CHECK_SKIPPED, WARNING, message, "upgrade auditwheel")
    elif violations:
        missing_versions = _collect_needed_versions(violations) - allowed_versions
        paths = [request.dependent.path for request in violations]
        message = (
            f"the C++ runtime that {policy.names[-1]} guarantees does not define"
            f" {_format_versions(missing_versions)}, so {format_truncated_list(paths, 2)} cannot"
            " load on every such host"
        )
        fix = "build it in that manylinux image, or let `auditwheel repair` determine its tag"
        yield Finding(codes.LIBSTDCXX_TOO_OLD, ERROR, message, fix, paths[0])


@DOCTOR_CHECKS.register
@skip_if_truncated
def check_undefined_symbols(analysis: Analysis) -> Iterator[Finding]:
    for process in analysis.loader.processes:
        for node in process.loaded.values():
            if finding := _check_node_symbols(analysis, process, node):
                yield finding


def _collect_needed_versions(requests: Iterable[Dependency]) -> set[str]:
    return {version for request in requests for version in request.needed_versions}


def _format_versions(versions: Iterable[str]) -> str:
    """Return the newest few of `versions`, such as GLIBCXX_3.4.29."""

    def parse_numbers(version: str) -> list[int]:
        return list(map(int, re.findall(r"\d{1,9}", version)))

    return format_truncated_list(sorted(versions, key=parse_numbers, reverse=True))


def _is_too_old(library: Binary, needed_versions: Iterable[str]) -> bool:
    """The loader accepts a library that defines no versions at all."""
    return bool(library.defined_versions) and not library.defined_versions.issuperset(
        needed_versions
    )


def _find_outdated_libraries(
    providers: dict[Dependency, Binary],
) -> dict[tuple[Binary, str], list[Dependency]]:
    """Map (library, severity) to the dependencies that need a version which it does not define.

    A name loads once, so the C++ runtime that one module finds is also used by all later modules.
    """
    module_cxx_runtimes = {
        dependency: provider
        for dependency, provider in providers.items()
        if is_cxx_runtime(dependency.name) and dependency.node.root.is_extension
    }
    cxx_runtimes = dict.fromkeys(module_cxx_runtimes.values())
    broken_requests: dict[tuple[Binary, str], list[Dependency]] = {}
    for dependency, provider in providers.items():
        if _is_too_old(provider, dependency.needed_versions):
            broken_requests.setdefault((provider, ERROR), []).append(dependency)
        elif dependency in module_cxx_runtimes:
            for library in cxx_runtimes:
                is_alternative = library.soname == provider.soname
                if is_alternative and _is_too_old(library, dependency.needed_versions):
                    broken_requests.setdefault((library, WARNING), []).append(dependency)
    return broken_requests


def _plan_library_upgrade(
    analysis: Analysis, old_library: Binary, requests: list[Dependency]
) -> Fix:
    """`requests` are all versioned dependencies on the name of `old_library`."""
    name, dependent = requests[0].name, requests[0].dependent
    if not analysis.inventory.is_archive and analysis.host.is_target_of(dependent):
        if steps := plan_owner_update(analysis.inventory, old_library):
            return steps
        needed_versions = _collect_needed_versions(requests)
        system_library = analysis.host.find_system_library(name, dependent)
        for library in filter(None, (*analysis.loader.find_by_name(name), system_library)):
            is_match = library.elf_machine == dependent.elf_machine and library.soname == name
            if is_match and is_loadable(library) and needed_versions <= library.defined_versions:
                is_for_executable = any(
                    request.node.root.is_executable
                    and _is_too_old(old_library, request.needed_versions)
                    for request in requests
                )
                return plan_preload(analysis, library, is_for_executable=is_for_executable)
    return (
        f"replace {shorten_path(old_library.path)} with the {name} of the compiler that built"
        " them, or a newer one"
    )


def _check_node_symbols(analysis: Analysis, process: Process, node: LoadedBinary) -> Finding | None:
    """A plug-in may get symbols from the executable that loads it.

    That executable is known only if the load chain starts at it or at a Python module.
    """
    binary, resolver = node.binary, analysis.resolver
    # MKL's libraries expect their dependent to link the other MKL libraries.
    if not binary.imports or is_mkl_library(binary.name) or not is_loadable(binary):
        return None
    has_known_executable = node.root.is_extension or node.root.is_executable
    numeric_libraries = list(filter(is_numeric_library, binary.needed))
    if not (has_known_executable or numeric_libraries):
        return None
    if not (scope := resolver.get_lookup_scope(process, node)):
        return None
    for library in scope:
        if _is_too_old(library, binary.needed_versions.get(library.soname or "", ())):
            return None  # check_symbol_versions reports the entire version
    all_binaries = analysis.inventory.binaries.values()
    definers = {
        symbol: next((other for other in all_binaries if symbol in other.exports), None)
        for symbol in resolver.iter_undefined_symbols(binary.imports, scope)
    }
    path = shorten_path(binary.path)
    if missing_symbols := [symbol for symbol, definer in definers.items() if not definer]:
        message = (
            f"{path} needs {format_truncated_list(missing_symbols)}, which none of its"
            " dependencies defines"
        )
        fix = "link it to the library that defines that symbol"
        if numeric_libraries:
            fix = (
                f"install the release of {format_truncated_list(numeric_libraries)} that it was"
                " built with, or rebuild it"
            )
        # A library of another wheel may define the symbol, and be imported first.
        is_certain = has_known_executable and (
            numeric_libraries or not analysis.inventory.is_archive
        )
        severity = ERROR if is_certain else WARNING
        return Finding(codes.SYMBOL_MISSING, severity, message, fix, binary.path)
    for symbol, definer in definers.items():
        if has_known_executable and definer and symbol.startswith(TRACKED_SYMBOL_PREFIXES):
            message = (
                f"{path} needs {symbol}, which none of its dependencies defines. It works only if"
                f" {shorten_path(definer.path)} is loaded first, with RTLD_GLOBAL"
            )
            fix = f"link it to {definer.soname or definer.name}"
            return Finding(codes.SYMBOL_MISSING, WARNING, message, fix, binary.path)
    return None
