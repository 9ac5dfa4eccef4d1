"""Yank or unyank the builds and wheels that match a spec. No package file is modified.

A subdir changes in one write, which also preserves the yanked entries. Every step is idempotent, so
running a killed command again completes it.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from toolkit.channel.index.builds import Build
from toolkit.channel.index.channel_index import ChannelIndex, read_channel_index
from toolkit.channel.index.simple import set_wheels_yanked
from toolkit.channel.storage.base import ChannelStore
from toolkit.channel.yank.enforcer import YankEnforcer
from toolkit.channel.yank.packages import select_builds, set_builds_yanked
from toolkit.channel.yank.wheels import WheelSelection, select_wheels
from toolkit.conda.match_spec import UserMatchSpec
from toolkit.core.context import Context
from toolkit.core.errors import InputError, ToolkitError
from toolkit.core.formatting import format_truncated_list
from toolkit.core.results import Result


@dataclass(frozen=True)
class YankResult(Result):
    target: str
    withdrawn: bool  # true for yank, false for unyank
    dry_run: bool
    changed: list[str]  # paths in the channel
    unchanged: list[str]  # the matches that were already in the requested state
    notes: list[str]


def set_yanked(
    context: Context, store: ChannelStore, spec: UserMatchSpec, is_yank: bool, *, dry_run: bool
) -> YankResult:
    """Yank the builds that match `spec`, with their siblings and wheels, or else unyank them."""
    spec = spec.require_channel(store.url)
    if spec.fields == {"name": "*"}:
        raise InputError("'*' is not a conda spec for one package or build: it matches every file.")
    channel = read_channel_index(store)
    builds, wheel_selection = _select_files(context, channel, spec, is_yank)
    blocked_causes: dict[str, str] = {}
    if not dry_run:
        store.prepare_to_publish()
        with store.lock():
            if channel.has_changed():
                channel = channel.reload()
                builds, wheel_selection = _select_files(context, channel, spec, is_yank)
            blocked_causes = _write_changes(
                context, store, channel, builds, wheel_selection, is_yank
            )
    old_states = {build.key: build.is_yanked for build in builds}
    old_states |= {wheel.key: wheel.is_yanked for wheel in wheel_selection.wheels}
    causes = [blocked_causes[key] for key in old_states if key in blocked_causes]
    if causes and not is_yank:
        raise ToolkitError(
            f"{format_truncated_list(causes)}, which another command has just yanked, so it stays "
            "yanked."
        )
    return YankResult(
        target=store.url,
        withdrawn=is_yank,
        dry_run=dry_run,
        changed=[key for key, was_yanked in old_states.items() if was_yanked != is_yank],
        unchanged=[key for key, was_yanked in old_states.items() if was_yanked == is_yank],
        notes=wheel_selection.notes + (_create_fallback_notes(builds, channel) if is_yank else []),
    )


def _select_files(
    context: Context, channel: ChannelIndex, spec: UserMatchSpec, is_yank: bool
) -> tuple[list[Build], WheelSelection]:
    builds = select_builds(channel, spec, is_yank)
    wheel_selection = select_wheels(context, channel, spec, builds, is_yank)
    if not (builds or wheel_selection.wheels):
        raise InputError(
            f"nothing in {channel.reader.url} matches {spec}. See toolkit channel list."
        )
    return builds, wheel_selection


def _write_changes(
    context: Context,
    store: ChannelStore,
    channel: ChannelIndex,
    builds: Sequence[Build],
    wheel_selection: WheelSelection,
    is_yank: bool,
) -> dict[str, str]:
    """Return why each file was yanked because of a concurrent command, by key."""
    set_builds_yanked(store, channel, builds, is_yank)
    written_names: dict[str, set[str]] = defaultdict(set)
    for build in builds:
        written_names[build.subdir].add(build.file_name)
    enforcer = YankEnforcer(context, store, channel)
    enforcer.enforce_on_packages(written_names, is_unyank=not is_yank)
    set_wheels_yanked(store, wheel_selection.wheels, is_yank, wheel_selection.build_ids)
    build_keys = [build.key for build in builds]
    enforcer.enforce_on_wheels(wheel_selection.wheels, yanked_build_keys=build_keys)
    return enforcer.blocked_causes


def _create_fallback_notes(yanked_builds: Sequence[Build], channel: ChannelIndex) -> list[str]:
    """Strict priority excludes a public package only while this channel has a build of its name."""
    yanked_file_names = {build.file_name for build in yanked_builds}
    remaining_names = {
        build.name
        for build in channel.builds
        if not (build.is_yanked or build.file_name in yanked_file_names)
    }
    if not (missing_names := sorted({build.name for build in yanked_builds} - remaining_names)):
        return []
    return [
        f"no build of {format_truncated_list(missing_names)} remains in this channel, so conda and "
        "mamba may install a public one."
    ]
