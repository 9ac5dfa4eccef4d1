"""Check that a package calls `onednn_kit.load()` before it loads a library that needs oneDNN.

The oneDNN in the toolkit's wheels is on no search path, so it is found only after that call.
"""

import itertools
import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from toolkit.artifacts import Package, Wheel
from toolkit.artifacts.wheel import KIT_DIRECTORY_PREFIX
from toolkit.binary.library_names import is_onednn_library
from toolkit.binary.metadata import Binary, Format
from toolkit.diagnose.analysis.dependency_search import requires_kit
from toolkit.diagnose.analysis.import_order import (
    ImportTrace,
    LoadEvent,
    ModuleSources,
    get_module_name,
)
from toolkit.diagnose.analysis.input_analysis import Analysis
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.diagnose.analysis.loader import Dependency
from toolkit.diagnose.checks.registry import DOCTOR_CHECKS, skip_if_truncated
from toolkit.findings import codes
from toolkit.findings.finding import ERROR, WARNING, Finding, shorten_path

_KIT_LIBRARY_PATTERN = re.compile(rf".*/site-packages/{KIT_DIRECTORY_PREFIX}_\w+/lib/[^/]+")
_STARTUP_MODULE_PATH = "sitecustomize.py"


class _Source(NamedTuple):
    owner: Package | None
    text: str


@DOCTOR_CHECKS.register
@skip_if_truncated
def check_load_calls(analysis: Analysis) -> Iterator[Finding]:
    file_tree = analysis.file_tree
    needed_names_by_owner: dict[Package | None, dict[Binary, str]] = {}
    for dependency in analysis.resolver.dependencies:
        if is_onednn_library(dependency.name) and _needs_load_call(analysis, dependency):
            root = dependency.node.root
            owner = file_tree.get_owner(root.path)
            needed_names_by_owner.setdefault(owner, {})[root] = dependency.name
    if not needed_names_by_owner or (sources := _collect_sources(analysis)) is None:
        return
    kit_users = {source.owner for source in sources.values() if KIT_DIRECTORY_PREFIX in source.text}
    for owner, needed_names in needed_names_by_owner.items():
        traced_owners = {owner, None, *kit_users}
        modules = ModuleSources(
            {path: source.text for path, source in sources.items() if source.owner in traced_owners}
        )
        package_modules = [
            get_module_name(path) for path, source in sources.items() if source.owner is owner
        ]
        for library, needed_name in needed_names.items():
            path = shorten_path(file_tree.get_install_path(library.path))
            try:
                finding = _check_library(modules, package_modules, library, path, needed_name)
            except RecursionError:
                finding = _create_skipped_finding(library, "its imports are nested too deeply")
            if finding:
                yield finding


def _check_library(
    modules: ModuleSources,
    package_modules: Sequence[str],
    library: Binary,
    path: str,
    needed_name: str,
) -> Finding | None:
    """`path` is the path of `library` in site-packages, and `needed_name` that of its oneDNN."""
    if not (library.is_extension or package_modules):
        return None  # the package has nothing to import

    def iter_events(module: str, *, call_functions: bool = False) -> Iterator[LoadEvent]:
        """Yield the unconditional events of a new interpreter that imports `module`."""
        trace = ImportTrace(modules, path, is_extension=library.is_extension)
        events = itertools.chain(
            trace.import_module(get_module_name(_STARTUP_MODULE_PATH)),
            trace.call_all_functions(module) if call_functions else trace.import_module(module),
        )
        return (event for event in events if event is not LoadEvent.CONDITIONAL_USE)

    # Importing the library, or the package that contains it, runs each `__init__.py` above it.
    package = posixpath.dirname(path).replace("/", ".")
    first_event = next(iter_events(package), None)
    if first_event is LoadEvent.LOAD:
        return None
    possible_callers = [
        name
        for name in package_modules
        if KIT_DIRECTORY_PREFIX in modules.sources[name] or "libdnnl" in modules.sources[name]
    ]
    if invalid_paths := [
        modules.paths[name] for name in possible_callers if not modules.parse(name)
    ]:
        return _create_skipped_finding(library, f"this Python cannot parse {invalid_paths[0]}")
    severity, reason = ERROR, "its package never calls onednn_kit.load()"
    if first_event is LoadEvent.USE:
        reason = f"importing {package} loads it before any call of onednn_kit.load()"
    else:
        wrappers = [name for name in package_modules if library.stem in modules.sources[name]]
        if not (library.is_extension or wrappers):
            severity = WARNING  # the application opens it, and may call load() first
        for name in dict.fromkeys((*wrappers, *possible_callers)):
            events = list(iter_events(name, call_functions=True))
            if events[:1] == [LoadEvent.USE]:
                reason = f"{modules.paths[name]} loads it before any call of onednn_kit.load()"
            elif events and name in wrappers:
                return None  # the wrapper module loads oneDNN first
            elif events:
                severity = WARNING
                reason = f"it loads only after {modules.paths[name]} has called onednn_kit.load()"
    message = f"{needed_name} is needed by {path}, and is on no search path: {reason}"
    fix = "call onednn_kit.load() at the top of the package's __init__.py"
    return Finding(codes.LIBRARY_MISSING, severity, message, fix, library.path)


