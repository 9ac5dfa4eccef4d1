"""Approximate C++ name lookup: which scanned declarations the names in one file could refer to."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from declarations import IDENTIFIER, OPERATOR, Declaration, Scope, UsingDirective
from preprocessor import SourceFile

Candidates = list[tuple[Declaration, SourceFile]]  # each declaration with its file
EntityKey = tuple[Scope, str]  # identifies one entity that a name can refer to
Entities = dict[EntityKey, Candidates]
# For each namespace, the files whose using-directives import it, and the scope depth at which
# its names then appear.
ImportedScopes = dict[Scope, list[tuple[int, SourceFile]]]
_USING_DIRECTIVE = re.compile(r"using\s+namespace\s+([\w:\s]+);")
_USING_DECLARATION = re.compile(r"using (?:(\w+) ?= ?)?(?:[\w:]*::)?(\w+)::(\w+)")


@cache
def _get_enclosing_scopes(scope: Scope) -> frozenset[Scope]:
    """Return `scope` and all of its ancestors."""
    return frozenset(scope[:length] for length in range(len(scope) + 1))


@cache
def _get_common_depth(first: Scope, second: Scope) -> int:
    return max(map(len, _get_enclosing_scopes(first) & _get_enclosing_scopes(second)))


class NameLookup:
    def __init__(
        self, files: Iterable[SourceFile], renamed_names: dict[SourceFile, set[str]]
    ) -> None:
        """`renamed_names` has, for each source, the names that its unit makes unique."""
        self._renamed_names = renamed_names
        self._namespaces: set[Scope] = {()}
        self._directive_files: dict[UsingDirective, list[SourceFile]] = defaultdict(list)
        self._type_scopes: dict[str, set[Scope]] = defaultdict(set)  # excludes system headers
        candidates_by_name: dict[str, Candidates] = defaultdict(list)
        for file in files:
            for directive in file.symbols.directives:
                self._directive_files[directive].append(file)
            hidden_names = renamed_names.get(file, ())
            for declaration in file.symbols.declarations:
                if declaration.entity.startswith("namespace "):
                    self._namespaces.add((*declaration.scope, declaration.name))
                elif declaration.kind in ("type", "alias") and not file.is_system:
                    self._type_scopes[declaration.name].add(declaration.scope)
                if declaration.name not in hidden_names:
                    candidates_by_name[declaration.name].append((declaration, file))
        # A name that refers to one entity in all the files cannot change its meaning.
        self._ambiguous_names = {
            name: _group_by_entity(candidates)
            for name, candidates in candidates_by_name.items()
            if _is_ambiguous(name, candidates)
        }
        self._expanded_scopes: dict[Scope, set[Scope]] = {}

    def iter_conflicting_candidates(
        self, file: SourceFile, visible_files: set[SourceFile]
    ) -> Iterator[tuple[str, Candidates]]:
        """Yield a description and the declarations of each entity that competes for a name.

        `visible_files` are the files that may be visible to `file` in a non-unity build.
        """
        # Argument-dependent lookup searches the namespaces of the arguments' types.
        adl_scopes = set().union(*(header.symbols.type_scopes for header in file.closure))
        renamed_names = self._renamed_names.get(file, set())
        for scope, uses in file.symbols.uses_by_scope.items():
            visible_scopes = self._find_visible_scopes(file, scope, visible_files)
            imported_scopes = self._find_foreign_imports(file, scope, visible_scopes)
            for name in (uses.keys() & self._ambiguous_names.keys()) - renamed_names:
                for qualifier, is_qualifier in uses[name]:
                    entities = self._find_lookup_candidates(file, name, is_qualifier)
                    if qualifier:
                        scopes = self._resolve_qualifier(qualifier, visible_scopes)
                        reachable = _filter_by_scope(entities, scopes, set())
                    else:
                        depth = _get_hiding_depth(file, scope, entities) if name != OPERATOR else 0
                        scopes = {s for s in visible_scopes if _get_common_depth(s, scope) >= depth}
                        reachable = _filter_by_scope(entities, scopes, adl_scopes)
                        yield from _iter_imported_conflicts(
                            name,
                            self._exclude_adl_operators(entities),
                            _find_visible_keys(reachable, visible_files),
                            imported_scopes,
                            depth,
                        )
                    yield from _iter_direct_conflicts(name, reachable, file, visible_files)

    def _find_lookup_candidates(self, file: SourceFile, name: str, is_qualifier: bool) -> Entities:
        """`is_qualifier` means that `::` follows `name`, so it must be a type or a namespace."""
        return {
            key: candidates
            for key, candidates in self._ambiguous_names[name].items()
            if self._is_viable(file, *candidates[0])
            and (not is_qualifier or candidates[0][0].kind in ("type", "alias"))
        }

    def _is_viable(self, file: SourceFile, declaration: Declaration, provider: SourceFile) -> bool:
        """A header's operator or specialization affects only the files that name its types."""
        if declaration.name == OPERATOR and provider.is_system:
            return False
        type_names = self._type_scopes.keys() & (declaration.argument_identifiers or ())
        is_in_source = provider in self._renamed_names
        return not type_names or is_in_source or not type_names.isdisjoint(file.raw_identifiers)

    def _exclude_adl_operators(self, entities: Entities) -> Entities:
        """An operator in its operand's namespace is found with or without a using-directive."""

        def is_found_by_adl(declaration: Declaration) -> bool:
            return declaration.name == OPERATOR and any(
                declaration.scope in self._type_scopes.get(identifier, ())
                for identifier in declaration.argument_identifiers or ()
            )

        return {
            key: candidates
            for key, candidates in entities.items()
            if not is_found_by_adl(candidates[0][0])
        }

    def _find_visible_scopes(
        self, file: SourceFile, scope: Scope, visible_files: set[SourceFile]
    ) -> set[Scope]:
        """Return the namespaces whose names `file` can use without a qualifier inside `scope`."""
        scopes = set(_get_enclosing_scopes(scope))
        for qualifier in file.symbols.qualifiers:  # the body of `a::b::f` is in the scope `a::b`
            for prefix in _get_enclosing_scopes(qualifier):
                scopes |= self._resolve_namespace(prefix, scopes)
        scopes = self._expand_directives(scopes, visible_files)
        for target in set(_USING_DIRECTIVE.findall(file.text)):  # includes those in functions
            targets = self._resolve_namespace(tuple(IDENTIFIER.findall(target)), scopes)
            scopes |= self._expand_directives(targets, visible_files)
        return scopes

    def _find_foreign_imports(
        self, file: SourceFile, scope: Scope, visible_scopes: set[Scope]
    ) -> ImportedScopes:
        """Return the namespaces that other files' using-directives would import into `scope`."""
        active_directives = file.symbols.leading_directives.union(
            *(header.symbols.directives for header in file.closure if header is not file)
        )
        imported_scopes: ImportedScopes = defaultdict(list)
        for directive in self._directive_files.keys() - active_directives:
            if directive.scope in visible_scopes:
                targets = self._resolve_namespace(directive.target, visible_scopes)
                for target in self._expand_directives(targets, None):
                    depth = _get_common_depth(target, directive.scope)
                    if target not in _get_enclosing_scopes(scope):
                        providers = self._directive_files[directive]
                        imported_scopes[target] += [(depth, provider) for provider in providers]
        return imported_scopes

    def _resolve_namespace(self, name: Scope, visible_scopes: Iterable[Scope]) -> set[Scope]:
        return {scope + name for scope in visible_scopes} & self._namespaces

    def _resolve_qualifier(self, qualifier: Scope, scopes: set[Scope]) -> set[Scope]:
        """Return the namespaces that are searched for a name after `qualifier::`."""
        for name in qualifier:
            namespaces, scopes = self._resolve_namespace((name,), scopes), set()
            for namespace in namespaces:
                if namespace not in self._expanded_scopes:
                    self._expanded_scopes[namespace] = self._expand_directives({namespace}, None)
                scopes |= self._expanded_scopes[namespace]
        return scopes

    def _expand_directives(self, scopes: set[Scope], files: set[SourceFile] | None) -> set[Scope]:
        """Add the namespaces that `scopes` import by directives in `files` (None: in any file)."""
        while True:
            expanded = set(scopes)
            for directive, providers in self._directive_files.items():
                if directive.scope in scopes and (files is None or not files.isdisjoint(providers)):
                    searched_scopes = _get_enclosing_scopes(directive.scope) | scopes
                    expanded |= self._resolve_namespace(directive.target, searched_scopes)
            if expanded == scopes:
                return scopes
            scopes = expanded


