"""How a channel's wheels depend on its conda builds, and on each other."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from toolkit.artifacts import Wheel
from toolkit.artifacts.build_metadata import read_build_spec
from toolkit.channel.index.builds import Build, iter_builds
from toolkit.channel.index.channel_index import ChannelIndex
from toolkit.channel.index.download import open_package, open_wheel
from toolkit.channel.index.simple import IndexedWheel, to_indexed_wheel
from toolkit.channel.local_files import WheelFile, parse_requirements, read_wheel_metadata
from toolkit.conda.version_index import VersionIndex
from toolkit.core.context import Context
from toolkit.core.location import Location
from toolkit.core.parallel import run_in_parallel
from toolkit.model.build_spec import BuildSpec
from toolkit.model.build_string import BuildString
from toolkit.model.variant import LIBRARY_PACKAGE, find_variant_for_build, list_variants
from toolkit.network.request_errors import NotFoundError

_DEVEL_SUFFIX = "-devel"
# Each variant's name, by the suffix of its wheel's project name.
_VARIANTS_BY_SUFFIX = {
    f"-{canonicalize_name(variant.name)}": variant.name for variant in list_variants()
}
_Release = tuple[Version, str, str]  # version, build tag and platform


@dataclass(frozen=True)
class WheelSet:
    """The wheels that one run of `toolkit wheel` made for one platform."""

    base_name: str  # the metapackage's project name
    metapackages: list[IndexedWheel]
    devel_wheels: list[IndexedWheel]
    variant_wheels: list[IndexedWheel]


class BrokenRequirement(NamedTuple):
    dependent: IndexedWheel
    requirement: str
    dependency: IndexedWheel  # yanked

    def __str__(self) -> str:
        return f"{self.dependent.link.name} requires {self.requirement}"


class _LibraryGroup:
    """The `libonednn` builds of one platform, variant and version."""

    def __init__(self, builds: Iterable[Build]) -> None:
        self.builds_by_number: dict[int, list[Build]] = defaultdict(list)
        self.numbers = []  # sorted, with one element for each build
        for build in builds:
            number = BuildString(build.build_string).number
            self.builds_by_number[number].append(build)
            self.numbers.append(number)
        self.numbers.sort()


_LibraryGroups = dict[tuple[str, str, Version], _LibraryGroup]  # by platform, variant and version


class WheelGraph:
    """`local_wheels` are about to be published, and count as if `channel` had indexed them."""

    def __init__(
        self, context: Context, channel: ChannelIndex, local_wheels: Sequence[WheelFile] = ()
    ) -> None:
        self._channel = channel
        self._local_by_key = {wheel.key: wheel for wheel in local_wheels}
        self._local_by_project: dict[str, list[WheelFile]] = defaultdict(list)
        for wheel in local_wheels:
            self._local_by_project[wheel.name].append(wheel)
        self._projects = {*channel.projects, *self._local_by_project}
        self._wheels_by_project: dict[str, dict[str, IndexedWheel]] = {}
        self._releases_by_project: dict[str, dict[_Release, list[IndexedWheel]]] = {}
        self._libraries_by_platform: dict[str, _LibraryGroups] = {}
        self._build_specs_by_url = context.get_resource(_create_build_spec_cache)

    def get_local_wheels(self) -> list[IndexedWheel]:
        """Return `local_wheels` with the state that they have, or will have, in the channel."""
        return [self._get_wheels(wheel.name)[key] for key, wheel in self._local_by_key.items()]

    def find_wheel_sets(self, wheels: Iterable[IndexedWheel]) -> list[WheelSet]:
        """Return the sets that contain any of `wheels`."""
        wheel_sets = []
        set_ids = dict.fromkeys((_get_base_name(wheel), _get_release(wheel)) for wheel in wheels)
        for base_name, release in set_ids:
            variant_wheels = [
                wheel
                for suffix in _VARIANTS_BY_SUFFIX
                for wheel in self._get_release_wheels(base_name + suffix, release)
            ]
            if variant_wheels:
                metapackages = self._get_release_wheels(base_name, release)
                devel_wheels = self._get_release_wheels(base_name + _DEVEL_SUFFIX, release)
                wheel_sets.append(WheelSet(base_name, metapackages, devel_wheels, variant_wheels))
        return wheel_sets

    def has_library_package(self, wheel: IndexedWheel) -> bool:
        """Return whether the channel has a build, yanked or not, that `wheel` may bundle."""
        return _find_library_group(wheel, self._get_libraries(wheel.link.platform)) is not None

    def find_bundling_wheels(
        self, wheels: Iterable[IndexedWheel], builds: Iterable[Build]
    ) -> list[IndexedWheel]:
        """Return those of `wheels` that bundle the library of one of `builds`."""
        groups = _group_libraries(builds)
        return [
            wheel
            for wheel in wheels
            if (group := _find_library_group(wheel, groups)) and self._is_bundled(group, wheel)
        ]

    def find_wheels_of_yanked_builds(self, wheels: Sequence[IndexedWheel]) -> list[IndexedWheel]:
        """Return those of `wheels` that bundle the library of a yanked build."""
        variant_wheels = [wheel for wheel in wheels if get_variant_name(wheel)]
        repodata_by_subdir = {
            platform: repodata
            for platform in {wheel.link.platform for wheel in variant_wheels}
            if (repodata := self._channel.repodata_cache.get_repodata(platform)).get("removed")
        }
        yanked_builds = (build for build in iter_builds(repodata_by_subdir) if build.is_yanked)
        matches = self.find_bundling_wheels(variant_wheels, yanked_builds)
        if variant_wheels and (build_ids := self.find_yanked_build_ids()):
            matches += [wheel for wheel in variant_wheels if self.get_build_id(wheel) in build_ids]
        return matches

    def find_yanked_build_ids(self) -> set[str]:
        """Return the IDs of the builds that were yanked while the channel had only their wheels."""
        projects = filter(_get_variant_suffix, self._channel.projects)
        wheels = (wheel for project in projects for wheel in self._channel.get_wheels(project))
        return {build_id for wheel in wheels if (build_id := wheel.link.yanked_build_id)}

    def get_build_id(self, wheel: IndexedWheel) -> str:
        """Return the ID of the build that a variant's wheel bundles."""
        if build_spec := self._read_wheel_build_spec(wheel):
            return format_build_id(build_spec)
        return f"{wheel.link.platform}/{get_variant_name(wheel)}/{wheel.version}"

    def get_build_number(self, wheel: IndexedWheel) -> int:
        """Return the number of the build that a variant's wheel bundles. This may download it."""
        post_number = _get_post_number(wheel)
        build_spec = self._read_wheel_build_spec(wheel) if post_number else None
        return build_spec.build_number if build_spec else post_number

    def add_shared_wheels(
        self, wheels: Sequence[IndexedWheel], yanked_wheels: Sequence[IndexedWheel]
    ) -> list[IndexedWheel]:
        """Return `yanked_wheels`, plus the wheels to yank with them in the sets of `wheels`.

        The metapackage is yanked with any variant, because it pins each variant exactly, and pip
        installs a yanked wheel for an exact pin. The devel wheel is yanked with the last variant.
        """
        wheels_by_key = {wheel.key: wheel for wheel in yanked_wheels}
        for wheel_set in self.find_wheel_sets(wheels):
            yank_states = [
                wheel.is_yanked or wheel.key in wheels_by_key for wheel in wheel_set.variant_wheels
            ]
            if any(yank_states):
                wheels_by_key |= {wheel.key: wheel for wheel in wheel_set.metapackages}
            if all(yank_states):
                wheels_by_key |= {wheel.key: wheel for wheel in wheel_set.devel_wheels}
        return list(wheels_by_key.values())

    def find_broken_requirements(
        self,
        dependents: Sequence[IndexedWheel],
        keys_to_yank: Collection[str] = (),
        keys_to_unyank: Collection[str] = (),
    ) -> list[BrokenRequirement]:
        """Return each requirement that only yanked wheels satisfy, after the given changes."""
        keys_to_yank, keys_to_unyank = set(keys_to_yank), set(keys_to_unyank)

        def is_yanked_after(wheel: IndexedWheel) -> bool:
            return wheel.key in keys_to_yank or (
                wheel.is_yanked and wheel.key not in keys_to_unyank
            )

        @functools.cache
        def get_version_index(
            project: str, platform: str | None, is_yanked: bool
        ) -> VersionIndex[IndexedWheel]:
            pairs = (
                (wheel.version.public, wheel)
                for wheel in self._get_wheels(project).values()
                if is_yanked_after(wheel) == is_yanked
                and (platform in (None, wheel.link.platform) or _is_pure(wheel))
            )
            return VersionIndex(pairs, Version)

        @functools.cache
        def find_yanked_match(
            project: str, constraint: str, platform: str | None
        ) -> IndexedWheel | None:
            specifier = SpecifierSet(constraint, prereleases=True)

            def find_match(*, is_yanked: bool) -> IndexedWheel | None:
                version_index = get_version_index(project, platform, is_yanked)
                candidates = version_index.find_candidates(constraint)
                return next((wheel for wheel in candidates if wheel.version in specifier), None)

            match = find_match(is_yanked=True)
            return match if match and not find_match(is_yanked=False) else None

        broken_requirements = []
        metadata_files = run_in_parallel(self._read_metadata, dependents)
        for wheel, metadata in zip(dependents, metadata_files, strict=True):
            for requirement in parse_requirements(metadata):
                project, constraint = (
                    canonicalize_name(requirement.name),
                    str(requirement.specifier),
                )
                match = find_yanked_match(project, constraint, wheel.link.platform)
                if not match and _is_pure(wheel):
                    match = find_yanked_match(project, constraint, None)
                if match:
                    broken_requirements.append(
                        BrokenRequirement(wheel, project + constraint, match)
                    )
        return broken_requirements

    def _get_wheels(self, project: str) -> dict[str, IndexedWheel]:
        """Return the project's local and indexed wheels, by key."""
        if project not in self._wheels_by_project:
            wheels = list(map(to_indexed_wheel, self._local_by_project.get(project, ())))
            if project in self._projects:
                wheels += self._channel.get_wheels(project)
            self._wheels_by_project[project] = {wheel.key: wheel for wheel in wheels}
        return self._wheels_by_project[project]

    def _get_release_wheels(self, project: str, release: _Release) -> list[IndexedWheel]:
        if project not in self._releases_by_project:
            releases = self._releases_by_project[project] = {}
            for wheel in self._get_wheels(project).values():
                releases.setdefault(_get_release(wheel), []).append(wheel)
        return self._releases_by_project[project].get(release, [])

    def _get_libraries(self, platform: str) -> _LibraryGroups:
        if platform not in self._libraries_by_platform:
            builds = iter_builds({platform: self._channel.repodata_cache.get_repodata(platform)})
            self._libraries_by_platform[platform] = _group_libraries(builds)
        return self._libraries_by_platform[platform]

    def _is_bundled(self, group: _LibraryGroup, wheel: IndexedWheel) -> bool:
        """Return whether `wheel` bundles a build in `group`.

        If the file names are ambiguous, the build specs decide. Without one, the version does.
        """
        post_number = _get_post_number(wheel)
        all_builds = _find_library_group(wheel, self._get_libraries(wheel.link.platform)) or group
        candidate_numbers = [number for number in all_builds.numbers[:2] if number <= post_number]
        if not wheel.build_tag and candidate_numbers == [post_number]:
            return True  # the channel has no other build that the wheel could bundle
        if not (wheel_spec := self._read_wheel_build_spec(wheel)):
            return post_number in group.builds_by_number
        builds = group.builds_by_number.get(wheel_spec.build_number, ())
        build_specs = map(self._read_package_build_spec, builds)
        return any(not spec or spec.digest == wheel_spec.digest for spec in build_specs)

    def _read_wheel_build_spec(self, wheel: IndexedWheel) -> BuildSpec | None:
        reader = self._channel.reader
        if (url := reader.get_url(wheel.key)) not in self._build_specs_by_url:
            if local_wheel := self._local_by_key.get(wheel.key):
                self._build_specs_by_url[url] = read_build_spec(Wheel(local_wheel.path))
            else:
                with open_wheel(reader, wheel) as archive:
                    self._build_specs_by_url[url] = read_build_spec(archive)
        return self._build_specs_by_url[url]

    def _read_package_build_spec(self, build: Build) -> BuildSpec | None:
        reader = self._channel.reader
        if (url := reader.get_url(build.key)) not in self._build_specs_by_url:
            try:
                with open_package(reader, build) as package:
                    self._build_specs_by_url[url] = read_build_spec(package)
            except NotFoundError:  # the user deleted the yanked file, so its build number decides
                self._build_specs_by_url[url] = None
        return self._build_specs_by_url[url]

    def _read_metadata(self, wheel: IndexedWheel) -> bytes:
        if local_wheel := self._local_by_key.get(wheel.key):
            return local_wheel.metadata
        if (metadata := self._channel.reader.read(f"{wheel.key}.metadata")) is not None:
            return metadata
        if Location(wheel.link.href).is_url:
            return b""  # another server has the wheel
        with open_wheel(self._channel.reader, wheel) as archive:
            return read_wheel_metadata(archive)