def _create_skipped_finding(library: Binary, reason: str) -> Finding:
    path = shorten_path(library.path)
    message = f"whether onednn_kit.load() precedes {path} was not checked: {reason}"
    fix = "run the toolkit with the Python version that the package is for"
    return Finding(codes.CHECK_SKIPPED, WARNING, message, fix, library.path)


def _needs_load_call(analysis: Analysis, dependency: Dependency) -> bool:
    root, file_tree = dependency.node.root, analysis.file_tree
    if not dependency.is_unresolved or root.is_executable or root.format is not Format.ELF:
        return False
    if analysis.resolver.find_provider(dependency):
        return False
    copies = analysis.loader.find_by_name(dependency.name)
    if isinstance(file_tree, Wheel):
        prefix = file_tree.get_install_path("")
        has_kit_rpath = any(
            path.startswith(prefix) and _KIT_LIBRARY_PATTERN.fullmatch(path)
            for path in map(
                posixpath.normpath, dependency.node.list_candidate_paths(dependency.name)
            )
        )
        return not (copies or has_kit_rpath)
    is_python_package = "site-packages/" in file_tree.get_install_path(root.path)
    return is_python_package and any(
        _KIT_LIBRARY_PATTERN.fullmatch(file_tree.get_install_path(copy.path)) for copy in copies
    )


def _collect_sources(analysis: Analysis) -> dict[str, _Source] | None:
    """Return the modules to trace, or None for a wheel that does not use the toolkit's wheels."""
    sources, wheel, siblings = (
        _read_sources(analysis.inventory),
        analysis.file_tree,
        analysis.siblings,
    )
    if not isinstance(wheel, Wheel):
        return sources
    mentions_kit = any(KIT_DIRECTORY_PREFIX in source.text for source in sources.values())
    if wheel.kit or not (mentions_kit or requires_kit(wheel, siblings)):
        return None
    for name in wheel.requirement_names:  # importing a dependency may call load()
        for sibling in siblings.find_siblings(wheel, name):
            if isinstance(sibling, Wheel) and sibling.packages:
                sources = _read_sources(Inventory(sibling)) | sources
    return sources


def _read_sources(inventory: Inventory) -> dict[str, _Source]:
    """Return each module by its path relative to site-packages.

    The lines that .pth files run at startup are prepended to sitecustomize.py.
    """
    file_tree, sources, startup_lines = inventory.file_tree, {}, []
    for path, text in inventory.iter_texts(lambda path: path.endswith((".py", ".pth"))):
        _, separator, relative_path = file_tree.get_install_path(path).rpartition("site-packages/")
        if not separator or relative_path.startswith(f"{KIT_DIRECTORY_PREFIX}/"):
            continue
        if relative_path.endswith(".py"):
            sources[relative_path] = _Source(file_tree.get_owner(path), text)
        elif "/" not in relative_path:
            startup_lines += re.findall(r"(?m)^import[ \t].*", text)
    if startup_lines:
        text = sources.get(_STARTUP_MODULE_PATH, _Source(None, "")).text
        sources[_STARTUP_MODULE_PATH] = _Source(None, "\n".join([*startup_lines, text]))
    return sources
