"""Check that oneDNN's headers are present, complete, and of the library's version."""

import posixpath
from collections.abc import Iterator

from toolkit.artifacts import Package
from toolkit.core.formatting import format_truncated_list, quote_shell_command
from toolkit.diagnose.analysis.input_analysis import Analysis
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.diagnose.checks.registry import DOCTOR_CHECKS, skip_if_truncated
from toolkit.findings import codes
from toolkit.findings.finding import ERROR, NOTE, WARNING, Finding, shorten_path
from toolkit.findings.report import OneDNN
from toolkit.model.release import load_known_releases
from toolkit.model.release_series import get_abi_group

_COPY_HEADERS_FIX = "copy include/ from the oneDNN that was built, after `cmake --install`"


@DOCTOR_CHECKS.register
@skip_if_truncated
def check_include_roots(analysis: Analysis) -> Iterator[Finding]:
    roots = analysis.include_roots
    for root in roots.paths_by_root:
        copies = [
            copy
            for copy in analysis.libraries.onednn
            if copy.path and roots.is_root_for(root, copy)
        ]
        yield from _check_includes(analysis, root, copies)
        yield from _check_version(analysis, root, copies)


@DOCTOR_CHECKS.register
@skip_if_truncated
def check_missing_headers(analysis: Analysis) -> Iterator[Finding]:
    """Check each package that contains oneDNN and ships headers for consumers."""
    roots = analysis.include_roots
    first_copies = {
        analysis.file_tree.get_owner(copy.path): copy
        for copy in reversed(analysis.libraries.onednn)
        if copy.path and copy.loaded
    }
    for owner, copy in first_copies.items():
        has_root = any(roots.is_root_for(root, copy) for root in roots.paths_by_root)
        if not has_root and owner in analysis.inventory.packages_with_headers:
            yield from _check_package_without_root(analysis, owner, copy)


def _check_includes(analysis: Analysis, root: str, copies: list[OneDNN]) -> Iterator[Finding]:
    """`copies` are the oneDNN libraries that `root` belongs to."""
    roots = analysis.include_roots
    if not (missing_includes := roots.list_missing_includes(root)):
        return
    path, owner = missing_includes[0][0], roots.get_owner(root)
    names = format_truncated_list(name for _, name in missing_includes)
    # In an installed package, the root is unused without a shared oneDNN or a header that needs it.
    is_unused = (
        owner is not None
        and not analysis.inventory.is_archive
        and all(copy.linkage != "shared" for copy in copies)
        and not roots.find_including_header(owner)
    )
    message = f"{shorten_path(path)} includes headers that are missing from its root: {names}"
    fix = f"{_COPY_HEADERS_FIX}, with oneapi/dnnl/ and the generated headers"
    yield Finding(codes.HEADERS_BROKEN, WARNING if is_unused else ERROR, message, fix, path)


def _check_version(analysis: Analysis, root: str, copies: list[OneDNN]) -> Iterator[Finding]:
    roots, library_versions = analysis.include_roots, {copy.version for copy in copies}
    other_versions = [
        version for version in roots.list_versions(root) if version not in library_versions
    ]
    if not (copies and other_versions and all(library_versions)):
        return
    # A package must ship its library's exact headers. Substitutes only need the same struct layout.
    is_static = all(copy.linkage == "static" for copy in copies)
    if is_static and roots.is_abi_compatible(root, copies[0]) and not roots.is_packaged(root):
        message = (
            f"the headers in {root} are {other_versions[0]}, and substitute for those of oneDNN"
            f" {copies[0].version}, whose structs have the same layout"
        )
        yield Finding(codes.HEADERS_STAND_IN, NOTE, message, "none needed", root)
    else:
        message = (
            f"the headers in {root or '.'} are {other_versions[0]}, but {copies[0].path} contains"
            f" oneDNN {copies[0].version}: structs and enums may differ"
        )
        yield Finding(codes.HEADERS_MISMATCH, ERROR, message, _COPY_HEADERS_FIX, root)


def _check_package_without_root(
    analysis: Analysis, owner: Package | None, copy: OneDNN
) -> Iterator[Finding]:
    """A package that uses a static oneDNN only internally needs none of its headers."""
    inventory, roots = analysis.inventory, analysis.include_roots
    include = roots.find_including_header(owner)
    if not include and copy.linkage != "shared":
        return
    package_name = copy.package or analysis.file_tree.path.name
    message = f"{package_name} contains oneDNN (in {copy.path}) and ships headers, but not oneDNN's"
    fix = f"{_COPY_HEADERS_FIX}, into the package's include/"
    if include:
        header_path, included_name = include
        message += f"; {header_path} includes them"
        fix = _format_download_fix(inventory, copy, _get_expected_root(header_path, included_name))
    has_substitute = (
        copy.linkage != "shared"
        and not inventory.is_archive
        and "include" in roots.paths_by_root
        and roots.is_abi_compatible("include", copy)
    )
    severity = WARNING if has_substitute else ERROR
    yield Finding(codes.HEADERS_MISSING, severity, message, fix, copy.path)


def _format_download_fix(inventory: Inventory, copy: OneDNN, root: str) -> str:
    abi_group = get_abi_group(copy.version or "")
    if not abi_group or abi_group not in map(get_abi_group, load_known_releases()):
        return f"{_COPY_HEADERS_FIX}, into {root}"
    if inventory.is_archive:
        command = quote_shell_command("toolkit", "headers", copy.version, "-o", root)
        return f"{command}  # in the package's tree, before it is packed"
    output_directory = inventory.file_tree.path.absolute() / root
    return quote_shell_command("toolkit", "headers", copy.version, "-o", output_directory)


def _get_expected_root(header_path: str, included_name: str) -> str:
    """Return the root that Horovod expects: mkldnn/ or onednn/ in the header's include/."""
    parent, separator, _ = f"/{header_path}".rpartition("/include/")
    include_directory = f"{parent}/include"[1:] if separator else posixpath.dirname(header_path)
    return posixpath.join(include_directory, "mkldnn" if "mkldnn" in included_name else "onednn")
