"""The toolchain that a package's SBOM records, and a channel that pins a build to it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from toolkit.channel.index.subset import write_subset_index
from toolkit.conda import environments
from toolkit.conda.public_channel import CONDA_FORGE, CONDA_FORGE_URL, get_public_channel
from toolkit.conda.records import RepoDataRecord
from toolkit.core.context import Context
from toolkit.core.errors import InputError
from toolkit.core.formatting import format_truncated_list
from toolkit.model.platforms import PLATFORMS, get_host_platform

PinnedBuild = tuple[str, str, str]  # a conda package's name, version and build string
SYSROOT_PACKAGE_PREFIXES = ("sysroot_", "kernel-headers_")


def parse_toolchain(sbom: Mapping[str, Any]) -> list[PinnedBuild]:
    """Return the tools in `sbom` that come from conda-forge, which are those with a hash."""
    pins = []
    for tool in sbom["metadata"]["tools"]["components"]:
        properties = {entry["name"]: entry["value"] for entry in tool["properties"]}
        if tool.get("hashes"):
            pins.append((tool["name"], tool["version"], properties["onednn-toolkit:build"]))
    return list(dict.fromkeys(pins))


def write_pinned_channel(
    context: Context, directory: Path, pins: Sequence[PinnedBuild], platform: str
) -> None:
    """Write a channel that lists only `pins`, and so hides those packages' other builds.

    Pins in the recipe would have the same effect, but would change the recipe in the package.
    """
    subdirs = list(dict.fromkeys([platform, get_host_platform()]))
    names = sorted({name for name, _, _ in pins})
    available_records = environments.list_public_records(context, names, *subdirs, "noarch")
    available_builds = set(map(_get_pinned_build, available_records))
    if missing_builds := [" ".join(pin) for pin in pins if pin not in available_builds]:
        raise InputError(
            f"--like cannot install the recorded toolchain: {CONDA_FORGE} no longer lists "
            f"{format_truncated_list(missing_builds)}."
        )
    records = [record for record in available_records if _get_pinned_build(record) in pins]
    if PLATFORMS[platform].is_emulated:
        # The tests' emulator needs a newer sysroot. The build selects its sysroot by version.
        pinned_versions = {(name, version) for name, version, _ in pins}
        records += [
            record
            for record in available_records
            if record.name.normalized.startswith(SYSROOT_PACKAGE_PREFIXES)
            and _get_pinned_build(record)[:2] not in pinned_versions
        ]
    builder_url = get_public_channel(context).get_builder_url()
    for record in records:
        record.url = record.url.replace(CONDA_FORGE_URL, builder_url, 1)
    for subdir in subdirs:
        write_subset_index(directory, records, subdir)


def _get_pinned_build(record: RepoDataRecord) -> PinnedBuild:
    return record.name.normalized, str(record.version), str(record.build)
