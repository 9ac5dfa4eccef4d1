"""Detect source files that would change each other's meaning in one translation unit.

In a unity build, a file sees the macros, declarations and using-directives of the other members
and of their headers. That matters only for a macro that the file mentions, or for a name that has
more than one meaning.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from declarations import OPERATOR, Declaration
from name_lookup import NameLookup
from preprocessor import SourceFile

# These make a file's text depend on its position in a unit, or on the names of its functions.
_POSITION_MACROS = {"__COUNTER__", "__BASE_FILE__", "__INCLUDE_LEVEL__"}
_NAME_REFLECTION = re.compile(r"__func__|__FUNCTION__|__PRETTY_FUNCTION__|\btypeid\b")
MacroDefiners = dict[str, list[SourceFile]]


class Hazard(NamedTuple):
    """A macro, pragma or declaration that changes `affected_file` if it becomes visible."""

    affected_file: SourceFile
    description: str
    providers: frozenset[SourceFile]  # including any of these makes it visible
    # If False, it is harmless where both sources include `affected_file`: the one-definition rule
    # requires that a header's inline code means the same in each of them.
    applies_if_shared: bool


def find_macro_definers(headers: Iterable[SourceFile]) -> MacroDefiners:
    """For each macro that outlives a header, return the headers that define or undefine it."""
    definers = defaultdict(list)
    for header in headers:
        for name in header.macros:
            definers[name].append(header)
    return {
        name: files for name, files in definers.items() if any(file.macros[name] for file in files)
    }


def find_redefining_headers(file: SourceFile, definers: MacroDefiners) -> dict[SourceFile, str]:
    """Return the headers that would redefine a macro that `file` mentions, with that macro."""
    headers: dict[SourceFile, str] = {}
    for name in sorted(file.raw_identifiers & definers.keys()):
        definitions = {header.macros[name] for header in definers[name] if header in file.closure}
        headers |= {
            header: name
            for header in definers[name]
            if definitions != {header.macros[name]} and header not in file.closure
        }
    return headers


def find_sources_to_rescan(sources: Sequence[SourceFile]) -> list[SourceFile]:
    """Return the sources that may have been preprocessed with another source's macro defined."""
    headers = {file for source in sources for file in source.closure} - {*sources}
    definers = find_macro_definers(headers)
    scanned_files: set[SourceFile] = set()
    active_definers: dict[SourceFile, set[SourceFile]] = {}
    for source in sources:
        for file in source.closure.keys() - scanned_files:
            redefiners = {} if file.is_system else find_redefining_headers(file, definers)
            active_definers[file] = redefiners.keys() & scanned_files
        scanned_files.update(source.closure)
    return [
        source
        for source in sources
        if any(active_definers[file] - source.closure.keys() for file in source.closure)
    ]