def _is_ambiguous(name: str, candidates: Candidates) -> bool:
    if name == OPERATOR:
        return True
    if len(candidates) == 1 or all(file.is_system for _, file in candidates):
        return False
    definition_count = sum(declaration.is_definition for declaration, _ in candidates)
    return len(_group_by_entity(candidates)) > 1 or definition_count > 1


def _get_hiding_depth(file: SourceFile, scope: Scope, entities: Entities) -> int:
    """Return the depth of the innermost declaration in `file`'s headers. It hides outer ones."""
    depths = [
        len(declaration.scope)
        for candidates in entities.values()
        for declaration, provider in candidates
        if declaration.scope in _get_enclosing_scopes(scope)
        and provider in file.closure
        and provider is not file
    ]
    return max(depths, default=0)


def _group_by_entity(candidates: Candidates) -> Entities:
    """`using a::b` and `using b = a::b` refer to the entity `a::b`, if there is only one."""
    entities: Entities = defaultdict(list)
    for declaration, file in candidates:
        key = declaration.scope, declaration.entity
        alias = _USING_DECLARATION.fullmatch(declaration.entity)
        if alias and alias[3] == declaration.name:
            targets = {(d.scope, d.entity) for d, _ in candidates if d.scope[-1:] == (alias[2],)}
            key = targets.pop() if len(targets) == 1 else key
        entities[key].append((declaration, file))
    return entities


