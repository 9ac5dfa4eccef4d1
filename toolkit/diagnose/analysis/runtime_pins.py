"""The OpenMP runtimes that an input's conda packages pin, directly or through dependencies."""

from collections.abc import Iterable

from toolkit.artifacts import CondaPackage, FileTree, Package, PackageSet
from toolkit.model.platforms import LINUX_64, PLATFORMS
from toolkit.model.runtime_requirements import (
    RuntimeRequirements,
    analyze_runtime_requirements,
    parse_package_name,
)


class RuntimePins:
    """Dependencies come from `siblings` for an archive, and otherwise from the environment."""

    def __init__(self, file_tree: FileTree, siblings: PackageSet) -> None:
        self._file_tree, self._siblings = file_tree, siblings
        self._installed_packages = {
            package.name: package
            for package in file_tree.packages
            if package.package_type == "conda"
        }
        self._requirements: dict[Package, RuntimeRequirements] = {}

    def get_package_requirements(self, package: Package) -> RuntimeRequirements:
        if package not in self._requirements:
            self._requirements[package] = analyze_runtime_requirements(
                package.depends,
                _get_platform(package),
                constrains=package.constrains,
                get_dependencies=self._get_dependencies,
            )
        return self._requirements[package]

    def get_environment_requirements(self, package: Package) -> RuntimeRequirements:
        """Return the combined requirements of the environment in which `package` is installed."""
        packages = self._installed_packages.values()
        return analyze_runtime_requirements(
            (match_spec for installed in packages for match_spec in installed.depends),
            _get_platform(package),
            constrains=(spec for installed in packages for spec in installed.constrains),
        )

    def _get_dependencies(self, match_spec: str) -> Iterable[str]:
        """If several siblings match `match_spec`, return only the dependencies that all have."""
        if not isinstance(self._file_tree, CondaPackage):
            package = self._installed_packages.get(parse_package_name(match_spec))
            return package.depends if package else ()
        matches = self._siblings.find_matches(self._file_tree, match_spec)
        if not matches:
            return ()
        first_dependencies, *other_dependencies = [match.package.depends for match in matches]
        other_keys = [set(map(_strip_version, depends)) for depends in other_dependencies]
        return [
            dependency
            for dependency in first_dependencies
            if all(_strip_version(dependency) in keys for keys in other_keys)
        ]


def _strip_version(match_spec: str) -> tuple[str, ...]:
    """Releases of one package require different versions, which do not affect the runtime."""
    return parse_package_name(match_spec), *match_spec.split()[2:]


def _get_platform(package: Package) -> str:
    """Return the package's subdir. A noarch package is treated as a Linux package."""
    return package.platforms[0] if package.platforms[0] in PLATFORMS else LINUX_64
