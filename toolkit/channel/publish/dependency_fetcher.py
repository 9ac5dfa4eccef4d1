"""Fetch the target's oneDNN builds that a new package or wheel could be installed with."""

from collections.abc import Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from toolkit.artifacts import Archive, CondaPackage, Wheel
from toolkit.channel.dependencies.packages import (
    BuildMatcher,
    get_dependency_name,
    try_parse_dependency,
)
from toolkit.channel.dependencies.wheels import get_variant_name
from toolkit.channel.index.builds import Build, iter_builds
from toolkit.channel.index.download import download_package, download_wheel
from toolkit.channel.index.simple import IndexedWheel
from toolkit.channel.publish.plan import Target
from toolkit.channel.publish.store_target import StoreTarget
from toolkit.model.packages import is_onednn_package
from toolkit.model.platforms import get_wheel_platform
from toolkit.model.variant import list_variants


class DependencyFetcher:
    """Each file is taken from `local_paths`, or else downloaded once to `download_directory`."""

    def __init__(
        self, target: Target, local_paths: Sequence[Path], download_directory: Path
    ) -> None:
        self._target = target
        self._cache = target.repodata_cache
        self._download_directory = download_directory
        self._local_paths = {f"{path.parent.name}/{path.name}": path for path in local_paths}
        self._matchers: dict[str, BuildMatcher] = {}  # of the available builds, by subdir

    def fetch_dependencies(self, archive: Archive) -> list[Path]:
        if isinstance(archive, CondaPackage):
            return list(map(self._fetch_build, self._find_onednn_builds(archive)))
        if isinstance(archive, Wheel):
            return list(map(self._fetch_wheel, self._find_variant_wheels(archive)))
        return []

    def _find_onednn_builds(self, archive: CondaPackage) -> list[Build]:
        """Return the target's oneDNN builds that `archive` allows, directly or transitively."""
        subdir = archive.package.platforms[0]
        if subdir not in self._matchers:
            builds = iter_builds({subdir: self._cache.get_repodata(subdir)})
            self._matchers[subdir] = BuildMatcher(build for build in builds if not build.is_yanked)
        builds_by_name: dict[str, Build] = {}
        dependencies = list(archive.package.depends)
        for dependency in dependencies:  # the loop appends to this list
            name = get_dependency_name(dependency)
            if is_onednn_package(name) and (spec := try_parse_dependency(dependency)):
                for build in self._matchers[subdir].iter_matches(name, [spec]):
                    if build.file_name not in builds_by_name:
                        builds_by_name[build.file_name] = build
                        dependencies += build.depends
        return list(builds_by_name.values())

    def _find_variant_wheels(self, archive: Wheel) -> list[IndexedWheel]:
        """Return the target's variant wheels that `archive` allows, also through a metapackage."""
        if not isinstance(self._target, StoreTarget):
            return []
        channel, platform = self._target.channel, get_wheel_platform(archive.package.platforms)
        suffixes = ["", *(f"-{variant.name}" for variant in list_variants(platform))]
        wheels = []
        for requirement in archive.read_requirements():
            projects = {canonicalize_name(requirement.name + suffix) for suffix in suffixes}
            wheels += [
                wheel
                for project in sorted(projects.intersection(channel.projects))
                for wheel in channel.get_wheels(project)
                if get_variant_name(wheel)
                and wheel.link.platform == platform
                and not wheel.is_yanked
                and requirement.specifier.contains(wheel.version, prereleases=True)
            ]
        return wheels

    def _fetch_build(self, build: Build) -> Path:
        path = self._local_paths.get(build.key, self._download_directory / build.key)
        if path.exists():
            return path
        repodata = self._cache.get_repodata(build.subdir)
        return download_package(self._cache.reader, build, self._download_directory, repodata)

    def _fetch_wheel(self, wheel: IndexedWheel) -> Path:
        if (path := self._download_directory / wheel.key).exists():
            return path
        return download_wheel(self._cache.reader, wheel, self._download_directory)
