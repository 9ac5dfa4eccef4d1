"""Check for files that two installed packages own."""

from collections.abc import Iterator

from toolkit.artifacts import Directory, Package
from toolkit.artifacts.installed_packages import FileClaim
from toolkit.binary.library_names import LIBRARY_NAME_PATTERN
from toolkit.core.formatting import format_truncated_list
from toolkit.diagnose.analysis.input_analysis import Analysis
from toolkit.diagnose.analysis.inventory import HEADER_SUFFIXES, Inventory
from toolkit.diagnose.checks.registry import DOCTOR_CHECKS
from toolkit.findings import codes
from toolkit.findings.finding import ERROR, NOTE, SEVERITIES, WARNING, Finding


@DOCTOR_CHECKS.register
def check_file_conflicts(analysis: Analysis) -> Iterator[Finding]:
    """Yield one finding for each set of packages that share files."""
    file_tree = analysis.file_tree
    if not isinstance(file_tree, Directory):
        return
    severities_by_owners: dict[tuple[Package, ...], dict[str, str]] = {}
    for path, claims in file_tree.installed.conflicts.items():
        owners = tuple(dict.fromkeys(claim.package for claim in claims))
        severity = _get_severity(analysis.inventory, path, claims)
        severities_by_owners.setdefault(owners, {})[path] = severity
    for owners, severities in severities_by_owners.items():
        paths = sorted(severities, key=lambda path: SEVERITIES.index(severities[path]))
        message = (
            f"{' and '.join(map(str, owners))} each own {format_truncated_list(paths, 2)}: the last"
            " one installed overwrites the other's files, and uninstalling either deletes them"
        )
        current_owner = file_tree.get_owner(paths[0]) or owners[0]
        fix = (
            f"install them in separate environments. {paths[0]} is now the copy of {current_owner}"
        )
        yield Finding(codes.FILE_CONFLICT, severities[paths[0]], message, fix, paths[0])


def _get_severity(inventory: Inventory, path: str, claims: list[FileClaim]) -> str:
    """Namespace packages share an __init__.py, and some packages a LICENSE or tests/ by mistake."""
    digests = {claim.digest for claim in claims}
    may_differ = len(digests) > 1 or None in digests
    if path in inventory.binaries or LIBRARY_NAME_PATTERN.fullmatch(path):
        return ERROR if may_differ else WARNING
    is_source = path.endswith((*HEADER_SUFFIXES, ".py")) and not path.endswith("/__init__.py")
    return WARNING if is_source and may_differ else NOTE
