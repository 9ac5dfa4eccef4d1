"""Match dependencies against a channel's builds, and find the dependencies that a yank breaks."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from toolkit.channel.index.builds import Build
from toolkit.channel.index.repodata import NOARCH
from toolkit.conda.records import InvalidMetadataError, MatchSpec, Version, parse_dependency
from toolkit.conda.version_index import VersionIndex

_NAME_PATTERN = re.compile(r"\s*([\w.-]*)")
_LITERAL_BUILD_STRING_PATTERN = re.compile(r"[\w.+]+")
# A package name with a build string, or with None for all builds of that name.
_GroupKey = tuple[str, str | None]


class BrokenDependency(NamedTuple):
    dependent: Build
    dependency: Build  # yanked

    def __str__(self) -> str:
        return f"{self.dependent.file_name} requires {self.dependency.file_name}"


class BuildMatcher:
    """Finds the builds that match specs, in logarithmic time for pins and narrow ranges."""

    def __init__(self, builds: Iterable[Build]) -> None:
        self._groups: dict[_GroupKey, list[Build]] = defaultdict(list)
        self._version_indexes: dict[_GroupKey, VersionIndex[Build]] = {}
        for build in builds:
            name, _, build_string = build.identity
            self._groups[name.lower(), None].append(build)
            self._groups[name.lower(), build_string.lower()].append(build)

    def iter_matches(self, name: str, specs: Sequence[MatchSpec]) -> Iterator[Build]:
        """Yield the builds of the package `name` that match all of `specs`, newest first."""
        build_patterns = (spec.build.lower() for spec in specs if spec.build)
        key = name, next(filter(_LITERAL_BUILD_STRING_PATTERN.fullmatch, build_patterns), None)
        if key not in self._version_indexes:
            pairs = ((str(build.record.version), build) for build in self._groups.get(key, ()))
            self._version_indexes[key] = VersionIndex(pairs, Version)
        constraint = ",".join(str(spec.version or "*") for spec in specs)
        for build in self._version_indexes[key].find_candidates(constraint):
            if all(spec.matches(build.record) for spec in specs):
                yield build


def iter_broken_dependencies(
    dependents: Iterable[Build], yanked: Sequence[Build], available: Iterable[Build]
) -> Iterator[BrokenDependency]:
    """Yield each dependency that a build in `yanked` satisfies, and none in `available` does."""
    if not yanked:
        return
    yanked_names = {build.name.lower() for build in yanked}
    alternatives = [build for build in available if build.name.lower() in yanked_names]
    yanked_subdirs = sorted({build.subdir for build in yanked})
    get_name = functools.cache(get_dependency_name)

    @functools.cache
    def get_matchers(platform: str) -> list[BuildMatcher]:
        return [
            BuildMatcher(build for build in builds if build.subdir in (platform, NOARCH))
            for builds in (yanked, alternatives)
        ]

    @functools.cache
    def find_yanked_match(name: str, spec_texts: tuple[str, ...], subdir: str) -> Build | None:
        if specs := [spec for spec in map(try_parse_dependency, spec_texts) if spec]:
            for platform in yanked_subdirs if subdir == NOARCH else [subdir]:
                yanked_matcher, available_matcher = get_matchers(platform)
                match = next(yanked_matcher.iter_matches(name, specs), None)
                if match and not next(available_matcher.iter_matches(name, specs), None):
                    return match
        return None

    for dependent in dependents:
        for name in sorted(yanked_names.intersection(map(get_name, dependent.depends))):
            # One build must satisfy all the specs that the dependent has for this name.
            all_texts = (*dependent.depends, *(dependent.entry.get("constrains") or ()))
            spec_texts = tuple(text for text in all_texts if get_name(text) == name)
            if match := find_yanked_match(name, spec_texts, dependent.subdir):
                yield BrokenDependency(dependent, match)


def find_transitively_broken(
    dependents: Sequence[Build], yanked: Sequence[Build], available: Sequence[Build]
) -> dict[str, BrokenDependency]:
    """Like `iter_broken_dependencies`, but each broken dependent counts as yanked too.

    The result is keyed by the dependent's key.
    """
    broken_by_key: dict[str, BrokenDependency] = {}
    while newly_broken := list(iter_broken_dependencies(dependents, yanked, available)):
        broken_by_key |= {broken.dependent.key: broken for broken in newly_broken}
        yanked = [*yanked, *(broken.dependent for broken in newly_broken)]
        dependents = [build for build in dependents if build.key not in broken_by_key]
        available = [build for build in available if build.key not in broken_by_key]
    return broken_by_key


def get_dependency_name(dependency: str) -> str:
    match = _NAME_PATTERN.match(dependency)
    assert match
    return match[1].lower()


def try_parse_dependency(dependency: str) -> MatchSpec | None:
    """Return None for an invalid dependency, which no solver could use either."""
    try:
        return parse_dependency(dependency)
    except InvalidMetadataError:
        return None
