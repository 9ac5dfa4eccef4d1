"""Infer from an input's files which shared libraries a user loads directly."""

import posixpath
import re
from collections.abc import Collection, Sequence

from toolkit.artifacts import Package
from toolkit.artifacts.wheel import KIT_DIRECTORY_PREFIX
from toolkit.binary.metadata import Binary
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.model.runtimes import RUNTIMES, Runtime
from toolkit.model.variant import find_variant

# The plug-ins and tools of an OpenMP runtime. The runtime loads them, and they do not load it.
_RUNTIME_PLUGIN_PATTERN = re.compile(
    r"lib(omptarget|archer|ompd|gomp-plugin|iomp5(md)?_db|iompstubs|LLVMOffload)"
)
_LIBRARY_STEM_PATTERN = re.compile(r"\blib[\w-]{1,60}")
_LINKER_DIRECTORY_PATTERN = re.compile(r"([^/]+\.data/data/)?lib(64)?")


def list_entry_points(inventory: Inventory) -> list[Binary]:
    """Return extension modules first, then libraries that nothing needs, then the other libraries.

    An OpenMP runtime is never an entry point. A BLAS or oneDNN is one only in a directory where any
    executable can link to it.
    """
    binaries = inventory.binaries.values()
    needed_names = {name for binary in binaries for name in binary.needed}
    return sorted(
        filter(_is_entry_point, binaries),
        key=lambda entry: (not entry.is_extension, (entry.soname or entry.name) in needed_names),
    )


def filter_openable_libraries(inventory: Inventory, libraries: Sequence[Binary]) -> list[Binary]:
    """Return the `libraries` that a user may open. These are BLAS and oneDNN files nothing loads.

    A library is excluded only if its package has another native entry point (an extension module,
    or a library that its Python code names), and that code does not name the library.
    """
    get_owner = inventory.file_tree.get_owner
    owners = {owner for library in libraries if (owner := get_owner(library.path))}
    if not owners:
        return list(libraries)
    references = find_python_library_references(inventory, owners)

    def is_referenced(binary: Binary) -> bool:
        return (get_owner(binary.path), binary.stem) in references

    owners_with_entry_point = {
        owner
        for binary in inventory.binaries.values()
        if (owner := get_owner(binary.path)) in owners
        and (binary.is_extension or is_referenced(binary))
    }
    return [
        library
        for library in libraries
        if is_referenced(library) or get_owner(library.path) not in owners_with_entry_point
    ]


def select_wheel_variant(
    libraries: Sequence[Binary], loaded_families: Collection[str | None]
) -> list[Binary]:
    """Return `libraries` without the toolkit's wheel variants that `load()` would not select.

    It prefers a runtime of one of `loaded_families`, and then GNU's over Intel's.
    """
    runtimes = {library: _get_wheel_runtime(library) for library in libraries}
    installed_runtimes = [runtime for runtime in RUNTIMES if runtime in runtimes.values()]
    selected_runtime = min(
        installed_runtimes, key=lambda runtime: runtime.family not in loaded_families, default=None
    )
    return [library for library in libraries if runtimes[library] in (None, selected_runtime)]


def find_python_library_references(
    inventory: Inventory, owners: Collection[Package]
) -> set[tuple[Package | None, str]]:
    """Return (owner, stem) for each library name in the Python files of `owners`."""
    get_owner = inventory.file_tree.get_owner
    sources = inventory.iter_texts(lambda path: path.endswith(".py") and get_owner(path) in owners)
    return {
        (get_owner(path), stem)
        for path, text in sources
        for stem in _LIBRARY_STEM_PATTERN.findall(text)
    }


def _is_entry_point(binary: Binary) -> bool:
    if binary.is_executable or binary.is_openmp_runtime:
        return False
    if _RUNTIME_PLUGIN_PATTERN.match(binary.normalized_name):
        return False
    return not binary.is_blas_or_onednn or bool(
        _LINKER_DIRECTORY_PATTERN.fullmatch(posixpath.dirname(binary.path))
    )


def _get_wheel_runtime(binary: Binary) -> Runtime | None:
    match = re.search(rf"(?:^|/){KIT_DIRECTORY_PREFIX}_(\w+)/lib/", binary.path)
    variant = find_variant(match[1]) if match else None
    return variant.runtime if variant else None
