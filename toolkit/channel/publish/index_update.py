"""Add packages and wheels to a channel's indexes without violating the yank invariant."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace

from toolkit.artifacts import CondaPackage
from toolkit.artifacts.build_metadata import read_build_spec
from toolkit.channel.dependencies.packages import BrokenDependency, find_transitively_broken
from toolkit.channel.dependencies.wheels import WheelGraph, format_build_id
from toolkit.channel.index.builds import Build, iter_builds
from toolkit.channel.index.channel_index import ChannelIndex, list_visible_subdirs
from toolkit.channel.index.patches import (
    PatchInstructions,
    read_patch_instructions,
    update_patch_instructions,
)
from toolkit.channel.index.repodata import (
    NOARCH,
    YANK_TABLE_KEY,
    Repodata,
    RepodataCache,
    add_entries,
    get_entries,
    get_section,
    get_yanked_identities,
    is_blocked,
    is_indexed,
    update_repodata,
    yank_entries,
)
from toolkit.channel.local_files import PackageFile, WheelFile
from toolkit.channel.storage.base import ChannelStore
from toolkit.channel.yank.errors import YankedDependencyError
from toolkit.core.context import Context
from toolkit.model.variant import LIBRARY_PACKAGE


class RepodataUpdate:
    """The addition of `packages` to a channel's `repodata.json` files.

    `apply_patches` applies the channel's patch instructions. A hosted service has none.
    """

    def __init__(
        self,
        repodata_cache: RepodataCache,
        packages: Sequence[PackageFile],
        *,
        apply_patches: bool = True,
    ) -> None:
        self._cache = repodata_cache
        self._packages = packages
        self._subdirs = list(dict.fromkeys(package.subdir for package in packages))
        patches_by_subdir = {
            subdir: read_patch_instructions(repodata_cache.reader, subdir)
            for subdir in (self._subdirs if apply_patches else ())
        }
        # By key. `is_yanked` means that the patch instructions remove the file.
        self._builds: dict[str, Build] = {}
        for package in packages:
            patches = patches_by_subdir.get(package.subdir) or PatchInstructions({})
            file_name = package.path.name
            entry = patches.apply(file_name, {**package.entry, **package.patch})
            is_removed = patches.is_removed(file_name)
            self._builds[package.key] = Build(package.subdir, file_name, entry, is_removed)
        self.blocked_causes: dict[str, str] = {}  # why `write` added a package as yanked, by key

    def validate(self) -> None:
        """Raise `YankedDependencyError` if a package depends on a yanked build."""
        if broken_by_key := self._find_broken_dependencies({}):
            raise YankedDependencyError(broken_by_key.values())

    def write(self, store: ChannelStore) -> None:
        """Index the packages, which must be stored already, in one conditional write per subdir.

        A package that depends on a yanked build is added as yanked. If it were omitted, the next
        indexer to run would find its file and make it available.
        """
        # Clients accept a directory as a channel only if it has noarch/repodata.json.
        for subdir in dict.fromkeys([NOARCH, *self._subdirs] if self._subdirs else []):
            update_repodata(store, subdir, functools.partial(self._add_entries, subdir))

    def _add_entries(self, subdir: str, repodata: Repodata) -> bool:
        if not (builds := self._list_new_builds(subdir, repodata)):
            return False
        self._cache = self._cache.reload()
        broken_by_key = self._find_broken_dependencies({subdir: repodata})
        yanked_identities = get_yanked_identities(repodata)
        excluded_names = {build.file_name for build in builds if build.is_yanked}
        excluded_names.difference_update(repodata["removed"])
        included_builds = [build for build in builds if build.file_name not in excluded_names]
        add_entries(repodata, {build.file_name: build.entry for build in included_builds})
        repodata["removed"] += sorted(excluded_names)
        # A yank of the build in the other package format applies to this one too.
        if names := [b.file_name for b in included_builds if b.identity in yanked_identities]:
            yank_entries(repodata, names)
        if names := [build.file_name for build in builds if build.key in broken_by_key]:
            yank_entries(repodata, names, is_blocked=True)
        for build in builds:
            if build.key in broken_by_key:
                self.blocked_causes[build.key] = str(broken_by_key[build.key])
            else:
                self.blocked_causes.pop(build.key, None)  # from an attempt that was retried
        return True

    def _list_new_builds(self, subdir: str, repodata: Repodata) -> list[Build]:
        """Return the builds of `subdir` that `repodata` does not list, or has only blocked."""
        entries, removed_names = get_entries(repodata), set(repodata["removed"])
        yank_table = repodata.get(YANK_TABLE_KEY, {})
        builds = (
            self._builds[package.key]
            for package in self._packages
            if package.subdir == subdir and not is_indexed(entries, package, self._cache.reader.url)
        )
        return [
            build
            for build in builds
            if build.file_name not in removed_names
            or is_blocked(yank_table.get(build.file_name, {}))
        ]

    def _find_broken_dependencies(
        self, repodata_overrides: Mapping[str, Repodata]
    ) -> dict[str, BrokenDependency]:
        """Return the new packages that depend on a yanked build, by key."""
        repodata_by_subdir = {
            subdir: repodata_overrides.get(subdir) or self._cache.get_repodata(subdir)
            for subdir in list_visible_subdirs(self._cache.reader, self._subdirs)
        }
        has_removals = any(repodata.get("removed") for repodata in repodata_by_subdir.values())
        if not (has_removals or any(build.is_yanked for build in self._builds.values())):
            return {}
        builds_by_key = {build.key: build for build in iter_builds(repodata_by_subdir)}
        yanked_identities = {
            subdir: get_yanked_identities(repodata)
            for subdir, repodata in repodata_by_subdir.items()
        }
        new_builds = []
        for key, build in self._builds.items():
            if key not in builds_by_key or is_blocked(builds_by_key[key].entry):
                is_excluded = build.is_yanked and key not in builds_by_key
                is_yanked = is_excluded or build.identity in yanked_identities[build.subdir]
                builds_by_key[key] = replace(build, is_yanked=is_yanked)
                if not is_yanked:
                    new_builds.append(builds_by_key[key])
        yanked = [build for build in builds_by_key.values() if build.is_yanked]
        available = [build for build in builds_by_key.values() if not build.is_yanked]
        return find_transitively_broken(new_builds, yanked, available)


def find_wheels_to_yank(
    context: Context, channel: ChannelIndex, new_wheels: Sequence[WheelFile]
) -> set[str]:
    """Return the keys of the `new_wheels` that belong to a yanked build, to index them as yanked.

    Raises `YankedDependencyError` if one of the others requires a yanked wheel.
    """
    if not new_wheels:
        return set()
    graph = WheelGraph(context, channel, new_wheels)
    wheels = [wheel for wheel in graph.get_local_wheels() if not wheel.is_yanked]
    wheels_to_yank = graph.add_shared_wheels(wheels, graph.find_wheels_of_yanked_builds(wheels))
    keys_to_yank = {wheel.key for wheel in wheels_to_yank}
    dependents = [wheel for wheel in wheels if wheel.key not in keys_to_yank]
    if broken_requirements := graph.find_broken_requirements(dependents, keys_to_yank):
        raise YankedDependencyError(broken_requirements, "No wheel was published.")
    return keys_to_yank & {wheel.key for wheel in new_wheels}


def reject_yanked_libraries(
    context: Context, channel: ChannelIndex, packages: Sequence[PackageFile]
) -> None:
    """Raise `YankedDependencyError` for a build that was yanked while it existed only as wheels.

    `repodata.json` has no entry for such a yank.
    """
    libraries = [package for package in packages if package.name == LIBRARY_PACKAGE]
    if libraries and (yanked_ids := WheelGraph(context, channel).find_yanked_build_ids()):
        for library in libraries:
            build_spec = read_build_spec(CondaPackage(library.path))
            if build_spec and format_build_id(build_spec) in yanked_ids:
                cause = f"{library.path.name} is the same build as a wheel"
                raise YankedDependencyError([cause])


def write_patch_instructions(store: ChannelStore, packages: Sequence[PackageFile]) -> None:
    """Add the patches of promoted `packages` to the store, so that conda-index preserves them."""
    patched_packages = [package for package in packages if package.patch]

    def add_instructions(subdir: str, document: Repodata) -> None:
        existing = PatchInstructions(document)
        for package in patched_packages:
            if package.subdir == subdir:
                file_name = package.path.name
                section = document.setdefault(get_section(file_name), {})
                section[file_name] = {**package.patch, **existing.get_patched_fields(file_name)}

    for subdir in dict.fromkeys(package.subdir for package in patched_packages):
        update_patch_instructions(store, subdir, functools.partial(add_instructions, subdir))
