"""Check for tracked libraries that a binary needs and the loader will not find."""

import os
import posixpath
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from toolkit.artifacts import CondaPackage, Package, Wheel
from toolkit.artifacts.wheel import KIT_DIRECTORY_PREFIX
from toolkit.binary.library_categories import (
    is_cxx_runtime,
    is_mkl_library,
    is_msvc_redistributable,
    is_numeric_library,
    is_tracked_library,
)
from toolkit.binary.library_names import get_blas_vendor, get_openmp_runtime, is_onednn_library
from toolkit.binary.metadata import Binary, Format
from toolkit.core.formatting import format_truncated_list
from toolkit.diagnose.analysis.input_analysis import Analysis
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.diagnose.analysis.loader import Dependency
from toolkit.diagnose.analysis.platform_tags import get_runtime_file_name
from toolkit.diagnose.checks.registry import DOCTOR_CHECKS, skip_if_truncated
from toolkit.diagnose.checks.severity import adjust_optional_severity
from toolkit.diagnose.remediation.commands import (
    find_recorded_owner,
    format_conda_install,
    format_reinstall,
)
from toolkit.diagnose.remediation.search_path import plan_search_path_fix
from toolkit.diagnose.remediation.steps import Fix, create_finding
from toolkit.findings import codes
from toolkit.findings.finding import ERROR, WARNING, Finding, shorten_path
from toolkit.model.runtimes import GOMP, LIBOMP, MUTEX_PACKAGE, VCOMP

_HASHED_NAME_PATTERN = re.compile(r"-[0-9a-f]{8,}\.")  # a wheel repair tool adds the hash
_HOMEBREW_PREFIXES = ("/opt/homebrew/", "/usr/local/")


@DOCTOR_CHECKS.register
@skip_if_truncated
def check_missing_libraries(analysis: Analysis) -> Iterator[Finding]:
    """Yield at most one finding for each library name and each package that needs it."""
    groups: dict[tuple[str, Package | None], list[Dependency]] = {}
    for dependency in analysis.resolver.dependencies:
        if dependency.is_unresolved and _should_report(analysis, dependency):
            owner = analysis.file_tree.get_owner(dependency.dependent.path)
            groups.setdefault((posixpath.basename(dependency.name), owner), []).append(dependency)
    for (name, _), requests in groups.items():
        if finding := _check_library(analysis, name, requests):
            dependents = (request.dependent for request in requests)
            yield adjust_optional_severity(analysis, finding, dependents)


def _should_report(analysis: Analysis, dependency: Dependency) -> bool:
    name, dependent = dependency.name, dependency.dependent
    if not (is_tracked_library(name) or (dependent.onednn and "tbb" in name)):
        return False
    if is_msvc_redistributable(name) and _is_in_system32(analysis.inventory, name):
        return False
    is_numeric_code = dependent.blas or dependent.onednn or dependent.openmp
    is_for_module = dependency.node.root.is_extension
    if not (is_numeric_library(name) or is_cxx_runtime(name) or is_numeric_code or is_for_module):
        return False  # such as a GPU plug-in, which needs the rest of Intel's compiler runtime
    if dependent.format is Format.ELF and not analysis.host.is_target_of(dependent):
        return not (is_cxx_runtime(name) or name.startswith("libatomic."))  # manylinux has these
    return not analysis.resolver.find_provider(dependency)


def _is_in_system32(inventory: Inventory, name: str) -> bool:
    """System32 counts only for installed files that are inspected on Windows itself."""
    is_on_target = sys.platform == "win32" and not inventory.is_archive
    return is_on_target and Path(os.environ.get("SYSTEMROOT", ""), "System32", name).is_file()


def _check_library(analysis: Analysis, name: str, requests: list[Dependency]) -> Finding | None:
    """`requests` are one package's unresolved dependencies on the file name `name`."""
    file_tree = analysis.file_tree
    bundled_libraries = _list_bundled_libraries(analysis, name, requests[0])
    if not bundled_libraries and analysis.providers.has_library(name):
        return None
    if isinstance(file_tree, CondaPackage):
        return None if bundled_libraries else _check_conda_dependency(analysis, name, requests)
    if bundled_libraries:
        return _check_search_path(analysis, name, requests, bundled_libraries)
    if isinstance(file_tree, Wheel):
        return _check_wheel_dependency(file_tree, name, requests)
    return _check_absent_library(analysis, name, requests)


