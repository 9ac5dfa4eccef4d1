"""Check for MKL libraries that are opened at run time and missing, and for duplicate MKLs."""

import posixpath
import re
from collections.abc import Iterator

from toolkit.binary.loaded_binary import LoadedBinary
from toolkit.binary.metadata import Binary
from toolkit.core.formatting import format_truncated_list
from toolkit.diagnose.analysis.input_analysis import Analysis
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.diagnose.analysis.loader import Process
from toolkit.diagnose.checks.registry import DOCTOR_CHECKS, skip_if_truncated
from toolkit.diagnose.remediation.commands import find_recorded_owner, format_reinstall
from toolkit.findings import codes
from toolkit.findings.finding import ERROR, WARNING, Finding, shorten_path

_COMPONENT_PATTERN = re.compile(r"(?:lib)?mkl_([a-z0-9_]+)", re.IGNORECASE)
# At its first call, each of these components opens one component for each pattern.
_OPENED_COMPONENT_PATTERNS = {
    "rt": ("core", r"intel_thread|gnu_thread|tbb_thread|sequential", r"(intel|gf)_i?lp64"),
    "core": (r"def|mc3?|avx\w*|p4\w*",),  # the CPU kernels
}
_MARKER_SYMBOL = "mkl_serv_get_version"  # every MKL defines it


@DOCTOR_CHECKS.register
@skip_if_truncated
def check_mkl_components(analysis: Analysis) -> Iterator[Finding]:
    """Tools that freeze applications or repair wheels copy only the libraries that are linked."""
    for process in analysis.loader.processes:
        for node in process.loaded.values():
            for pattern in _OPENED_COMPONENT_PATTERNS.get(_parse_component(node.binary.name), ()):
                names = _list_component_files(node.binary, pattern)
                if names and not any(_can_open(analysis, node, name) for name in names):
                    yield _create_missing_component_finding(analysis.inventory, node, names)


@DOCTOR_CHECKS.register
@skip_if_truncated
def check_duplicate_mkl(analysis: Analysis) -> Iterator[Finding]:
    for process in analysis.loader.processes:
        copies = _list_mkl_copies(process)
        if len(copies) > 1:
            message = (
                f"{len(copies)} MKLs export the same symbols:"
                f" {format_truncated_list(map(_describe_copy, copies))}. A library that links more"
                " than one, or loads after one with RTLD_GLOBAL, binds to parts of each"
            )
            fix = (
                "keep one, or link the static copy with -Wl,--exclude-libs,ALL to hide its symbols"
            )
            yield Finding(codes.MKL_DUPLICATE, WARNING, message, fix, copies[0].path)


def _parse_component(file_name: str) -> str:
    """Return "core" for libmkl_core.so.2, and "" for a file that is not MKL's."""
    match = _COMPONENT_PATTERN.match(file_name)
    return match[1].lower() if match else ""


def _list_component_files(binary: Binary, pattern: str) -> list[str]:
    """Return the file names of the components that `binary` mentions and that match `pattern`."""
    suffix = re.sub(r"^[^.]*", "", posixpath.basename(binary.soname or binary.name))
    return sorted(
        stem + suffix
        for stem in binary.mentioned_libraries
        if re.fullmatch(pattern, _parse_component(stem))
    )


def _can_open(analysis: Analysis, node: LoadedBinary, name: str) -> bool:
    """MKL tries its own directory and the executable's, and then the loader's search path."""
    host, binary = analysis.host, node.binary
    real_directory = posixpath.dirname(analysis.file_tree.get_install_path(binary.path))
    directories = (real_directory, node.origin, node.executable_directory)
    return bool(
        any(analysis.inventory.find_binary(f"{directory}/{name}") for directory in directories)
        or analysis.loader.find(node, name)
        or (host.is_target_of(binary) and host.find_library(name, binary))
    )


def _create_missing_component_finding(
    inventory: Inventory, node: LoadedBinary, names: list[str]
) -> Finding:
    message = (
        f"{shorten_path(node.binary.path)} opens one of {format_truncated_list(names, 6)} at its"
        " first call, and none is in its directory, so that call terminates the process"
    )
    fix = "copy all of those from the same MKL into its directory, without renaming them"
    if owner := find_recorded_owner(inventory, (f"{node.origin}/{name}" for name in names)):
        fix = format_reinstall(inventory, owner)
    return Finding(codes.LIBRARY_MISSING, ERROR, message, fix, node.binary.path)


def _list_mkl_copies(process: Process) -> list[Binary]:
    """Return one binary for each MKL. The files of a shared MKL are in one directory."""
    copies: dict[object, Binary] = {}
    for node in process.loaded.values():
        binary = node.binary
        if binary.blas and _MARKER_SYMBOL in binary.exports:
            key: object = binary.soname or binary
            if binary.blas.is_shared and _parse_component(binary.name):
                version_suffix = (binary.soname or binary.name).partition(".")[2]
                key = posixpath.dirname(binary.path), version_suffix
            copies.setdefault(key, binary)
    return list(copies.values())


def _describe_copy(binary: Binary) -> str:
    path, version = shorten_path(binary.path), binary.blas and binary.blas.version
    return f"{path} ({version})" if version else path
