"""Preserve installed builds that are meant for another host, such as one with a GPU."""

from collections.abc import Collection, Iterable

from toolkit.conda.records import MatchSpec, PackageRecord
from toolkit.conda.virtual_packages import (
    OVERRIDABLE_NAMES,
    get_virtual_package_overrides,
    get_virtual_packages,
)
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.model.platforms import PLATFORMS


def reject_host_dependent_removals(
    context: Context,
    removed_records: Iterable[PackageRecord],
    requested_names: Collection[str],
    platform: str,
) -> None:
    """Reject the removal of an unrequested package whose virtual package this host is missing.

    An override, even an empty one, describes the target host, so it permits the removal.
    """
    requirements = [
        (record, MatchSpec(dependency))
        for record in removed_records
        for dependency in record.depends
        if dependency.startswith("__") and record.name.normalized not in requested_names
    ]
    if not requirements:
        return
    detected_names = {*OVERRIDABLE_NAMES} - get_virtual_package_overrides(context).keys()
    host_records = [
        PackageRecord(package.name.normalized, str(package.version), package.build_string, 0, "")
        for package in get_virtual_packages({}, is_native=PLATFORMS[platform].is_host)
    ]
    for record, spec in requirements:
        name = spec.name.normalized.removeprefix("__")
        if name in detected_names and not any(map(spec.matches, host_records)):
            raise InputError(
                f"the install would replace {record.name.normalized} {record.version} "
                f"{record.build}, which requires {spec}, and this host does not provide that. To "
                f"preserve it, set CONDA_OVERRIDE_{name.upper()} to the target host's value. To "
                "replace it, pass it as a SPEC. Nothing was changed."
            )