def _list_bundled_libraries(analysis: Analysis, name: str, request: Dependency) -> list[Binary]:
    """Return the input's libraries called `name` that could satisfy `request` if it found them."""
    inventory, file_tree, dependent = analysis.inventory, analysis.file_tree, request.dependent
    link_targets = (
        inventory.find_binary(file_tree.get_install_path(symlink))
        for symlink in inventory.symlinks
        if posixpath.basename(symlink) == name
    )
    libraries = [
        library
        for library in (*analysis.loader.find_by_name(name), *filter(None, link_targets))
        if library.elf_machine == dependent.elf_machine and request.process.can_load(library)
    ]
    if dependent.format is Format.MACH_O:  # dyld does not identify a library by file name alone
        owner = file_tree.get_owner(dependent.path)
        return [library for library in libraries if file_tree.get_owner(library.path) is owner]
    return libraries


def _describe_requests(name: str, requests: Sequence[Dependency]) -> str:
    paths = (shorten_path(request.dependent.path) for request in requests)
    return f"{name} is needed by {format_truncated_list(paths, 2)}"


def _check_conda_dependency(
    analysis: Analysis, name: str, requests: list[Dependency]
) -> Finding | None:
    """OpenMP has its own check, and nearly any dependency installs a compiler's runtime."""
    if not analysis.inventory.package or get_openmp_runtime(name) or not is_numeric_library(name):
        return None
    message = f"{_describe_requests(name, requests)}, and no dependency is known to provide it"
    fix = (
        "add the package that contains it to the recipe's host and run requirements; if it is"
        " there, put its file in the same directory so that it can be checked"
    )
    return Finding(codes.LIBRARY_MISSING, WARNING, message, fix, requests[0].dependent.path)


def _check_wheel_dependency(wheel: Wheel, name: str, requests: list[Dependency]) -> Finding | None:
    """The finding is a warning if the target host or a requirement is likely to have `name`."""
    is_renamed = _HASHED_NAME_PATTERN.search(name)
    if not is_renamed and wheel.kit:
        return None
    dependent, package, runtime = (
        requests[0].dependent,
        wheel.get_owner(""),
        get_openmp_runtime(name),
    )
    is_local_build = bool(package and all(tag.startswith("linux_") for tag in package.platforms))
    is_common = runtime and (runtime.is_compiler_default or dependent.format is Format.MACH_O)
    may_load = not is_renamed and (
        is_local_build or is_common or is_msvc_redistributable(name) or wheel.requirement_names
    )
    message = (
        f"{_describe_requests(name, requests)}, but it is not in the wheel or in a required wheel"
        " in the same directory, and the wheel's tag does not guarantee it"
    )
    fix = (
        "bundle it (auditwheel, delocate or delvewheel), or require a wheel that contains it and"
        " put that wheel in the same directory so that it can be checked"
    )
    severity = WARNING if may_load else ERROR
    return Finding(codes.LIBRARY_MISSING, severity, message, fix, dependent.path)