def get_variant_name(wheel: IndexedWheel) -> str | None:
    """Return the variant that `wheel` bundles according to its project name, or None."""
    return _VARIANTS_BY_SUFFIX.get(_get_variant_suffix(wheel.project))


def format_build_id(spec: BuildSpec) -> str:
    """Return the ID that a wheel page stores for a yanked build."""
    return f"{spec.platform}/{spec.variant}/{spec.version}/{spec.build_number}/{spec.digest}"


def _get_variant_suffix(project: str) -> str:
    return next(filter(project.endswith, _VARIANTS_BY_SUFFIX), "")


def _get_base_name(wheel: IndexedWheel) -> str:
    return wheel.project.removesuffix(_get_variant_suffix(wheel.project) or _DEVEL_SUFFIX)


def _get_release(wheel: IndexedWheel) -> _Release:
    return wheel.version, wheel.build_tag, wheel.link.platform


def _get_post_number(wheel: IndexedWheel) -> int:
    """Return N of `.postN`, which is the highest build number in the wheel's set."""
    return wheel.version.post or 0


def _is_pure(wheel: IndexedWheel) -> bool:
    return wheel.link.name.endswith("-any.whl")


def _group_libraries(builds: Iterable[Build]) -> _LibraryGroups:
    groups: dict[tuple[str, str, Version], list[Build]] = defaultdict(list)
    for build in builds:
        name, version, build_string = build.identity
        if name == LIBRARY_PACKAGE and (variant := find_variant_for_build(build_string)):
            with contextlib.suppress(InvalidVersion):
                groups[build.subdir, variant.name, Version(version)].append(build)
    return {key: _LibraryGroup(group) for key, group in groups.items()}


def _find_library_group(wheel: IndexedWheel, groups: _LibraryGroups) -> _LibraryGroup | None:
    """Return the group that has a build which `wheel` may bundle, or None."""
    version = Version(wheel.version.base_version)
    group = groups.get((wheel.link.platform, get_variant_name(wheel) or "", version))
    return group if group and group.numbers[0] <= _get_post_number(wheel) else None


def _create_build_spec_cache(context: Context) -> dict[str, BuildSpec | None]:
    """The cache is keyed by URL, so that one command downloads no file twice."""
    return {}
