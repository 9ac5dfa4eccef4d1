"""Check that every allowed build of a oneDNN or BLAS dependency has the needed symbols."""

from collections.abc import Iterator

from toolkit.core.formatting import format_truncated_list
from toolkit.diagnose.analysis.dependency_symbols import (
    DependencyAnalysis,
    ExternalLibrary,
    LibraryProvider,
)
from toolkit.diagnose.checks.release.registries import DEPENDENCY_CHECKS
from toolkit.findings import codes
from toolkit.findings.finding import ERROR, WARNING, Finding


@DEPENDENCY_CHECKS.register
def check_external_libraries(analysis: DependencyAnalysis) -> Iterator[Finding]:
    for library in analysis.libraries:
        yield from _report_incompatible_builds(library)
        for provider in library.providers:
            if provider.is_readable:
                yield from _report_missing_symbols(library, provider)
            elif library.is_onednn:  # a BLAS is often a symlink into yet another package
                message = (
                    f"the symbols were not checked: {library.name} is unreadable in"
                    f" {provider.archive.path}"
                )
                fix = "download or build that package again"
                yield Finding(codes.CHECK_SKIPPED, WARNING, message, fix)


@DEPENDENCY_CHECKS.register
def check_unresolved_libraries(analysis: DependencyAnalysis) -> Iterator[Finding]:
    if analysis.requires_providers and (names := analysis.unresolved_libraries):
        message = (
            f"its symbols were not checked: no dependency with {format_truncated_list(names)} is"
            " among the given files or in its directory"
        )
        fix = "verify it with the oneDNN package or wheels that it needs, or pass --no-consumers"
        yield Finding(codes.CHECK_SKIPPED, WARNING, message, fix)


def _report_incompatible_builds(library: ExternalLibrary) -> Iterator[Finding]:
    paths = [binary.path for binary in library.dependents]
    for archive, sonames in library.incompatible_builds.items():
        message = (
            f"{format_truncated_list(paths, 2)} needs {library.name}, but the requirements allow"
            f" {archive.path.name}, which has {format_truncated_list(sonames)}"
        )
        fix = f"rebuild it against {archive.package}, or exclude that release"
        yield Finding(codes.LIBRARY_MISSING, ERROR, message, fix, paths[0])


def _report_missing_symbols(
    library: ExternalLibrary, provider: LibraryProvider
) -> Iterator[Finding]:
    for symbols in provider.missing_symbols:
        binary = symbols.dependent
        # For any other library, the executable that loads it may define the symbol.
        is_error = symbols.is_attributed or binary.is_extension or binary.is_executable
        message = (
            f"{binary.path} needs {format_truncated_list(symbols.names)}, which is missing from"
            f" {library.name} in {provider.archive.path.name}"
        )
        package = provider.archive.package
        fix = f"rebuild it against {package}, or require a build that has the symbol"
        severity = ERROR if is_error else WARNING
        yield Finding(codes.SYMBOL_MISSING, severity, message, fix, binary.path)
