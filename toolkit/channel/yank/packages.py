"""Select the conda packages to yank or unyank, and write the change to `repodata.json`."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from toolkit.artifacts.package_set import is_exact_pin
from toolkit.channel.dependencies.packages import (
    BuildMatcher,
    get_dependency_name,
    iter_broken_dependencies,
    try_parse_dependency,
)
from toolkit.channel.index.builds import Build, iter_builds
from toolkit.channel.index.channel_index import ChannelIndex, list_visible_subdirs
from toolkit.channel.index.download import open_package
from toolkit.channel.index.patches import PatchInstructions, read_patch_instructions
from toolkit.channel.index.repodata import (
    NOARCH,
    YANK_TABLE_KEY,
    BuildIdentity,
    Entry,
    Repodata,
    add_entries,
    get_entries,
    is_blocked,
    parse_file_name,
    update_repodata,
    yank_entries,
)
from toolkit.channel.local_files import read_package_file
from toolkit.channel.storage.base import ChannelReader, ChannelStore
from toolkit.channel.yank.errors import YankRejectedError
from toolkit.conda.match_spec import UserMatchSpec
from toolkit.core.errors import InputError
from toolkit.model.packages import is_onednn_package

_Node = tuple[str, BuildIdentity]  # a subdir, and a build in either package format


def select_builds(channel: ChannelIndex, spec: UserMatchSpec, is_yank: bool) -> list[Build]:
    """Return the builds that `spec` matches and their siblings, in the state before the change.

    Raises `YankRejectedError` if the change would break a dependency.
    """
    builds = _add_siblings(channel, _find_matches(channel, spec))
    if not is_yank:
        subdirs = {build.subdir for build in builds}
        patches = {subdir: read_patch_instructions(channel.reader, subdir) for subdir in subdirs}
        builds = [_prepare_unyank(channel.reader, build, patches[build.subdir]) for build in builds]
    _validate_dependencies(builds, channel.builds, is_yank)
    return builds


def set_builds_yanked(
    store: ChannelStore, channel: ChannelIndex, builds: Sequence[Build], is_yank: bool
) -> None:
    """Yank or unyank `builds`, in one conditional write for each subdir."""
    # Dependents are yanked first and unyanked last, and those in another subdir are mostly noarch.
    subdirs = sorted(
        dict.fromkeys(build.subdir for build in builds),
        key=lambda subdir: (subdir == NOARCH) != is_yank,
    )

    def move_entries(subdir: str, repodata: Repodata) -> bool:
        # This runs inside the conditional write, so it sees what was published since the selection.
        subdir_builds = [build for build in builds if build.subdir == subdir]
        if not (file_names := _list_names_to_move(repodata, subdir_builds, is_yank)):
            return False
        # After the first write it is too late to reject, and `YankEnforcer` resolves a conflict.
        if subdir == subdirs[0]:
            cache = channel.repodata_cache.reload()
            repodata_by_subdir = {
                name: repodata if name == subdir else cache.get_repodata(name)
                for name in list_visible_subdirs(store, subdirs)
            }
            _validate_dependencies(builds, list(iter_builds(repodata_by_subdir)), is_yank)
        if is_yank:
            yank_entries(repodata, file_names)
        else:
            entries = {build.file_name: build.entry for build in subdir_builds}
            add_entries(repodata, {name: entries[name] for name in file_names})
        return True

    for subdir in subdirs:
        update_repodata(store, subdir, functools.partial(move_entries, subdir))


def _find_matches(channel: ChannelIndex, spec: UserMatchSpec) -> list[Build]:
    def get_location_fields(build: Build) -> Entry:
        url = channel.reader.get_url(build.key)
        return {"fn": build.file_name, "url": url, "subdir": build.subdir}

    return [
        build
        for build in channel.builds
        if spec.matches_name(build.name)
        and spec.matches_entry(build.record, build.entry | get_location_fields(build))
    ]


def _add_siblings(channel: ChannelIndex, matches: Sequence[Build]) -> list[Build]:
    """Return `matches`, their other package formats, and the other outputs of their oneDNN builds.

    Those outputs pin each other exactly, so none is usable without the others.
    """
    versions = {build.version for build in matches if is_onednn_package(build.name)}
    onednn_builds = [
        build
        for build in channel.builds
        if build.version in versions and is_onednn_package(build.name)
    ]
    neighbors = _create_pin_graph(channel.reader, onednn_builds)
    pending_nodes = [(build.subdir, build.identity) for build in matches]
    visited_nodes = set()
    while pending_nodes:
        if (node := pending_nodes.pop()) not in visited_nodes:
            visited_nodes.add(node)
            pending_nodes += neighbors[node]
    builds = (build for build in channel.builds if (build.subdir, build.identity) in visited_nodes)
    return sorted(builds, key=lambda build: build.key)


def _create_pin_graph(reader: ChannelReader, builds: Sequence[Build]) -> dict[_Node, list[_Node]]:
    """Return the undirected graph of the exact pins between the oneDNN packages `builds`."""
    matchers = {
        subdir: BuildMatcher(build for build in builds if build.subdir == subdir)
        for subdir in {build.subdir for build in builds}
    }
    neighbors: dict[_Node, list[_Node]] = defaultdict(list)
    for build in builds:
        dependencies = build.depends
        if not build.entry and reader.compute_sha256(build.key):
            dependencies = _read_entry(reader, build).get("depends", ())
        for dependency in filter(is_exact_pin, dependencies):
            name = get_dependency_name(dependency)
            if is_onednn_package(name) and (pin := try_parse_dependency(dependency)):
                for pinned in matchers[build.subdir].iter_matches(name, [pin]):
                    neighbors[build.subdir, build.identity].append((pinned.subdir, pinned.identity))
                    neighbors[pinned.subdir, pinned.identity].append((build.subdir, build.identity))
    return neighbors


def _read_entry(reader: ChannelReader, build: Build) -> Entry:
    """Read the entry from the package, for a build that another tool has removed."""
    with open_package(reader, build) as package:
        return read_package_file(package).entry


def _prepare_unyank(reader: ChannelReader, build: Build, patches: PatchInstructions) -> Build:
    """Return `build` with the entry to restore. Its file must be the one that was indexed."""
    if not build.is_yanked:
        return build
    stored_sha256 = reader.compute_sha256(build.key)
    if not stored_sha256 or build.entry.get("sha256", stored_sha256) != stored_sha256:
        raise InputError(
            f"cannot unyank {reader.get_url(build.key)}: the file is missing or corrupt. Restore "
            "it first. Nothing was changed."
        )
    entry = build.entry or _read_entry(reader, build)
    return replace(build, entry=patches.apply(build.file_name, entry))


def _validate_dependencies(
    builds: Sequence[Build], all_builds: Sequence[Build], is_yank: bool
) -> None:
    """Raise `YankRejectedError` if yanking or unyanking `builds` would break a dependency."""
    selected = {(build.subdir, build.file_name) for build in builds}
    others = [build for build in all_builds if (build.subdir, build.file_name) not in selected]
    available = [build for build in others if not build.is_yanked]
    if is_yank:
        yanked = [build for build in builds if not build.is_yanked]
        broken = list(iter_broken_dependencies(available, yanked, available))
    else:
        yanked = [build for build in others if build.is_yanked]
        broken = list(iter_broken_dependencies(builds, yanked, [*available, *builds]))
    if broken:
        raise YankRejectedError(broken, is_yank=is_yank)


def _list_names_to_move(repodata: Repodata, builds: Sequence[Build], is_yank: bool) -> list[str]:
    """Return the file names of `builds` that are not yet in the requested state."""
    entries = get_entries(repodata)
    if not is_yank:
        return [build.file_name for build in builds if build.file_name not in entries]
    identities, yank_table = {build.identity for build in builds}, repodata.get(YANK_TABLE_KEY, {})
    return [
        *(name for name in entries if parse_file_name(name) in identities),
        *(build.file_name for build in builds if is_blocked(yank_table.get(build.file_name, {}))),
    ]
