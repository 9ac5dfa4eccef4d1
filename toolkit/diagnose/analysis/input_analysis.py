"""The analysis of one input, which is the argument of every check."""

from collections.abc import Collection
from functools import cached_property

from toolkit.artifacts import Archive, CorruptArtifactError, PackageSet
from toolkit.artifacts.build_metadata import read_build_spec
from toolkit.diagnose.analysis.headers import IncludeRoots
from toolkit.diagnose.analysis.host import Host
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.diagnose.analysis.libraries import MathLibraries
from toolkit.diagnose.analysis.loader import Loader
from toolkit.diagnose.analysis.openmp import OpenMPRuntimes
from toolkit.diagnose.analysis.optional_modules import OptionalModules
from toolkit.diagnose.analysis.preloads import get_startup_file
from toolkit.diagnose.analysis.providers import DependencyProviders
from toolkit.diagnose.analysis.resolver import Resolver
from toolkit.diagnose.analysis.runtime_pins import RuntimePins
from toolkit.model.build_spec import BuildSpec


class Analysis:
    """Everything that is known about an input without running its code. Checks only read it.

    `siblings` are the packages among which its dependencies are looked up. `reported_archives` are
    the paths of the archives in a directory that get a report of their own.
    """

    def __init__(
        self, inventory: Inventory, siblings: PackageSet, reported_archives: Collection[str] = ()
    ) -> None:
        self.inventory, self.file_tree = inventory, inventory.file_tree
        self.siblings, self.reported_archives = siblings, reported_archives
        self.build_spec = _read_build_spec(inventory)
        self.loader = Loader(inventory)
        self.host = Host(inventory)
        self.resolver = Resolver(inventory, self.loader, self.host)
        self.providers = DependencyProviders(inventory, siblings)
        self.optional_modules = OptionalModules(inventory, self.loader)
        self.runtime_pins = RuntimePins(self.file_tree, siblings)
        self.runtimes = OpenMPRuntimes(inventory, self.loader, self.host, self.runtime_pins)
        self.libraries = MathLibraries(inventory, self.loader, self.runtimes)
        self.include_roots = IncludeRoots(inventory)

    @cached_property
    def supports_startup_file(self) -> bool:
        """Whether the input has a Python that a `.pth` file can make preload a library."""
        return get_startup_file(self.inventory) is not None

    def list_skipped_paths(self) -> tuple[str, ...]:
        """Return every path that was not read, including harmless ones that get no finding."""
        paths = {
            *(path for path, binary in self.inventory.binaries.items() if binary.corruption),
            *self.inventory.nested_archives,
            *self.file_tree.read_errors,
            *self.file_tree.external_directories,
        }
        return tuple(sorted(paths.difference(self.reported_archives)))


def _read_build_spec(inventory: Inventory) -> BuildSpec | None:
    archive = inventory.file_tree
    if isinstance(archive, Archive) and inventory.is_complete and archive.packages:
        try:
            return read_build_spec(archive)
        except CorruptArtifactError as error:
            archive.read_errors.setdefault(archive.path.name, error.reason)
    return None