def _filter_by_scope(entities: Entities, scopes: set[Scope], adl_scopes: set[Scope]) -> Entities:
    """Return the declarations in `scopes`, and the non-system functions in `adl_scopes`."""

    def is_in_scope(declaration: Declaration, file: SourceFile) -> bool:
        is_adl_function = declaration.kind == "function" and declaration.scope in adl_scopes
        return declaration.scope in scopes or (is_adl_function and not file.is_system)

    return {
        key: matches
        for key, candidates in entities.items()
        if (matches := [candidate for candidate in candidates if is_in_scope(*candidate)])
    }


def _find_visible_keys(entities: Entities, visible_files: set[SourceFile]) -> set[EntityKey]:
    return {
        key
        for key, candidates in entities.items()
        if any(file in visible_files for _, file in candidates)
    }


def _iter_direct_conflicts(
    name: str, entities: Entities, file: SourceFile, visible_files: set[SourceFile]
) -> Iterator[tuple[str, Candidates]]:
    """Yield the entities that compete with a visible one, and redefinitions of `file`'s."""
    visible_keys = _find_visible_keys(entities, visible_files)
    for key, candidates in entities.items():
        if visible_keys - {key} or name == OPERATOR:  # an operator competes with the built-in one
            yield name, candidates
        definitions = [candidate for candidate in candidates if candidate[0].is_definition]
        if any(provider is file for _, provider in definitions):
            yield from ((name, [definition]) for definition in definitions)


def _iter_imported_conflicts(
    name: str,
    entities: Entities,
    visible_keys: set[EntityKey],
    imported_scopes: ImportedScopes,
    hiding_depth: int,
) -> Iterator[tuple[str, Candidates]]:
    """Yield the foreign using-directives that would make a competing entity visible."""
    for key, candidates in entities.items():
        for scope in {declaration.scope for declaration, _ in candidates} & imported_scopes.keys():
            # Overloads in one namespace become visible together.
            has_conflict = any(other != key and other[0] != scope for other in visible_keys)
            if has_conflict or name == OPERATOR:
                directive = Declaration(name, scope, "alias", "using namespace")
                for depth, provider in imported_scopes[scope]:
                    if depth >= hiding_depth:
                        yield f"{name} by a `using namespace`", [(directive, provider)]