def _check_search_path(
    analysis: Analysis, name: str, requests: list[Dependency], libraries: list[Binary]
) -> Finding | None:
    """Check `libraries`, which are in the input but on no search path of `requests`.

    The loader reuses a loaded library, so it is sufficient that something loads one earlier.
    """
    dependent, library, get_owner = (
        requests[0].dependent,
        libraries[0],
        analysis.file_tree.get_owner,
    )
    if all(is_mkl_library(request.dependent.name) for request in requests):
        return None  # MKL's core opens its kernels, so it is already loaded
    other_dependents = [
        dependency.dependent
        for dependency in analysis.resolver.dependencies
        if dependency.target in libraries
    ]
    owner = get_owner(dependent.path)
    if owner and owner in (get_owner(binary.path) for binary in other_dependents):
        return None
    referenced_stems = analysis.resolver.get_referenced_stems(dependent, *libraries)
    is_opened_by_python = referenced_stems & {library.stem, library.stem.partition("-")[0]}
    if is_opened_by_python or KIT_DIRECTORY_PREFIX in library.path:
        return None
    message = (
        f"{_describe_requests(name, requests)}, and {shorten_path(library.path)} is on no search"
        " path"
    )
    if other_dependents:
        message += f": it is found only if {shorten_path(other_dependents[0].path)} loads first"
    is_for_module = any(request.node.root.is_extension for request in requests)
    is_certain = is_for_module and not other_dependents and dependent.format is Format.ELF
    fix: Fix
    if dependent.format is Format.PE:
        fix = "call os.add_dll_directory with that directory before the import"
    elif analysis.inventory.is_archive or not analysis.host.is_target_of(dependent):
        fix = f"add that directory to the RPATH of {dependent.path}"
    else:
        fix = plan_search_path_fix(analysis, requests, library)
    severity = ERROR if is_certain else WARNING
    return create_finding(codes.LIBRARY_MISSING, severity, message, fix, dependent.path)


def _check_absent_library(
    analysis: Analysis, name: str, requests: list[Dependency]
) -> Finding | None:
    inventory, request, runtime = analysis.inventory, requests[0], get_openmp_runtime(name)
    dependent = request.dependent
    is_certain = analysis.host.is_target_of(dependent) or dependent.format is Format.PE
    if dependent.format is Format.MACH_O:
        is_certain = sys.platform == "darwin" or request.name.startswith("@loader_path")
    elif is_msvc_redistributable(name):
        is_certain = sys.platform == "win32"
    elif not is_certain and runtime and runtime.is_compiler_default:
        return None  # the target host is likely to have it
    message = f"{_describe_requests(name, requests)}, and is missing"
    if not is_certain:
        message += ", unless the target host has it"
    stem = name.partition(".")[0]
    other_versions = [
        shorten_path(binary.path)
        for binary in inventory.binaries.values()
        if binary.stem == stem and binary.name != name
    ]
    if other_versions:
        message += f". {format_truncated_list(other_versions, 2)} is another version"
    severity = ERROR if is_certain and not inventory.is_archive else WARNING
    fix = _format_install_fix(inventory, name, request, has_other_version=bool(other_versions))
    return Finding(codes.LIBRARY_MISSING, severity, message, fix, dependent.path)


def _format_install_fix(
    inventory: Inventory, name: str, request: Dependency, *, has_other_version: bool
) -> str:
    dependent, runtime = request.dependent, get_openmp_runtime(name)
    if owner := find_recorded_owner(inventory, request.node.list_candidate_paths(request.name)):
        return format_reinstall(inventory, owner)
    if has_other_version:
        dependent_name = inventory.get_owner_name(dependent.path) or dependent.name
        return (
            f"install the release that has {name}, or a build of {dependent_name} for the installed"
            " release"
        )
    is_conda = inventory.file_tree.artifact_type == "conda environment"
    if is_msvc_redistributable(name):
        if is_conda:
            return format_conda_install(inventory, VCOMP.other_providers[0])
        return "install Microsoft's Visual C++ Redistributable, of which CPython has only a part"
    # The packages below contain a runtime under its standard file name only.
    if runtime and name in (get_runtime_file_name(runtime, dependent.format), f"{GOMP.soname}.0.0"):
        is_linux_gomp = runtime is GOMP and dependent.format is Format.ELF
        if is_conda and is_linux_gomp:  # the mutex package owns the link libgomp.so.1
            return format_conda_install(inventory, GOMP.package, MUTEX_PACKAGE)
        if is_conda:
            package_name = LIBOMP.package if runtime.banner else runtime.package
            return format_conda_install(inventory, package_name)
        if request.name.startswith(_HOMEBREW_PREFIXES) and runtime in (LIBOMP, GOMP):
            return "brew install libomp" if runtime is LIBOMP else "brew install gcc"
        if is_linux_gomp:
            return "apt-get install libgomp1  # or: dnf install libgomp"
    provider = get_blas_vendor(name) or ("oneDNN" if is_onednn_library(name) else "the package")
    return f"install {provider} with {name} on the loader's search path"
