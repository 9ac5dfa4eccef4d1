"""Find the archives that an installer could select for an artifact's dependencies."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from toolkit.artifacts import Archive, CondaPackage, CorruptArtifactError, PackageSet, Wheel
from toolkit.artifacts.discovery import scan_directory
from toolkit.artifacts.package import normalize_distribution_name
from toolkit.artifacts.package_set import ArchiveT, matches_spec
from toolkit.artifacts.wheel import KIT_DIRECTORY_PREFIX
from toolkit.core.location import Location
from toolkit.model.platforms import get_wheel_platform
from toolkit.model.runtime_requirements import parse_package_name
from toolkit.model.variant import list_variants

# Takes a package or wheel, and returns its possible dependencies from an additional source.
DependencyFetcher = Callable[[Archive], Iterable[Path]]


class DependencySearch:
    """Searches the siblings in `packages`, and the files that `fetch_dependencies` returns."""

    def __init__(self, packages: PackageSet, fetch_dependencies: DependencyFetcher | None) -> None:
        # `doctor` imports this module for `requires_kit`, and needs no index parser.
        from toolkit.artifacts.channel_index import read_yanked_names

        self._packages = packages
        self._fetch_dependencies = fetch_dependencies
        self._read_yanked_names = functools.cache(read_yanked_names)
        self._open_package_set = functools.cache(PackageSet)

    def iter_conda_builds(self, package: CondaPackage) -> Iterator[list[CondaPackage]]:
        """Yield lists of the builds that `package` allows, in order of precedence.

        The first has the siblings and the fetched files. Each later one is from a local channel
        that `package` was built against.
        """
        yield _deduplicate_by_file_name(
            build
            for source in self._iter_sources(package)
            for build in self._list_allowed_builds(package, source)
        )
        for channel_path in _list_build_channels(package):
            paths = tuple(scan_directory(channel_path / package.package.platforms[0]).archives)
            yield self._list_allowed_builds(package, self._open_package_set(paths))

    def find_kit_wheels(self, wheel: Wheel) -> list[Wheel]:
        """Return the toolkit's wheels that `wheel` allows. `load()` may select any variant."""
        return _deduplicate_by_file_name(
            kit_wheel
            for source in self._iter_sources(wheel)
            for kit_wheel in _iter_kit_wheels(wheel, source)
        )

    def _iter_sources(self, archive: Archive) -> Iterator[PackageSet]:
        yield self._packages
        if self._fetch_dependencies and (paths := tuple(self._fetch_dependencies(archive))):
            yield self._open_package_set(paths)

    def _list_allowed_builds(self, package: CondaPackage, source: PackageSet) -> list[CondaPackage]:
        match_specs = (*package.package.depends, *package.package.constrains)

        def is_allowed(build: CondaPackage) -> bool:
            is_yanked = build.path.name in self._read_yanked_names(build.path.parent)
            return not is_yanked and all(
                matches_spec(match_spec, build.package)
                for match_spec in match_specs
                if parse_package_name(match_spec) == build.package.name
            )

        return source.find_dependencies(package, is_allowed=is_allowed)


def requires_kit(wheel: Wheel, packages: PackageSet) -> bool:
    """Return whether `wheel` is a third-party wheel that requires wheels from `toolkit wheel`.

    `--wheel-name` can give those any name, so they are also recognized by their extras and by
    their variant suffixes.
    """
    if not wheel.packages or not wheel.requirement_names or _is_kit_wheel(wheel):
        return False
    variants = list_variants(get_wheel_platform(wheel.package.platforms))
    extras = {variant.runtime.name for variant in variants} | {"mklml", "cblas"}
    suffixes = tuple(normalize_distribution_name(f"-{variant.name}") for variant in variants)
    default_name = normalize_distribution_name(KIT_DIRECTORY_PREFIX)
    for requirement in wheel.read_requirements():
        name = normalize_distribution_name(requirement.name)
        if name == default_name or name.endswith(suffixes) or extras & requirement.extras:
            return True
        if any(map(_is_kit_wheel, packages.find_siblings(wheel, name))):
            return True
    return False


def _deduplicate_by_file_name(archives: Iterable[ArchiveT]) -> list[ArchiveT]:
    return list({archive.path.name: archive for archive in archives}.values())


def _list_build_channels(package: CondaPackage) -> list[Path]:
    """Return the `file://` channels that conda-build or rattler-build listed in info/about.json."""
    try:
        channels = package.about.get("channels")
    except CorruptArtifactError:
        return []
    channel_paths = []
    for channel in channels if isinstance(channels, list) else []:
        location = Location(str(channel))
        if location.is_url and location.is_local:
            # The URL is untrusted: it may contain NUL, or lead to a symlink loop.
            with contextlib.suppress(ValueError, RuntimeError, OSError):
                channel_paths.append(location.to_path(strict=False))
    return channel_paths


def _iter_kit_wheels(wheel: Wheel, packages: PackageSet) -> Iterator[Wheel]:
    """Yield each sibling from `toolkit wheel` that satisfies a requirement, or is its variant."""
    platform = get_wheel_platform(wheel.package.platforms)
    suffixes = [normalize_distribution_name(variant.name) for variant in list_variants(platform)]
    for requirement in wheel.read_requirements():
        name = normalize_distribution_name(requirement.name)
        for distribution_name in name, *(f"{name}-{suffix}" for suffix in suffixes):
            for sibling in packages.find_siblings(wheel, distribution_name):
                if (
                    isinstance(sibling, Wheel)
                    and _is_kit_wheel(sibling)
                    and get_wheel_platform(sibling.package.platforms) == platform
                    and requirement.specifier.contains(sibling.package.version, prereleases=True)
                ):
                    yield sibling


def _is_kit_wheel(archive: Archive) -> bool:
    try:
        return isinstance(archive, Wheel) and bool(archive.packages and archive.kit)
    except CorruptArtifactError:
        return False
