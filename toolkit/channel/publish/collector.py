"""Collect the files to publish: those that the user requested, and their managed dependencies."""

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from toolkit.artifacts import Archive, CondaPackage, PackageSet
from toolkit.artifacts.package_set import get_build_sort_key
from toolkit.channel.dependencies.packages import BuildMatcher
from toolkit.channel.index.builds import Build, iter_builds
from toolkit.channel.index.channel_index import list_visible_subdirs
from toolkit.channel.index.repodata import NOARCH, RepodataCache
from toolkit.channel.local_files import (
    LocalFile,
    PackageFile,
    WheelFile,
    parse_requirements,
    read_local_file,
)
from toolkit.channel.promote import SourceChannels, log_read_errors, log_yanked_files
from toolkit.conda.records import InvalidMetadataError, MatchSpec, parse_dependency
from toolkit.conda.version_index import VersionIndex
from toolkit.core.errors import InputError
from toolkit.model.packages import is_managed_package
from toolkit.model.runtimes import MUTEX_PACKAGE, OPENMP_RUNTIMES

_CONDA_FORGE_MUTEX_SPECS = [
    runtime.mutex_spec
    for runtime in OPENMP_RUNTIMES
    if runtime.mutex_spec and not runtime.dependency_recipes
]


def collect_files(
    paths: Sequence[Path], source_channels: SourceChannels, target_repodata: RepodataCache
) -> list[LocalFile]:
    """Return the files in `paths` and their managed dependencies, dependencies first.

    Files that their source channel has yanked are skipped.
    """
    package_set = PackageSet(paths)
    for scan in package_set.directory_scans.values():
        log_read_errors(scan.read_errors)
    archives = package_set.archives
    requested = [archive for archive in archives if not source_channels.is_yanked(archive.path)]
    log_yanked_files([archive.path.name for archive in set(archives).difference(requested)])
    collector = _Collector(package_set, requested, source_channels, target_repodata)
    for archive in requested:
        collector.visit(archive)
    return source_channels.exclude_yanked_wheels(collector.files)


