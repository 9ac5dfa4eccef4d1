"""A static model of importing Python modules: does `onednn_kit.load()` run before a library loads?

Statements are followed in order, into imported modules and into calls of their functions.
"""

import ast
import functools
import posixpath
from collections.abc import Iterator, Mapping
from enum import Enum, auto

_LOAD_FUNCTION = "onednn_kit.load"
_IMPORT_FUNCTIONS = ("import_module", "__import__")
_OPEN_FUNCTIONS = ("CDLL", "PyDLL", "LoadLibrary", "load_library", "dlopen")
_FUNCTION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef)


class LoadEvent(Enum):
    LOAD = auto()  # oneDNN is loaded
    USE = auto()  # the library that needs oneDNN is loaded
    CONDITIONAL_USE = auto()  # the same, in a branch or with an exception handler


def get_module_name(path: str) -> str:
    """Return the dotted module name for `path`, which is relative to site-packages."""
    directory, name = posixpath.split(path)
    parts = [*filter(None, directory.split("/")), name.partition(".")[0]]
    return ".".join(parts[:-1] if parts[-1] == "__init__" else parts)


class ModuleSources:
    """`sources` maps the path of each .py file, relative to site-packages, to its text."""

    def __init__(self, sources: Mapping[str, str]) -> None:
        self.paths = {get_module_name(path): path for path in sources}
        self.sources = {name: sources[path] for name, path in self.paths.items()}
        self.parse = functools.cache(self._parse)

    def _parse(self, name: str) -> ast.Module | None:
        try:
            return ast.parse(self.sources[name].removeprefix("\ufeff"))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None


