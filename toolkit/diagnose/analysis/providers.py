"""The libraries that the dependencies of a wheel or conda package provide."""

import contextlib
import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property

from toolkit.artifacts import CondaPackage, CorruptArtifactError, PackageSet, Wheel
from toolkit.artifacts.package import normalize_distribution_name
from toolkit.artifacts.wheel import KIT_DIRECTORY_PREFIX
from toolkit.binary.library_names import normalize_library_name
from toolkit.binary.metadata import Format
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.diagnose.analysis.platform_tags import get_declared_format
from toolkit.model.packages import is_onednn_package
from toolkit.model.runtime_requirements import parse_package_name
from toolkit.model.runtimes import OPENMP_RUNTIMES
from toolkit.model.variant import ONEDNN_PACKAGE

# The libraries that these conda packages install, for when the package file is not available.
_CONDA_PACKAGE_LIBRARIES = {
    "libblas": ("libblas.*",),
    "libcblas": ("libcblas.*", "libblas.*"),
    "liblapack": ("liblapack.*", "libblas.*"),
    "liblapacke": ("liblapacke.*", "liblapack.*", "libcblas.*", "libblas.*"),
    "libopenblas": ("libopenblas.*",),
    "openblas": ("libopenblas.*",),
    "blis": ("libblis.*",),
    "mkl": ("libmkl_*",),
    "mkl-devel": ("libmkl_*",),
    "mklml": ("libmklml_*",),
    ONEDNN_PACKAGE: ("libdnnl.*",),
}
_KIT_IMPORT_PATTERN = re.compile(rf"(?m)^[ \t]*(import|from)[ \t][^#\n]*\b{KIT_DIRECTORY_PREFIX}\b")
# The libraries that `onednn_kit.load()` loads.
_KIT_LIBRARIES = [
    "libdnnl.so.*",
    *(str(runtime.soname) for runtime in OPENMP_RUNTIMES if runtime.has_wheels),
]
_MARKER_ENVIRONMENTS = {
    Format.ELF: {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix"},
    Format.MACH_O: {"sys_platform": "darwin", "platform_system": "Darwin", "os_name": "posix"},
    Format.PE: {"sys_platform": "win32", "platform_system": "Windows", "os_name": "nt"},
}


class DependencyProviders:
    """A dependency is read only if it is among `siblings`. Nothing is downloaded."""

    def __init__(self, inventory: Inventory, siblings: PackageSet) -> None:
        self._inventory, self._file_tree, self._siblings = inventory, inventory.file_tree, siblings

    def has_library(self, name: str) -> bool:
        """Return whether a dependency of the input provides a library with the file name `name`."""
        return name.lower() in self._file_names or any(
            fnmatchcase(normalize_library_name(name), pattern) for pattern in self._known_patterns
        )

    @cached_property
    def _file_names(self) -> set[str]:
        paths: list[str] = []
        for dependency in self._dependencies:
            with contextlib.suppress(CorruptArtifactError):  # a corrupt file provides nothing
                if isinstance(dependency, CondaPackage):
                    paths += [str(entry.get("_path")) for entry in dependency.path_entries]
                else:
                    paths += [member.path for member in dependency.iter_members()]
        return {posixpath.basename(path).lower() for path in paths}

    @cached_property
    def _dependencies(self) -> list[CondaPackage] | list[Wheel]:
        if isinstance(self._file_tree, CondaPackage):
            return self._siblings.find_dependencies(self._file_tree)
        return self._resolve_wheels(self._file_tree) if isinstance(self._file_tree, Wheel) else []

    @cached_property
    def _known_patterns(self) -> list[str]:
        """Glob patterns for the libraries of dependencies whose contents are known by name."""
        if isinstance(self._file_tree, Wheel):
            # checks/load_calls.py checks that the wheel calls `load()` in time.
            return _KIT_LIBRARIES if self._uses_kit(self._file_tree) else []
        if not isinstance(self._file_tree, CondaPackage):
            return []
        unavailable_names = (
            parse_package_name(match_spec)
            for archive in (self._file_tree, *self._dependencies)
            for match_spec in archive.package.depends
            if not self._siblings.find_matches(self._file_tree, match_spec)
        )
        return [
            pattern
            for name in unavailable_names
            for pattern in _CONDA_PACKAGE_LIBRARIES.get(
                ONEDNN_PACKAGE if is_onednn_package(name) else name, ()
            )
        ]

    def _uses_kit(self, wheel: Wheel) -> bool:
        """Return whether `wheel` requires `onednn_kit`, or has requirements and imports it."""
        if not wheel.requirement_names:
            return False
        if normalize_distribution_name(KIT_DIRECTORY_PREFIX) in wheel.requirement_names:
            return True
        sources = self._inventory.iter_texts(lambda path: path.endswith(".py"))
        return any(
            KIT_DIRECTORY_PREFIX in text and _KIT_IMPORT_PATTERN.search(text) for _, text in sources
        )

    def _resolve_wheels(self, root: Wheel) -> list[Wheel]:
        """Return the siblings that satisfy a direct or transitive requirement of `root`."""
        root_format = get_declared_format(root) or Format.ELF
        queue = [(root, "")]
        visited = set(queue)
        for wheel, extra in queue:  # breadth-first search
            environment = _MARKER_ENVIRONMENTS[root_format] | {"extra": extra}
            for entry in self._match_requirements(root, wheel, environment):
                if entry not in visited and get_declared_format(entry[0]) in (root_format, None):
                    visited.add(entry)
                    queue.append(entry)
        return list(dict.fromkeys(wheel for wheel, _ in queue if wheel is not root))

    def _match_requirements(
        self, root: Wheel, wheel: Wheel, environment: dict[str, str]
    ) -> Iterator[tuple[Wheel, str]]:
        """Yield (sibling, extra) for each sibling of `root` that `wheel` requires."""
        if not any(self._siblings.find_siblings(root, name) for name in wheel.requirement_names):
            return  # the usual case, which avoids importing `packaging`
        for requirement in wheel.read_requirements():
            with contextlib.suppress(ValueError, CorruptArtifactError):  # it provides nothing
                if requirement.marker and not requirement.marker.evaluate(environment):
                    continue
                name = normalize_distribution_name(requirement.name)
                for sibling in self._siblings.find_siblings(root, name):
                    if isinstance(sibling, Wheel) and requirement.specifier.contains(
                        sibling.package.version, prereleases=True
                    ):
                        yield from ((sibling, extra) for extra in ("", *requirement.extras))
