"""The remediation for an installed ELF library that is on no search path."""

import posixpath
from collections.abc import Iterator, Sequence

from toolkit.binary.metadata import Binary
from toolkit.diagnose.analysis.input_analysis import Analysis
from toolkit.diagnose.analysis.loader import Dependency
from toolkit.diagnose.remediation.preload_commands import format_scoped_command
from toolkit.diagnose.remediation.steps import Fix, PreloadLibrary


def plan_search_path_fix(
    analysis: Analysis, dependencies: Sequence[Dependency], library: Binary
) -> Fix:
    """Return the fix that makes `library` satisfy `dependencies`.

    A loaded library satisfies later requests for its soname, so Python can load it at startup.
    """
    is_for_python = analysis.supports_startup_file and not any(
        dependency.node.root.is_executable for dependency in dependencies
    )
    if is_for_python and library.soname == dependencies[0].name:
        load_order = _get_load_order(analysis, library)
        if all(_is_self_contained(analysis, binary) for binary in load_order):
            return [PreloadLibrary(binary, binary.is_openmp_runtime) for binary in load_order]
    directory = posixpath.dirname(analysis.file_tree.get_install_path(library.path))
    return format_scoped_command(library_directories=[directory])


def _get_load_order(analysis: Analysis, library: Binary) -> list[Binary]:
    """Return `library`, preceded by those of its dependencies that are on no search path either."""
    dependencies = _walk_dependencies(analysis, library, {library})
    return [*(binary for binary, is_on_path in dependencies if not is_on_path), library]


def _is_self_contained(analysis: Analysis, library: Binary) -> bool:
    """ctypes binds all symbols at once, so it cannot load an underlinked library alone.

    MKL's layers are such libraries.
    """
    scope = [binary for binary, _ in _walk_dependencies(analysis, library, {library})]
    undefined_symbols = analysis.resolver.iter_undefined_symbols(library.imports, scope)
    return library.is_openmp_runtime or not any(undefined_symbols)


def _walk_dependencies(
    analysis: Analysis, library: Binary, visited: set[Binary]
) -> Iterator[tuple[Binary, bool]]:
    """Yield each transitive dependency in post-order, and whether the loader finds it."""
    loader = analysis.loader
    node = loader.create_root_node(library)
    for name in library.needed:
        match = loader.find(node, name)
        library_on_path = match[0] if match else analysis.host.find_library(name, library)
        candidates = (
            candidate
            for candidate in loader.find_by_name(name)
            if candidate.elf_machine == library.elf_machine
        )
        dependency = library_on_path or next(candidates, None)
        if dependency and dependency not in visited:
            visited.add(dependency)
            yield from _walk_dependencies(analysis, dependency, visited)
            yield dependency, library_on_path is not None
