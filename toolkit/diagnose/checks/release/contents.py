"""Check an artifact for credentials, paths of the build host, and an invalid conda format."""

import posixpath
import re
from collections.abc import Iterator

from toolkit.artifacts import Archive, CondaPackage
from toolkit.binary.metadata import Binary, Format
from toolkit.core.formatting import format_truncated_list, quote_shell_command
from toolkit.diagnose.analysis.release import ArtifactAnalysis
from toolkit.diagnose.analysis.text_scan import SYSTEM_PATH_PATTERN
from toolkit.diagnose.checks.release.registries import ARTIFACT_CHECKS
from toolkit.findings import codes
from toolkit.findings.finding import ERROR, Finding

# The system directories of macOS, and the prefixes of Homebrew and MacPorts.
_MACOS_SYSTEM_PATH_PATTERN = re.compile(
    r"/(usr|System|Library/Frameworks|opt/(homebrew|local))(/|$)"
)
_DRIVE_PATTERN = re.compile(r"^[A-Za-z]:")
_NO_PLACEHOLDER = "\0"  # a prefix that no path has
_MAX_CONDA_ZSTD_WINDOW_BYTES = 128 << 20  # the default limit of the zstd library


@ARTIFACT_CHECKS.register
def check_credentials(analysis: ArtifactAnalysis) -> Iterator[Finding]:
    fix = "revoke it, then rebuild without the credential in any URL or in the recipe"
    for path, secret_type, line_number in analysis.text_scan.secrets:
        message = f"{path} contains {secret_type}, on line {line_number}"
        yield Finding(codes.CREDENTIAL, ERROR, message, fix, path)


@ARTIFACT_CHECKS.register
def check_config_file_paths(analysis: ArtifactAnalysis) -> Iterator[Finding]:
    placeholders = _get_prefix_placeholders(analysis.archive)
    for file_path, paths in analysis.text_scan.absolute_paths.items():
        placeholder = placeholders.get(file_path, _NO_PLACEHOLDER)
        if build_paths := [path for path in paths if not path.startswith(placeholder)]:
            details = format_truncated_list(build_paths, 2)
            message = f"{file_path} contains a path of the build host: {details}"
            variable = "pcfiledir" if file_path.endswith(".pc") else "CMAKE_CURRENT_LIST_DIR"
            fix = f"make it relative to ${{{variable}}}"
            yield Finding(codes.BUILD_PATH, ERROR, message, fix, file_path)


@ARTIFACT_CHECKS.register
def check_library_search_paths(analysis: ArtifactAnalysis) -> Iterator[Finding]:
    placeholders = _get_prefix_placeholders(analysis.archive)
    for path, binary in analysis.inventory.binaries.items():
        check_paths = _check_macho_paths if binary.format is Format.MACH_O else _check_elf_paths
        yield from check_paths(binary, placeholders.get(path, _NO_PLACEHOLDER))


@ARTIFACT_CHECKS.register
def check_conda_manifest(analysis: ArtifactAnalysis) -> Iterator[Finding]:
    """An installer takes the paths from info/paths.json, and not from the archive's entries."""
    if not isinstance(package := analysis.archive, CondaPackage):
        return
    if unsafe_paths := package.list_unsafe_paths():
        details = format_truncated_list(unsafe_paths)
        message = f"info/paths.json lists a path outside the installation directory: {details}"
        yield Finding(codes.UNSAFE_PATH, ERROR, message, "do not install it", "info/paths.json")
    elif missing_paths := package.list_missing_paths():
        details = format_truncated_list(missing_paths)
        message = f"info/paths.json lists files that are missing from the archive: {details}"
        yield Finding(codes.UNREADABLE, ERROR, message, "rebuild it", missing_paths[0])


@ARTIFACT_CHECKS.register
def check_zstd_window(analysis: ArtifactAnalysis) -> Iterator[Finding]:
    if not isinstance(package := analysis.archive, CondaPackage):
        return
    if (window_size := package.get_zstd_window_size()) > _MAX_CONDA_ZSTD_WINDOW_BYTES:
        message = (
            f"conda cannot unpack it: its zstd window is {window_size >> 20} MiB, and conda's limit"
            f" is {_MAX_CONDA_ZSTD_WINDOW_BYTES >> 20} MiB"
        )
        yield Finding(codes.UNREADABLE, ERROR, message, "compress it with --long=27 or less")


def _get_prefix_placeholders(archive: Archive) -> dict[str, str]:
    """Return the build prefix that a conda installer replaces in each file.

    Like the paths in a `TextScan`, each has forward slashes and no drive letter.
    """
    entries = archive.path_entries if isinstance(archive, CondaPackage) else []
    placeholders = {}
    for entry in entries:
        placeholder = str(entry.get("prefix_placeholder") or _NO_PLACEHOLDER)
        placeholders[entry["_path"]] = _DRIVE_PATTERN.sub("", placeholder).replace("\\", "/")
    return placeholders


def _check_elf_paths(binary: Binary, placeholder: str) -> Iterator[Finding]:
    entries = (*binary.rpath, *(binary.runpath or ()))
    valid_entries = [
        entry
        for entry in entries
        if entry.startswith(("$ORIGIN", "${ORIGIN}", placeholder))
        or SYSTEM_PATH_PATTERN.match(entry)
    ]
    # In a non-empty search path, an empty entry means the working directory.
    build_paths = [entry or "." for entry in entries if entry not in valid_entries]
    if any(entries) and build_paths:
        rpath = ":".join(valid_entries) or "$ORIGIN"
        yield _create_search_path_finding(binary, build_paths, ["patchelf", "--set-rpath", rpath])


def _check_macho_paths(binary: Binary, placeholder: str) -> Iterator[Finding]:
    def is_build_path(path: str) -> bool:
        return not (path.startswith(("@", placeholder)) or _MACOS_SYSTEM_PATH_PATTERN.match(path))

    rpaths = list(filter(is_build_path, binary.rpath))
    libraries = [name for name in binary.needed if name.startswith("/") and is_build_path(name)]
    fix_command = ["install_name_tool"]
    for rpath in rpaths:
        fix_command += ["-delete_rpath", rpath]
    for name in libraries:
        fix_command += ["-change", name, f"@rpath/{posixpath.basename(name)}"]
    if rpaths or libraries:
        yield _create_search_path_finding(binary, rpaths + libraries, fix_command)


def _create_search_path_finding(
    binary: Binary, build_paths: list[str], fix_command: list[str]
) -> Finding:
    details = format_truncated_list(build_paths, 2)
    message = f"{binary.path} searches for libraries outside the package: {details}"
    fix = quote_shell_command(*fix_command, binary.path)
    return Finding(codes.BUILD_PATH, ERROR, message, fix, binary.path)
