"""Replace the installed builds that the private channel has yanked."""

from collections.abc import Sequence
from dataclasses import replace

from toolkit.conda.records import MatchSpec, RepoDataRecord
from toolkit.core.errors import InputError
from toolkit.install.environment import InstalledEnvironment
from toolkit.install.private_channel import PrivateChannel
from toolkit.install.request import InstallRequest
from toolkit.install.solver import Solution
from toolkit.model.packages import is_managed_package, is_onednn_package
from toolkit.model.variant import find_variant_for_build


def request_replacements(
    request: InstallRequest,
    yanked_records: Sequence[RepoDataRecord],
    environment: InstalledEnvironment,
    channel: PrivateChannel,
) -> InstallRequest:
    """Return `request` as if it also named each yanked package, which permits a downgrade.

    A package's earlier specs still apply if another build satisfies them.
    """
    for yanked_record in yanked_records:
        name, build = yanked_record.name.normalized, str(yanked_record.build)
        candidates = channel.list_records(name)
        previous_specs = [
            spec for spec in environment.requested_specs if spec.name.normalized == name
        ]
        if is_onednn_package(name):
            variant = find_variant_for_build(build, request.platform)
            variant_records = [
                record
                for record in candidates
                if find_variant_for_build(str(record.build), request.platform) == variant
            ]
            if not _has_match(variant_records, previous_specs):
                request = replace(request, is_onednn_explicit=True)
        elif name in request.package_names or (
            is_managed_package(name, build) and not previous_specs
        ):
            continue  # the solver is already free to replace it
        elif candidates:
            is_satisfiable = previous_specs and _has_match(candidates, previous_specs)
            specs = previous_specs if is_satisfiable else [MatchSpec(name)]
            request = replace(request, specs=(*request.specs, *specs))
        else:
            raise InputError(
                f"{yanked_record.file_name} is installed, but {channel.url} has yanked it and has "
                f"no other {name}. Remove it, or publish another build. Nothing was changed."
            )
    return request


def describe_replacements(
    yanked_records: Sequence[RepoDataRecord], solution: Solution
) -> list[str]:
    """Return a note on what `solution` does with each yanked package."""
    notes = []
    for yanked_record in yanked_records:
        record = solution.get(yanked_record.name.normalized)
        action = f"replaced by {record.version} {record.build}" if record else "removed"
        notes.append(f"{yanked_record.file_name} is yanked from the channel, and is {action}.")
    return notes


def _has_match(records: list[RepoDataRecord], specs: list[MatchSpec]) -> bool:
    """Return whether one of `records` matches all of `specs`."""
    return any(all(spec.matches(record) for spec in specs) for record in records)
