"""The packages and wheels that a user specified, and their siblings in the same channel."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from toolkit.artifacts.archive import Archive
from toolkit.artifacts.conda_package import CondaPackage
from toolkit.artifacts.discovery import (
    DirectoryScan,
    get_archive_class,
    open_archive,
    scan_directory,
)
from toolkit.artifacts.file_tree import CorruptArtifactError
from toolkit.artifacts.package import Package, normalize_distribution_name
from toolkit.artifacts.wheel import Wheel
from toolkit.core.errors import InputError
from toolkit.model.runtime_requirements import parse_package_name

ArchiveT = TypeVar("ArchiveT", bound=Archive)
_PathsByName = dict[str, list[Path]]
_BuildIndex = dict[tuple[str, ...], list[CondaPackage]]  # by (version, build string)


class PackageSet:
    """Lists each directory once, and opens each archive once, on first use.

    `paths` are archives, directories or channels. A directory without an archive raises
    `InputError`, unless `allow_empty` is set. `recursive` is passed to `scan_directory`.
    """

    def __init__(
        self,
        paths: Iterable[Path | str] = (),
        *,
        recursive: bool = False,
        allow_empty: bool = False,
    ) -> None:
        self._archive_cache: dict[Path, Archive] = {}
        self._directory_cache: dict[Path, _PathsByName] = {}
        self._sibling_cache: dict[tuple[Path, str], list[Archive]] = {}
        self._build_cache: dict[tuple[Path, str], _BuildIndex] = {}
        self.directory_scans: dict[Path, DirectoryScan] = {}  # for each directory in `paths`
        archive_paths: list[Path] = []
        for path in map(Path, paths):
            if path.is_dir():
                self.directory_scans[path] = scan_directory(path, recursive=recursive)
                if not allow_empty:
                    self.reject_if_empty(path)
                archive_paths += self.directory_scans[path].archives
            else:
                archive_paths.append(path)
        self.archives = list(dict.fromkeys(map(self.open, archive_paths)))  # without siblings
        self._explicit_paths = _group_by_name(archive.path for archive in self.archives)

    def open(self, path: Path) -> Archive:
        key = path.absolute()
        if key not in self._archive_cache:
            self._archive_cache[key] = open_archive(path)
        return self._archive_cache[key]

    def find_siblings(self, archive: Archive, name: str) -> list[Archive]:
        """Return the archives of the package `name`, including corrupt ones.

        They come from `archives`, from the directory of `archive`, and from its channel's
        `noarch/` or `simple/NAME/`.
        """
        directory = archive.path.absolute().parent
        if (directory, name) not in self._sibling_cache:
            subdirectory = name if directory.parent.name == "simple" else "noarch"
            sources = (
                self._explicit_paths,
                self._list_directory(directory),
                self._list_directory(directory.parent / subdirectory),
            )
            paths = (path for source in sources for path in source.get(name, ()))
            self._sibling_cache[directory, name] = list(dict.fromkeys(map(self.open, paths)))
        return self._sibling_cache[directory, name]

    def find_matches(self, dependent: CondaPackage, match_spec: str) -> list[CondaPackage]:
        """Return the siblings of `dependent` that satisfy `match_spec` on its platform."""
        build_index = self._index_builds(dependent, parse_package_name(match_spec))
        # Fast path: an exact pin is a key of the index, and does not need py-rattler.
        exact_key = tuple(token.removeprefix("==") for token in match_spec.split()[1:])
        matches = build_index.get(exact_key)
        if matches is None:
            builds = (build for duplicates in build_index.values() for build in duplicates)
            matches = [build for build in builds if matches_spec(match_spec, build.package)]
        return [build for build in matches if _is_same_platform(build.package, dependent.package)]

    def find_dependencies(
        self,
        root: CondaPackage,
        should_follow: Callable[[str], bool] = lambda match_spec: True,
        is_allowed: Callable[[CondaPackage], bool] = lambda build: True,
    ) -> list[CondaPackage]:
        """Return every sibling that satisfies a direct or transitive dependency of `root`.

        `should_follow` filters the match specs, and `is_allowed` filters the builds.
        """
        dependencies: dict[tuple[str, str, str], CondaPackage] = {}
        pending_builds = [root]
        while pending_builds:
            for match_spec in filter(should_follow, pending_builds.pop().package.depends):
                for build in filter(is_allowed, self.find_matches(root, match_spec)):
                    key = build.package.name, build.package.version, build.package.build
                    if build.package.name != root.package.name and key not in dependencies:
                        dependencies[key] = build
                        pending_builds.append(build)
        return list(dependencies.values())

    def reject_if_empty(self, directory: Path) -> None:
        scan = self.directory_scans[directory]
        if not scan.archives:
            details = "".join(
                f" {path} was not read: {reason}." for path, reason in scan.read_errors.items()
            )
            raise InputError(f"{directory} contains no package or wheel.{details}")

    def _list_directory(self, directory: Path) -> _PathsByName:
        if directory not in self._directory_cache:
            self._directory_cache[directory] = _group_by_name(
                path
                for path in sorted(directory.glob("*"))
                if get_archive_class(path.name) and path.is_file()
            )
        return self._directory_cache[directory]

    def _index_builds(self, dependent: Archive, name: str) -> _BuildIndex:
        """Return the readable conda packages called `name` among the siblings of `dependent`."""
        cache_key = dependent.path.absolute().parent, name
        if cache_key not in self._build_cache:
            build_index = self._build_cache[cache_key] = {}
            for sibling in self.find_siblings(dependent, name):
                if isinstance(sibling, CondaPackage) and sibling.packages:
                    package = sibling.package
                    if package.name == name:
                        build_index.setdefault((package.version, package.build), []).append(sibling)
        return self._build_cache[cache_key]


def is_exact_pin(match_spec: str) -> bool:
    """Return whether `match_spec` selects one build, as between the outputs of one recipe."""
    return len(match_spec.split()) == 3 and "*" not in match_spec


def matches_spec(match_spec: str, package: Package) -> bool:
    """Return whether `package` satisfies `match_spec`; False if either is invalid."""
    from toolkit.conda import records  # py-rattler is slow to import

    try:
        package_record = records.create_package_record(
            package.name, package.version, package.build, subdir=package.platforms[0]
        )
        return records.parse_dependency(match_spec).matches(package_record)
    except ValueError:
        return False


def find_newest(archives: Iterable[ArchiveT]) -> ArchiveT | None:
    return max(archives, key=get_build_sort_key, default=None)


def get_build_sort_key(archive: Archive) -> tuple[object, ...]:
    """Return a key that sorts by version, build number, timestamp and file name."""
    from toolkit.conda import records  # py-rattler is slow to import

    try:
        version = records.parse_conda_version(archive.package.version)
    except records.InvalidMetadataError as error:
        raise CorruptArtifactError(archive.path, error) from error
    build_number = timestamp = 0
    if isinstance(archive, CondaPackage):
        build_number = archive.get_index_integer("build_number")
        timestamp = archive.get_index_integer("timestamp")
    return version, build_number, timestamp, archive.path.name


def infer_package_name(archive_path: Path) -> str:
    """Return the package name in the file name of a conda package or a wheel."""
    if get_archive_class(archive_path.name) is Wheel:
        return normalize_distribution_name(archive_path.name.partition("-")[0])
    return re.sub(r"(-[^-]*){2}$", "", archive_path.name.lower())


def _group_by_name(paths: Iterable[Path]) -> _PathsByName:
    paths_by_name: _PathsByName = {}
    for path in paths:
        paths_by_name.setdefault(infer_package_name(path), []).append(path)
    return paths_by_name


def _is_same_platform(package: Package, dependent: Package) -> bool:
    is_noarch = "noarch" in (*package.platforms, *dependent.platforms)
    return is_noarch or package.platforms == dependent.platforms
