"""The checks of `verify --against`: incompatible changes since an older release."""

from collections.abc import Iterator

from toolkit.core.formatting import format_truncated_list, format_version
from toolkit.diagnose.analysis.release import ReleaseComparison
from toolkit.diagnose.checks.release.registries import COMPARISON_CHECKS
from toolkit.findings import codes
from toolkit.findings.finding import ERROR, WARNING, Finding

_LINKER_SYMBOLS = frozenset({"_init", "_fini", "_end", "_edata", "__bss_start"})
_REMOVAL_FIX = "restore them, or release this as a new major version"


@COMPARISON_CHECKS.register
def check_removed_headers(comparison: ReleaseComparison) -> Iterator[Finding]:
    old_headers, new_headers = comparison.old_interface.headers, comparison.new_interface.headers
    if paths := sorted(old_headers[key] for key in old_headers.keys() - new_headers.keys()):
        message = (
            f"{len(paths)} headers of {comparison.old_release_name} were removed:"
            f" {format_truncated_list(paths)}"
        )
        yield Finding(codes.HEADERS_REMOVED, ERROR, message, _REMOVAL_FIX)


@COMPARISON_CHECKS.register
def check_removed_symbols(comparison: ReleaseComparison) -> Iterator[Finding]:
    """A weak symbol may be removed: it is inline or template code, which each consumer compiles."""
    symbols = set(comparison.old_interface.iter_exports(include_weak=False)) - _LINKER_SYMBOLS
    symbols.difference_update(comparison.new_interface.iter_exports(include_weak=True))
    if symbols:
        names = sorted(symbols, key=lambda name: (name.startswith("_"), name))
        message = (
            f"{len(symbols)} symbols that {comparison.old_release_name} exported were removed:"
            f" {format_truncated_list(names)}"
        )
        yield Finding(codes.SYMBOLS_REMOVED, ERROR, message, _REMOVAL_FIX)


@COMPARISON_CHECKS.register
def check_changed_runtime(comparison: ReleaseComparison) -> Iterator[Finding]:
    old_runtimes = sorted(comparison.old_interface.runtimes)
    new_runtimes = sorted(comparison.new_interface.runtimes)
    if old_runtimes != new_runtimes:
        message = (
            f"the runtime changed from {format_truncated_list(old_runtimes) or 'none'} in"
            f" {comparison.old_release_name} to {format_truncated_list(new_runtimes) or 'none'}"
        )
        yield Finding(codes.RUNTIME_CHANGED, ERROR, message, "release it as a separate variant")


@COMPARISON_CHECKS.register
def check_raised_glibc(comparison: ReleaseComparison) -> Iterator[Finding]:
    old_glibc = comparison.old_interface.min_glibc[:2]
    new_glibc = comparison.new_interface.min_glibc[:2]
    if old_glibc and new_glibc > old_glibc:
        message = (
            f"the minimum glibc version increased from {format_version(old_glibc)} in"
            f" {comparison.old_release_name} to {format_version(new_glibc)}"
        )
        fix = f"build against glibc {format_version(old_glibc)}"
        yield Finding(codes.GLIBC_RAISED, ERROR, message, fix)


@COMPARISON_CHECKS.register
def check_unreadable_parts(comparison: ReleaseComparison) -> Iterator[Finding]:
    parts = [
        *comparison.old_interface.unreadable_parts,
        *comparison.new_interface.unreadable_parts,
        *comparison.unreadable_paths,
    ]
    if parts:
        message = (
            f"the comparison with {comparison.old_archive.path.name} could not read"
            f" {format_truncated_list(parts)}"
        )
        fix = "compare complete artifacts, each in one directory with the packages that it pins"
        yield Finding(codes.NOT_COMPARED, WARNING, message, fix)