class ImportTrace:
    """The events of one interpreter, for the library or extension module at `library_path`."""

    def __init__(self, modules: ModuleSources, library_path: str, *, is_extension: bool) -> None:
        self._modules = modules
        self._extension_name = get_module_name(library_path) if is_extension else None
        self._library_stem = posixpath.basename(library_path).partition(".")[0]
        self._imported_modules: set[str] = set()
        self._called_functions: set[ast.AST] = set()
        self._aliases: dict[str, str] = {}  # qualified name -> the name that it is bound to
        self._functions: dict[str, tuple[str, ast.FunctionDef | ast.AsyncFunctionDef]] = {}
        self._branch_depth = 0

    def import_module(self, name: str) -> Iterator[LoadEvent]:
        parts = name.split(".")
        for part_count in range(1, len(parts) + 1):
            module = ".".join(parts[:part_count])
            if module == self._extension_name:
                yield self._get_use_event()
            elif module in self._modules.sources and module not in self._imported_modules:
                self._imported_modules.add(module)
                if tree := self._modules.parse(module):
                    yield from self._visit(module, tree)

    def call_all_functions(self, module: str) -> Iterator[LoadEvent]:
        """Import `module`, then call each of its functions and methods in turn."""
        yield from self.import_module(module)
        for node in ast.walk(self._modules.parse(module) or ast.Pass()):
            if isinstance(node, _FUNCTION_NODES):
                yield from self._call(module, node)

    def _get_use_event(self) -> LoadEvent:
        return LoadEvent.CONDITIONAL_USE if self._branch_depth else LoadEvent.USE

    def _visit(self, module: str, node: ast.AST) -> Iterator[LoadEvent]:
        if isinstance(node, _FUNCTION_NODES):
            self._functions[f"{module}.{node.name}"] = module, node
        elif isinstance(node, ast.Import):
            for alias in node.names:
                top_level_name = alias.name.partition(".")[0]
                self._aliases[f"{module}.{alias.asname or top_level_name}"] = (
                    alias.name if alias.asname else top_level_name
                )
                yield from self.import_module(alias.name)
        elif isinstance(node, ast.ImportFrom):
            yield from self._visit_import_from(module, node)
        elif isinstance(node, ast.If) and _is_false_on_import(node.test):
            for statement in node.orelse:
                yield from self._visit(module, statement)
        elif not isinstance(node, ast.Lambda):
            is_branch = isinstance(node, ast.If | ast.Try | ast.With | ast.Match)
            self._branch_depth += is_branch
            for child in ast.iter_child_nodes(node):
                yield from self._visit(module, child)
            self._branch_depth -= is_branch
            if isinstance(node, ast.Call):
                yield from self._visit_call(module, node)
            elif isinstance(node, ast.Assign) and (value := self._resolve(module, node.value)):
                names = (target.id for target in node.targets if isinstance(target, ast.Name))
                self._aliases |= {f"{module}.{name}": value for name in names}

    def _visit_import_from(self, module: str, node: ast.ImportFrom) -> Iterator[LoadEvent]:
        source = self._get_absolute_name(module, node.level, node.module)
        yield from self.import_module(source)
        for alias in node.names:
            name = "load" if alias.name == "*" else alias.name
            if alias.name == "*":
                for function in [key for key in self._functions if key.startswith(f"{source}.")]:
                    self._aliases[f"{module}.{function.rpartition('.')[2]}"] = function
            if alias.name != "*" or self._resolve_alias(f"{source}.load") == _LOAD_FUNCTION:
                self._aliases[f"{module}.{alias.asname or name}"] = f"{source}.{name}"
                yield from self.import_module(f"{source}.{name}")

    def _get_absolute_name(self, module: str, level: int, name: str | None) -> str:
        parts = self._modules.paths[module].split("/")[:-level] if level else []
        return ".".join(filter(None, (*parts, name)))

    def _visit_call(self, module: str, node: ast.Call) -> Iterator[LoadEvent]:
        target = self._resolve(module, node.func) or ""
        function_name = target.rpartition(".")[2] or getattr(node.func, "attr", "")
        if target == _LOAD_FUNCTION:
            yield LoadEvent.LOAD
        elif target in self._functions:
            yield from self._call(*self._functions[target])
        elif imported := self._resolve(module, node):
            yield from self.import_module(imported)
        elif function_name in _OPEN_FUNCTIONS:
            # The file name may be in the call, or in a variable that the module sets.
            for text in ast.unparse(node), self._modules.sources[module]:
                if "libdnnl" in text:
                    yield LoadEvent.LOAD
                    return
                if not self._extension_name and self._library_stem in text:
                    is_certain = text is not self._modules.sources[module]
                    yield self._get_use_event() if is_certain else LoadEvent.CONDITIONAL_USE
                    return

    def _call(
        self, module: str, node: ast.FunctionDef | ast.AsyncFunctionDef
    ) -> Iterator[LoadEvent]:
        if node not in self._called_functions:
            self._called_functions.add(node)
            for statement in node.body:
                yield from self._visit(module, statement)

    def _resolve(self, module: str, node: ast.expr) -> str | None:
        """Return the qualified name of an expression that is a name or an imported module."""
        if isinstance(node, ast.Name):
            return self._resolve_alias(f"{module}.{node.id}")
        if isinstance(node, ast.Attribute):
            owner = self._resolve(module, node.value)
            return owner and self._resolve_alias(f"{owner}.{node.attr}")
        if isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.Constant):
            function_name = (self._resolve(module, node.func) or "").rpartition(".")[2]
            if function_name in _IMPORT_FUNCTIONS and isinstance(text := node.args[0].value, str):
                name = text.lstrip(".")
                return self._get_absolute_name(module, len(text) - len(name), name)
        return None

    def _resolve_alias(self, name: str) -> str:
        visited = set()
        while name in self._aliases and name not in visited:
            visited.add(name)
            name = self._aliases[name]
        return name


def _is_false_on_import(test: ast.expr) -> bool:
    text = ast.unparse(test)
    return text in ("False", "0", "__name__ == '__main__'") or text.endswith("TYPE_CHECKING")
