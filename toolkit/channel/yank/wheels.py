"""Select the wheels to yank or unyank together with a set of builds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from toolkit.channel.dependencies.wheels import WheelGraph, get_variant_name
from toolkit.channel.index.builds import Build
from toolkit.channel.index.channel_index import ChannelIndex
from toolkit.channel.index.simple import IndexedWheel
from toolkit.channel.yank.errors import YankRejectedError
from toolkit.conda.match_spec import UserMatchSpec
from toolkit.core.context import Context
from toolkit.model.build_string import BuildString
from toolkit.model.variant import LIBRARY_PACKAGE, ONEDNN_PACKAGE


@dataclass(frozen=True)
class WheelSelection:
    wheels: list[IndexedWheel]  # in the order in which to write them
    notes: list[str]
    build_ids: dict[str, str]  # by wheel key, for the builds that the channel has only as wheels


def select_wheels(
    context: Context,
    channel: ChannelIndex,
    spec: UserMatchSpec,
    builds: Sequence[Build],
    is_yank: bool,
) -> WheelSelection:
    """Select the wheels that bundle `builds` or match `spec`, and the shared wheels of their sets.

    Raises `YankRejectedError` if the change would break a requirement.
    """
    graph = WheelGraph(context, channel)
    matches = [wheel for wheel in channel.wheels if _matches_bundled_build(spec, wheel, graph)]
    build_ids = {wheel.key: graph.get_build_id(wheel) for wheel in matches} if is_yank else {}
    matches += [wheel for wheel in channel.wheels if _matches_project(spec, wheel)]
    matches += graph.find_bundling_wheels(channel.wheels, builds)
    selected = {wheel.key: wheel for wheel in matches}
    notes = []
    for wheel_set in graph.find_wheel_sets(matches):
        related_wheels = []
        other_yank_states = [
            wheel.is_yanked for wheel in wheel_set.variant_wheels if wheel.key not in selected
        ]
        if any(wheel.key in selected for wheel in wheel_set.metapackages):
            related_wheels = [*wheel_set.devel_wheels, *wheel_set.variant_wheels]
        else:
            # The metapackage pins each variant exactly, and pip installs a pinned yanked wheel.
            if is_yank or not any(other_yank_states):
                related_wheels += wheel_set.metapackages
            if not is_yank or all(other_yank_states):
                related_wheels += wheel_set.devel_wheels
            if wheel_set.metapackages and is_yank and not all(other_yank_states):
                notes.append(
                    f"{wheel_set.base_name} {wheel_set.variant_wheels[0].version} is yanked for "
                    "every variant, because its extras pin the yanked one. pip installs an older "
                    "version, unless exactly this one is requested."
                )
        selected |= {wheel.key: wheel for wheel in related_wheels}
    if is_yank:
        _validate_yank(graph, channel, selected)
    else:
        _validate_unyank(graph, channel, selected, builds)
    # A metapackage's name sorts first: it is yanked before its variants, and unyanked after them.
    wheels = sorted(selected.values(), key=lambda wheel: wheel.project, reverse=not is_yank)
    return WheelSelection(wheels, notes, build_ids)


def _matches_project(spec: UserMatchSpec, wheel: IndexedWheel) -> bool:
    names = (wheel.project.replace("-", separator) for separator in "-_.")
    return any(
        _matches_stem(spec, wheel, f"{name}-{wheel.version}-{wheel.build_tag or 0}")
        for name in filter(spec.matches_name, names)
    )


def _matches_bundled_build(spec: UserMatchSpec, wheel: IndexedWheel, graph: WheelGraph) -> bool:
    """Match a build that the channel has only as `wheel`, which does not record the hash."""
    name = next(filter(spec.matches_name, (ONEDNN_PACKAGE, LIBRARY_PACKAGE)), None)
    if not (name and (variant := get_variant_name(wheel))) or graph.has_library_package(wheel):
        return False

    def format_stem(build_number: int) -> str:
        build_string = BuildString.from_parts(variant, number=build_number)
        return f"{name}-{wheel.version.base_version}-{build_string}"

    # Reading the build number downloads the wheel, so the other fields are matched first.
    other_fields = {
        key: value for key, value in spec.fields.items() if key not in ("build", "build_number")
    }
    if not _matches_stem(UserMatchSpec(other_fields), wheel, format_stem(0)):
        return False
    return _matches_stem(spec, wheel, format_stem(graph.get_build_number(wheel)))


def _matches_stem(spec: UserMatchSpec, wheel: IndexedWheel, stem: str) -> bool:
    """Return whether `spec` matches a conda package named `stem` on the platform of `wheel`."""
    return spec.matches(Build(wheel.link.platform, stem, {}).record)


def _validate_yank(
    graph: WheelGraph, channel: ChannelIndex, selected: Mapping[str, IndexedWheel]
) -> None:
    """Each requirement of every other available wheel must remain satisfiable."""
    if not (keys_to_yank := {key for key, wheel in selected.items() if not wheel.is_yanked}):
        return
    others = [wheel for wheel in channel.wheels if not (wheel.is_yanked or wheel.key in selected)]
    broken_after = graph.find_broken_requirements(others, keys_to_yank)
    broken_before = {
        (broken.dependent.key, broken.requirement)
        for broken in graph.find_broken_requirements([broken.dependent for broken in broken_after])
    }
    if causes := [
        broken
        for broken in broken_after
        if (broken.dependent.key, broken.requirement) not in broken_before
    ]:
        raise YankRejectedError(causes, is_yank=True)


def _validate_unyank(
    graph: WheelGraph,
    channel: ChannelIndex,
    selected: Mapping[str, IndexedWheel],
    builds: Sequence[Build],
) -> None:
    """No selected wheel may bundle or require anything that stays yanked."""
    wheels = [wheel for wheel in selected.values() if wheel.is_yanked]
    build_keys = {build.key for build in builds}
    still_yanked = (b for b in channel.builds if b.is_yanked and b.key not in build_keys)
    causes = [
        f"{wheel.link.name} bundles a build of {LIBRARY_PACKAGE}"
        for wheel in graph.find_bundling_wheels(wheels, still_yanked)
    ]
    causes += map(str, graph.find_broken_requirements(wheels, keys_to_unyank=selected))
    if causes:
        raise YankRejectedError(causes, is_yank=False)