class _Collector:
    """A depth-first traversal of dependencies. An archive's siblings are in the same directory."""

    def __init__(
        self,
        package_set: PackageSet,
        requested_archives: Sequence[Archive],
        source_channels: SourceChannels,
        target_repodata: RepodataCache,
    ) -> None:
        self._package_set = package_set
        self._requested_archives = set(requested_archives)
        self._source_channels = source_channels
        self._target_repodata = target_repodata
        self._visited_archives: set[Archive] = set()
        self._files_by_key: dict[str, LocalFile] = {}
        self._resolved_specs: set[tuple[Path, str, str]] = set()  # directory, subdir and spec
        self._target_matchers: dict[tuple[str, str, bool], BuildMatcher] = {}
        self._sibling_matchers: dict[tuple[Path, str, str], _SiblingMatcher] = {}
        self._sibling_wheels: dict[tuple[Path, str], VersionIndex[tuple[int, Archive]]] = {}
        self.files: list[LocalFile] = []  # each after its dependencies

    def visit(self, archive: Archive) -> None:
        if archive in self._visited_archives:
            return
        self._visited_archives.add(archive)
        file = read_local_file(archive)
        if isinstance(file, PackageFile):
            file = replace(file, patch=self._source_channels.get_patch(file))
        first_file = self._files_by_key.setdefault(file.key, file)
        if first_file.sha256 != file.sha256:
            raise InputError(
                f"{first_file.path} and {file.path} have the same name and different content."
            )
        if first_file is not file:
            return
        if isinstance(file, WheelFile):
            for dependency in self._find_wheel_dependencies(archive, file):
                self.visit(dependency)
        else:
            for spec_text in _list_managed_dependencies(file):
                key = archive.path.absolute().parent, file.subdir, spec_text
                if key not in self._resolved_specs:  # otherwise its matches are already visited
                    for dependency in self._resolve_dependency(archive, spec_text):
                        self.visit(dependency)
                    self._resolved_specs.add(key)
        self.files.append(file)

    def _resolve_dependency(self, dependent: Archive, spec_text: str) -> Sequence[Archive]:
        """Return the packages to publish for one dependency.

        Requested packages have priority, then the target's, and then the siblings of `dependent`.
        """
        spec, subdir = parse_dependency(spec_text), dependent.package.platforms[0]
        name = spec.name.normalized
        key = dependent.path.absolute().parent, subdir, name
        if key not in self._sibling_matchers:
            siblings = self._list_siblings(dependent, name)
            self._sibling_matchers[key] = _SiblingMatcher(siblings, subdir)
        matches = self._sibling_matchers[key].find_matches(spec)
        if requested := [package for package in matches if package in self._requested_archives]:
            return requested
        if self._has_target_match(subdir, spec, is_yanked=False):
            return []
        if matches:
            return matches if name == MUTEX_PACKAGE else [max(matches, key=get_build_sort_key)]
        if self._has_target_match(subdir, spec, is_yanked=True):
            return []  # the check for yanked dependencies reports the cause
        raise InputError(
            f"{dependent.path.name} requires {spec}, which is neither in the same directory nor "
            "in the target. Publish from the output directory of `toolkit build`."
        )

    def _has_target_match(self, subdir: str, spec: MatchSpec, *, is_yanked: bool) -> bool:
        """Return whether the target has a match of `spec` that is visible from `subdir`."""
        name, cache = spec.name.normalized, self._target_repodata
        if (key := (subdir, name, is_yanked)) not in self._target_matchers:
            subdirs = list_visible_subdirs(cache.reader, [subdir])
            builds = iter_builds({visible: cache.get_repodata(visible) for visible in subdirs})
            # The prefix test avoids parsing the name of every file in a large channel.
            self._target_matchers[key] = BuildMatcher(
                build
                for build in builds
                if build.is_yanked == is_yanked and build.file_name.startswith(name)
            )
        return any(self._target_matchers[key].iter_matches(name, [spec]))

    def _find_wheel_dependencies(self, dependent: Archive, wheel: WheelFile) -> list[Archive]:
        """Return the sibling wheels named `WHEEL_NAME-*` that `wheel` or its extras require."""
        archives_by_name: dict[str, Archive] = {}
        for requirement in parse_requirements(wheel.metadata):
            project, specifier = canonicalize_name(requirement.name), requirement.specifier
            if project.startswith(f"{wheel.name}-"):
                version_index = self._index_sibling_wheels(dependent, project)
                # In the order of the siblings, the requested ones come first.
                for _, sibling in sorted(version_index.find_candidates(str(specifier))):
                    if specifier.contains(sibling.package.version, prereleases=True):
                        archives_by_name.setdefault(sibling.path.name, sibling)
        return list(archives_by_name.values())

    def _index_sibling_wheels(
        self, dependent: Archive, project: str
    ) -> VersionIndex[tuple[int, Archive]]:
        """Each item is a wheel with its position among the siblings."""
        if (key := (dependent.path.absolute().parent, project)) not in self._sibling_wheels:
            pairs = []
            for position, sibling in enumerate(self._list_siblings(dependent, project)):
                if not isinstance(sibling, CondaPackage):
                    with contextlib.suppress(InvalidVersion):  # no specifier matches it
                        pairs.append((Version(sibling.package.version).public, (position, sibling)))
            self._sibling_wheels[key] = VersionIndex(pairs, Version)
        return self._sibling_wheels[key]

    def _list_siblings(self, archive: Archive, name: str) -> list[Archive]:
        siblings = self._package_set.find_siblings(archive, name)
        return [
            sibling for sibling in siblings if not self._source_channels.is_yanked(sibling.path)
        ]


class _SiblingMatcher:
    """Matches specs against the readable conda packages that are visible from `subdir`."""

    def __init__(self, archives: Sequence[Archive], subdir: str) -> None:
        self._archives_by_key: dict[str, list[CondaPackage]] = defaultdict(list)
        builds_by_key = {}
        for archive in archives:
            if isinstance(archive, CondaPackage) and archive.packages:
                package = archive.package
                if package.platforms[0] == subdir or NOARCH in (package.platforms[0], subdir):
                    stem = f"{package.name}-{package.version}-{package.build}"
                    entry = {"build_number": archive.get_index_integer("build_number")}
                    build = Build(package.platforms[0], stem, entry)
                    builds_by_key[build.key] = build
                    self._archives_by_key[build.key].append(archive)
        self._matcher = BuildMatcher(builds_by_key.values())

    def find_matches(self, spec: MatchSpec) -> list[CondaPackage]:
        """Return the matches, oldest first."""
        builds = reversed(list(self._matcher.iter_matches(spec.name.normalized, [spec])))
        return [archive for build in builds for archive in self._archives_by_key[build.key]]


def _list_managed_dependencies(package: PackageFile) -> list[str]:
    """Return the dependencies of `package` that no public channel can satisfy."""
    depends: Any = package.patch.get("depends", package.entry.get("depends"))
    try:
        specs = {text: parse_dependency(text) for text in depends or ()}
    except (InvalidMetadataError, TypeError) as error:
        raise InputError(f"{package.path} has a dependency that is not valid: {error}") from None
    spec_texts = [
        text for text, spec in specs.items() if is_managed_package(spec.name.normalized, spec.build)
    ]
    if package.name == MUTEX_PACKAGE and is_managed_package(MUTEX_PACKAGE, package.entry["build"]):
        # Under strict priority the managed mutex hides conda-forge's, so their copies go with it.
        return _CONDA_FORGE_MUTEX_SPECS + spec_texts
    return spec_texts
