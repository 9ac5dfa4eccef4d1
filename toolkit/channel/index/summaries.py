"""`channeldata.json` and `repodata.jlap`, which summarize the index instead of listing entries."""

import hashlib
import json
from collections.abc import Callable, Collection, Sequence
from typing import Any

from toolkit.channel.index.builds import Build
from toolkit.channel.index.repodata import REPODATA_FILE, parse_file_name, serialize_repodata

_JLAP_DIGEST_SIZE = 32


def update_jlap(old_data: bytes, repodata_data: bytes) -> bytes:
    """Return a JLAP file that identifies `repodata_data` as the latest `repodata.json`.

    The file has no patches, so a client with an older index downloads the complete one.
    """
    latest_hash = hashlib.blake2b(repodata_data, digest_size=_JLAP_DIGEST_SIZE).hexdigest()
    if any(latest_hash.encode() in line for line in old_data.splitlines()[-2:-1]):
        return old_data
    initial_key = bytes(_JLAP_DIGEST_SIZE)
    footer = json.dumps({"url": REPODATA_FILE, "latest": latest_hash})
    checksum = hashlib.blake2b(footer.encode(), key=initial_key, digest_size=_JLAP_DIGEST_SIZE)
    return "\n".join([initial_key.hex(), footer, checksum.hexdigest()]).encode()


def update_channeldata(
    old_data: bytes,
    builds: Sequence[Build],
    changed_keys: Collection[str],
    get_run_exports: Callable[[Build], dict[str, Any] | None],
) -> bytes:
    """Update the summary of each package that has a yanked build or a file in `changed_keys`."""
    document = json.loads(old_data)
    changed_versions = {parse_file_name(key.partition("/")[2])[:2] for key in changed_keys}
    names = {build.name for build in builds if build.is_yanked}
    names |= {name for name, _ in changed_versions}
    available_builds: dict[str, list[Build]] = {name: [] for name in sorted(names)}
    for build in builds:
        if not build.is_yanked and build.name in names:
            available_builds[build.name].append(build)
    summaries = document.setdefault("packages", {})
    for name, package_builds in available_builds.items():
        if not package_builds:
            summaries.pop(name, None)
            continue
        package_builds.sort(
            key=lambda build: (build.record.version, build.entry.get("timestamp") or 0)
        )
        latest_builds = {build.version: build for build in package_builds}
        summary = summaries.setdefault(name, {})
        run_exports = summary.get("run_exports") or {}
        for version, build in latest_builds.items():
            if (name, version) in changed_versions:
                run_exports[version] = get_run_exports(build)
        summary["run_exports"] = {
            version: run_exports[version] for version in latest_builds if run_exports.get(version)
        }
        summary["version"] = package_builds[-1].version
        summary["subdirs"] = sorted({build.subdir for build in package_builds})
        document["subdirs"] = sorted({*document.get("subdirs", ()), *summary["subdirs"]})
    return old_data if document == json.loads(old_data) else serialize_repodata(document)
