"""Extension modules whose package continues without them when their import fails."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property

from toolkit.binary.metadata import Binary
from toolkit.diagnose.analysis.inventory import Inventory
from toolkit.diagnose.analysis.loader import Loader
from toolkit.findings.finding import shorten_path

_IMPORT_ERROR_TYPES = {"ImportError", "Exception", "BaseException"}
_IMPORT_FUNCTIONS = {"import_module", "__import__"}
_EXIT_FUNCTIONS = {"exit", "_exit", "abort"}


class OptionalModules:
    def __init__(self, inventory: Inventory, loader: Loader) -> None:
        self._inventory, self._loader = inventory, loader
        self._is_optional_cache: dict[Binary, bool] = {}

    def are_optional(self, binaries: Iterable[Binary]) -> bool:
        """Return whether `binaries` are loaded by optional extension modules only."""
        entry_points = self._list_entry_points(binaries)
        return bool(entry_points) and all(map(self._is_optional, entry_points))

    @cached_property
    def _dependents(self) -> dict[Binary, list[Binary]]:
        dependents: dict[Binary, list[Binary]] = {}
        for dependency in self._loader.dependencies:
            if dependency.target:
                dependents.setdefault(dependency.target, []).append(dependency.dependent)
        return dependents

    def _list_entry_points(self, binaries: Iterable[Binary]) -> list[Binary]:
        """Return the extension modules and the top-level binaries that load `binaries`."""
        queue = list(binaries)
        visited = set(queue)
        for binary in queue:  # breadth-first search
            for dependent in self._dependents.get(binary, ()):
                if dependent not in visited:
                    visited.add(dependent)
                    queue.append(dependent)
        return [binary for binary in queue if binary.is_extension or binary not in self._dependents]

    def _is_optional(self, module: Binary) -> bool:
        """Return whether its package imports `module`, and always handles an ImportError."""
        if module not in self._is_optional_cache:
            guards = set(self._find_package_guards(module)) if module.is_extension else set()
            self._is_optional_cache[module] = guards == {True}
        return self._is_optional_cache[module]

    def _find_package_guards(self, module: Binary) -> Iterator[bool]:
        """For each import of `module` in its package, yield whether ImportError is handled."""
        name_pattern = re.compile(rf"\b{re.escape(module.stem)}\b")
        package_key = self._get_package_key(module.path)
        for _, source in self._inventory.iter_texts(
            lambda path: path.endswith(".py") and self._get_package_key(path) == package_key
        ):
            if module.stem in source and name_pattern.search(source):
                try:
                    with warnings.catch_warnings(action="ignore"):  # invalid escape sequences
                        tree = ast.parse(source.removeprefix("\ufeff"))
                    yield from _find_import_guards(tree, module.stem, is_guarded=False)
                except (SyntaxError, ValueError, RecursionError, MemoryError):
                    yield False

    def _get_package_key(self, path: str) -> object:
        """Return the distribution that owns `path`, or else its top-level directory."""
        return self._inventory.file_tree.get_owner(path) or shorten_path(path).partition("/")[0]


def _find_import_guards(node: ast.AST, name: str, *, is_guarded: bool) -> Iterator[bool]:
    """For each import of the module `name` under `node`, yield whether ImportError is handled."""
    if any(name in imported.split(".") for imported in _get_imported_names(node)):
        yield is_guarded
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
        is_guarded = False  # the body runs later, outside any enclosing try
    guarded_body = _get_guarded_body(node)
    for child in ast.iter_child_nodes(node):
        yield from _find_import_guards(child, name, is_guarded=is_guarded or child in guarded_body)


def _get_imported_names(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [node.module or "", *(alias.name for alias in node.names)]
    if isinstance(node, ast.Call) and _get_name(node.func) in _IMPORT_FUNCTIONS:
        return [str(arg.value) for arg in node.args[:1] if isinstance(arg, ast.Constant)]
    return []


def _get_guarded_body(node: ast.AST) -> set[ast.AST]:
    """Return the statements of `node` whose ImportError it suppresses."""
    if isinstance(node, ast.Try):
        for handler in node.handlers:
            if not handler.type or _matches_import_error(handler.type):
                return set() if any(map(_is_fatal, ast.walk(handler))) else set(node.body)
    if isinstance(node, ast.With):
        for call in (item.context_expr for item in node.items):
            if isinstance(call, ast.Call) and _get_name(call.func) == "suppress":
                return set(node.body) if any(map(_matches_import_error, call.args)) else set()
    return set()


def _matches_import_error(types: ast.expr) -> bool:
    elements = types.elts if isinstance(types, ast.Tuple) else [types]
    return any(_get_name(element) in _IMPORT_ERROR_TYPES for element in elements)


def _is_fatal(node: ast.AST) -> bool:
    is_exit = isinstance(node, ast.Call) and _get_name(node.func) in _EXIT_FUNCTIONS
    return is_exit or isinstance(node, ast.Raise)


def _get_name(node: ast.expr) -> str | None:
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else None
