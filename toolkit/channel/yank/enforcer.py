"""Enforce the invariant that no yanked build, no wheel of it and no dependent of it is available.

Each writer validates the invariant inside its conditional write. That write covers only one file,
and a bucket has no lock, so each writer also runs the enforcer afterwards. If two writers race on
different files, at least the later one sees both writes here, and yanks the violations.
"""

import functools
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from toolkit.channel.dependencies.packages import find_transitively_broken
from toolkit.channel.dependencies.wheels import WheelGraph
from toolkit.channel.index.channel_index import ChannelIndex
from toolkit.channel.index.derived_files import DerivedFileUpdater
from toolkit.channel.index.repodata import (
    YANK_TABLE_KEY,
    Repodata,
    ensure_repodata,
    get_entries,
    read_yank_log,
    update_repodata,
    yank_entries,
)
from toolkit.channel.index.simple import IndexedWheel, set_wheels_yanked
from toolkit.channel.local_files import WheelFile
from toolkit.channel.storage.base import ChannelStore
from toolkit.core import progress
from toolkit.core.context import Context


class YankEnforcer:
    """`channel` is any earlier read of `store`, whose parsed indexes are reused."""

    def __init__(self, context: Context, store: ChannelStore, channel: ChannelIndex) -> None:
        self._context = context
        self._store = store
        self.channel = channel  # the latest read
        self.blocked_causes: dict[str, str] = {}  # why each dependent was yanked, by key
        self._newly_yanked_keys: set[str] = set()  # builds whose wheels have not been checked

    def enforce_on_packages(
        self,
        written_names: Mapping[str, Collection[str]],
        local_paths: Mapping[str, Path] | None = None,
        *,
        is_unyank: bool = False,
    ) -> None:
        """Yank broken dependents, and update the derived index files of every subdir.

        `written_names` has the file names whose entries the caller has just written, by subdir.
        """
        changed_names = self._yank_broken_packages()
        for subdir, file_names in written_names.items():
            changed_names.setdefault(subdir, set()).update(file_names)
        updater = DerivedFileUpdater(self._store, local_paths, self.channel.repodata_cache)
        for subdir, repodata in self.channel.repodata_by_subdir.items():
            if yank_table := repodata.get(YANK_TABLE_KEY):
                unlogged_names = yank_table.keys() - read_yank_log(self._store, subdir).keys()
                self._newly_yanked_keys |= {f"{subdir}/{name}" for name in unlogged_names}
                if subdir not in changed_names:  # another indexer may have reverted the yanks
                    ensure_repodata(self._store, subdir)
            if changed_names.get(subdir) or yank_table is not None:
                unyanked_names = written_names.get(subdir, ()) if is_unyank else ()
                updater.update_subdir(subdir, changed_names.get(subdir, ()), unyanked_names)
        updater.update_channeldata()

    def enforce_on_wheels(
        self,
        written_wheels: Sequence[IndexedWheel],
        local_wheels: Sequence[WheelFile] = (),
        yanked_build_keys: Collection[str] = (),
    ) -> None:
        """Check `written_wheels` against all yanks, and all other wheels against the new yanks."""
        new_yank_keys = {*self._newly_yanked_keys, *yanked_build_keys}
        if not (written_wheels or new_yank_keys):
            return
        channel = self.channel.reload()
        graph = WheelGraph(self._context, channel, local_wheels)
        written_keys = {wheel.key for wheel in written_wheels}
        reloaded_wheels = [
            wheel
            for project in dict.fromkeys(wheel.project for wheel in written_wheels)
            for wheel in channel.get_wheels(project)
            if wheel.key in written_keys
        ]
        violations = graph.find_wheels_of_yanked_builds(_exclude_yanked(reloaded_wheels))
        if new_yank_keys:
            builds = [b for b in channel.builds if b.is_yanked and b.key in new_yank_keys]
            violations += graph.find_bundling_wheels(_exclude_yanked(channel.wheels), builds)
        violations = graph.add_shared_wheels([*reloaded_wheels, *violations], violations)
        wheels_to_yank = {wheel.key: wheel for wheel in _exclude_yanked(violations)}
        for wheel in wheels_to_yank.values():
            progress.log_notice(f"{wheel.link.name} is yanked too, because its build is yanked.")
        has_yanks = wheels_to_yank or any(wheel.is_yanked for wheel in reloaded_wheels)
        dependents = channel.wheels if has_yanks else reloaded_wheels
        while broken_wheels := self._find_broken_wheels(graph, dependents, wheels_to_yank):
            wheels_to_yank |= {wheel.key: wheel for wheel in broken_wheels}
            dependents = channel.wheels
        sorted_wheels = sorted(wheels_to_yank.values(), key=lambda wheel: wheel.project)
        set_wheels_yanked(self._store, sorted_wheels, is_yanked=True)

    def _find_broken_wheels(
        self, graph: WheelGraph, wheels: Sequence[IndexedWheel], keys_to_yank: Collection[str]
    ) -> list[IndexedWheel]:
        """Return the available `wheels` that require a wheel that the toolkit yanks."""
        dependents = [wheel for wheel in _exclude_yanked(wheels) if wheel.key not in keys_to_yank]
        broken_wheels = []
        for broken in graph.find_broken_requirements(dependents, keys_to_yank):
            if broken.dependency.key in keys_to_yank or broken.dependency.link.is_yanked_by_toolkit:
                broken_wheels.append(broken.dependent)
                self._record_blocked(broken.dependent.key, str(broken))
        return broken_wheels

    def _yank_broken_packages(self) -> dict[str, set[str]]:
        """Yank each dependent of a yanked build, and return their file names by subdir."""
        yanked_names: dict[str, set[str]] = {}
        while True:
            channel = self.channel = self.channel.reload()
            yank_tables = {
                subdir: repodata.get(YANK_TABLE_KEY, {})
                for subdir, repodata in channel.repodata_by_subdir.items()
            }
            if not any(yank_tables.values()):
                return yanked_names
            yanked = [
                build
                for build in channel.builds
                if build.is_yanked and build.file_name in yank_tables[build.subdir]
            ]
            available = [build for build in channel.builds if not build.is_yanked]
            broken_names: dict[str, set[str]] = defaultdict(set)
            for key, broken in find_transitively_broken(available, yanked, available).items():
                broken_names[broken.dependent.subdir].add(broken.dependent.file_name)
                self._record_blocked(key, str(broken))
            if not broken_names:
                return yanked_names
            for subdir, file_names in broken_names.items():
                update_repodata(self._store, subdir, functools.partial(_block_entries, file_names))
                yanked_names.setdefault(subdir, set()).update(file_names)

    def _record_blocked(self, key: str, cause: str) -> None:
        self.blocked_causes[key] = cause
        progress.log_notice(f"{cause}, which is yanked, so it is yanked too.")


def _exclude_yanked(wheels: Sequence[IndexedWheel]) -> list[IndexedWheel]:
    return [wheel for wheel in wheels if not wheel.is_yanked]


def _block_entries(file_names: set[str], repodata: Repodata) -> bool:
    if available_names := file_names & get_entries(repodata).keys():
        yank_entries(repodata, available_names, is_blocked=True)
    return bool(available_names)