class ConflictDetector:
    """Finds conflicts among the sources of one `scan_sources` call."""

    def __init__(self, sources: Sequence[SourceFile]) -> None:
        self._sources = set(sources)
        files = dict.fromkeys(file for source in sources for file in source.closure)
        declaration_counts = Counter(name for file in files for name in file.symbols.names)
        # The names that a unit renames in each source, so that they cause no conflict.
        self.renamed_names = {s: _find_renamable_names(s, declaration_counts) for s in sources}
        self._lookup = NameLookup(files, self.renamed_names)
        self._macro_definers = find_macro_definers(f for f in files if f not in self._sources)
        self._pragma_files = [file for file in files if not file.is_system and file.leaks_pragma]
        self._standalone_sources = set(filter(_depends_on_position, sources))
        file_hazards = {file: [*self._iter_hazards(file)] for file in files}
        self._hazards: dict[SourceFile, list[Hazard]] = {}
        # For each source: whether a macro's definer precedes a file that tests the macro.
        self._include_order: dict[SourceFile, dict[tuple[SourceFile, SourceFile], bool]] = {}
        for source in sources:
            indexes = {file: index for index, file in enumerate(source.closure)}
            hazards = (hazard for file in indexes for hazard in file_hazards[file])
            self._hazards[source] = [h for h in hazards if h.providers.isdisjoint(indexes)]
            self._include_order[source] = {
                (file, definer): indexes[definer] < indexes[file]
                for file in indexes
                if not file.is_system
                for name in file.conditional_identifiers & self._macro_definers.keys()
                for definer in self._macro_definers[name]
                if definer in indexes and not definer.is_system
            }

    def find_conflict(self, first: SourceFile, second: SourceFile) -> str | None:
        """Return why the two sources cannot share a translation unit, or None if they can."""
        for source, other in (first, second), (second, first):
            if source in self._standalone_sources:
                return f"the text of {source.path} depends on its position in the unit"
            for identifiers in source.symbols.specialized_members:
                if identifiers <= other.raw_identifiers:  # `other` may instantiate it first
                    return f"{source.path} specializes a member that {other.path} uses"
            for file, description, providers, applies_if_shared in self._hazards[source]:
                is_exposed = applies_if_shared or file not in other.closure
                if is_exposed and (paths := [p.path for p in providers if p in other.closure]):
                    return f"{file.path} would see {description} of {min(paths)}"
        for header in first.closure.keys() & second.closure.keys():
            if header.symbols.static_variable and not header.is_system:
                return f"each has its own {header.symbols.static_variable} from {header.path}"
        for (header, definer), is_definer_first in self._include_order[first].items():
            other_order = self._include_order[second].get((header, definer), is_definer_first)
            if other_order != is_definer_first:
                return f"they include {header.path} and {definer.path} in different orders"
        return None

    def _iter_hazards(self, file: SourceFile) -> Iterator[Hazard]:
        for definer, name in find_redefining_headers(file, self._macro_definers).items():
            is_configuration = not definer.is_system and name in file.conditional_identifiers
            if not file.is_system or is_configuration:
                yield Hazard(file, name, frozenset([definer]), applies_if_shared=True)
        if file.is_system:
            return
        for pragma_file in self._pragma_files:
            yield Hazard(file, "a #pragma", frozenset([pragma_file]), applies_if_shared=True)
        # A header need not include all that it uses, but it precedes every source of a unit.
        visible_files = set().union(*(s.closure for s in self._sources if file in s.closure))
        if file not in self._sources:
            visible_files -= self._sources
        for description, candidates in self._lookup.iter_conflicting_candidates(
            file, visible_files
        ):
            if any(provider in file.closure for _, provider in candidates):
                continue
            providers = frozenset(
                provider
                for declaration, provider in candidates
                if self._is_reachable(declaration, provider, file)
            )
            is_function = candidates[0][0].kind == "function"
            is_bound_late = is_function and description in file.symbols.names_used_in_templates
            if providers:
                applies_if_shared = is_bound_late or providers <= self._sources
                yield Hazard(file, description, providers, applies_if_shared)

    def _is_reachable(
        self, declaration: Declaration, provider: SourceFile, file: SourceFile
    ) -> bool:
        """Return whether name lookup in `file` could find `provider`'s declaration in a unit."""
        # Any standard header may include any other, so no code relies on the absence of one.
        if provider.is_system:
            return not declaration.scope
        if file in self._sources or not (provider in self._sources or file in provider.closure):
            return True
        # The declaration follows `file`, so only a template instantiation can find it.
        template_names = file.symbols.names_used_in_templates
        if declaration.name == OPERATOR:  # a template uses an operator without naming it
            return provider in self._sources and bool(template_names)
        is_specialization = declaration.kind == "type" and "<" in declaration.entity
        is_bound_late = declaration.kind == "function" or is_specialization
        return is_bound_late and declaration.name in template_names


def _depends_on_position(source: SourceFile) -> bool:
    headers = [file for file in source.closure if not file.is_system and file is not source]
    return (
        source.has_late_include
        or not source.raw_identifiers.isdisjoint(_POSITION_MACROS)
        or any(header.is_unguarded for header in headers)
    )


def _find_renamable_names(source: SourceFile, declaration_counts: Counter[str]) -> set[str]:
    """Return the internal names that other files also declare and a macro can safely rename."""
    declarations = source.symbols.declarations
    names = {d.name for d in declarations if declaration_counts[d.name] > 1}
    names &= source.raw_identifiers
    names -= {d.name for d in declarations if not d.has_internal_linkage} | {OPERATOR}
    names -= {macro.rstrip("(") for macro in source.macros}
    if not names or _NAME_REFLECTION.search(source.text):
        return set()
    for header in source.closure.keys() - {source}:
        names -= header.raw_identifiers
    return names - source.quoted_identifiers
