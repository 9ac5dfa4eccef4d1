"""Find the namespace-scope declarations in one file's preprocessed C++, and the names it uses.

This is not a full parser. When in doubt it reports too many names, which at worst puts two files
into separate translation units.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

Scope = tuple[str, ...]  # a namespace, such as ("dnnl", "impl")
NameUses = dict[str, set[tuple[Scope, bool]]]  # by name: its qualifier, and whether `::` follows

IDENTIFIER = re.compile(r"[A-Za-z_]\w*")
OPERATOR = "operator"  # the name under which all operators are declared
_BUILT_IN = {"void", "bool", "char", "short", "int", "long", "float", "double", "unsigned", "const"}
_TYPE_KEYWORDS = {"struct", "class", "union", "enum"}
_KEYWORDS = _BUILT_IN | _TYPE_KEYWORDS | {"typedef", "final", "noexcept"}
_SCOPE_START = re.compile(r'(inline )?namespace\b ?([\w:]*)|extern ?""')
_USING_DIRECTIVE = re.compile(r"(?:using namespace |namespace (\w+) ?= ?)([\w: ]+)")
_SPECIFIER = re.compile(
    r"\b(__attribute__|alignas|decltype|noexcept|throw|__asm__|asm) ?@|\[\[.*?\]\]"
)
_QUALIFIED_NAME = re.compile(r"(?<![\w.])(?<!->)(?<!>::)[A-Za-z_]\w*(?: ?:: ?\w+)*")
_BRACE_OR_SEMICOLON = re.compile(r"[{};]")
_BRACE = re.compile(r"[{}]")


class UsingDirective(NamedTuple):
    """A `using namespace` outside any function. An alias is a namespace that contains one."""

    scope: Scope
    target: Scope  # as written


class Statement(NamedTuple):
    """A statement at namespace scope."""

    scope: Scope
    in_unnamed_namespace: bool
    head: str  # the text before the first brace or semicolon
    body: str | None  # the text between the braces


class Declaration(NamedTuple):
    name: str
    scope: Scope
    kind: str  # "function", "variable", "type" or "alias"; a namespace's name counts as an alias
    entity: str  # equal for redeclarations, such as a function's prototype and its definition
    has_internal_linkage: bool = False
    is_definition: bool = False

    @property
    def argument_identifiers(self) -> set[str] | None:
        """The identifiers in an operator's operands, or in a specialization's arguments."""
        opening = "(" if self.name == OPERATOR else f" {self.name}<"
        _, separator, arguments = self.entity.partition(opening)
        if separator and self.kind in ("function", "type"):
            return set(IDENTIFIER.findall(arguments))
        return None


@dataclass
class SymbolTable:
    """The names that one file declares and uses."""

    declarations: list[Declaration] = field(default_factory=list)
    code_by_scope: dict[Scope, list[str]] = field(default_factory=dict)
    qualifiers: set[Scope] = field(default_factory=set)  # ("a", "b"), if it defines `a::b::f`
    directives: set[UsingDirective] = field(default_factory=set)
    leading_directives: set[UsingDirective] = field(default_factory=set)  # before any function
    names_used_in_templates: set[str] = field(default_factory=set)
    specialized_members: list[set[str]] = field(default_factory=list)  # each one's class and name
    static_variable: str | None = None  # a variable of which each object file has its own copy

    @cached_property
    def names(self) -> set[str]:
        return {declaration.name for declaration in self.declarations}

    @cached_property
    def type_scopes(self) -> set[Scope]:
        return {d.scope for d in self.declarations if d.kind == "type"}

    @cached_property
    def uses_by_scope(self) -> dict[Scope, NameUses]:
        uses_by_scope = {}
        for scope, code in self.code_by_scope.items():
            uses: NameUses = defaultdict(set, {OPERATOR: {((), False)}})
            for qualified_name in set(_QUALIFIED_NAME.findall(" ".join(code))):
                parts = qualified_name.replace(" ", "").split("::")
                for index, name in enumerate(parts):
                    uses[name].add((tuple(parts[:index]), index + 1 < len(parts)))
            uses_by_scope[scope] = uses
        return uses_by_scope


@cache
def parse_symbols(path: str, text: str, is_system: bool) -> SymbolTable:
    """Parse `text`, which must have no comments, preprocessor lines or string contents."""
    table, has_code = SymbolTable(), False
    for statement in _iter_statements(text):
        scope, _, head, body = statement
        if using := _USING_DIRECTIVE.fullmatch(head):
            alias = tuple(IDENTIFIER.findall(using[1] or ""))
            table.directives.add(UsingDirective(scope + alias, tuple(IDENTIFIER.findall(using[2]))))
            if not has_code:
                table.leading_directives = set(table.directives)
        if using or not head.startswith("namespace "):
            code = f"{using[2]}::_" if using else f"{head} {body}"
            table.code_by_scope.setdefault(scope, []).append(code)
        if using and not using[1]:
            continue
        outline = _to_outline(head)
        declarations = [*_iter_declarations(path, statement, outline, is_system)]
        table.declarations += declarations
        if is_system:
            continue
        has_code = has_code or not head.startswith(("using ", "typedef ", "namespace "))
        for qualifier in re.findall(r"\b((?:\w+ ?:: ?)+)~?\w+ ?(?:@|=|$)", outline):
            table.qualifiers.add(tuple(IDENTIFIER.findall(qualifier)))
        if re.match(r"template ?<>", head):
            table.specialized_members += map(set, re.findall(r"(\w+) ?:: ?(\w+) ?@", outline))
        if body and ("template" in head or "template" in body):
            used_names = re.findall(r"(?<![\w.:>])(\w+)\s*[(<]", body)
            table.names_used_in_templates |= {*used_names} - {OPERATOR}
        for declaration in declarations:
            if declaration.has_internal_linkage and _has_state(declaration, outline, body or ""):
                table.static_variable = declaration.name
    return table


def _has_state(declaration: Declaration, outline: str, body: str) -> bool:
    """Return whether it is a mutable variable, or contains a mutable static one."""
    if declaration.kind == "variable":
        return not re.search(r"\b(const|constexpr|enum)\b(?![^=]*\* ?\w+ ?(=|$))", outline)
    return bool(re.search(r"\b(static|thread_local) (?!const|inline)[^(;{]*[=;{]", body))


def _iter_statements(text: str) -> Iterator[Statement]:
    stack: list[tuple[Scope, bool]] = [((), False)]
    start, offset, head_prefix = 0, 0, ""
    while delimiter := _BRACE_OR_SEMICOLON.search(text, offset):
        head = " ".join(text[start : delimiter.start()].split())
        offset, body = delimiter.end(), None
        scope, is_unnamed = stack[-1]
        opens_block = delimiter[0] == "{"
        may_open_scope = opens_block and head.startswith(
            ("namespace", "inline namespace", "extern")
        )
        if delimiter[0] == "}":
            del stack[max(1, len(stack) - 1) :]
        elif may_open_scope and (scope_start := _SCOPE_START.fullmatch(_to_outline(head))):
            for name in [] if scope_start[1] else IDENTIFIER.findall(scope_start[2] or ""):
                yield Statement(scope, is_unnamed, f"namespace {name}", None)
                scope += (name,)
            stack.append((scope, is_unnamed or scope_start[2] == ""))
        else:
            if opens_block:
                offset = _find_block_end(text, offset)
                body = text[delimiter.end() : offset - 1]
            if head.count("(") > head.count(")"):  # the brace was inside an argument
                continue
            if head:
                yield Statement(scope, is_unnamed, head_prefix + head, body)
            head_prefix = "typedef {} " if body and head.startswith("typedef ") else ""
        start = offset


def _find_block_end(text: str, offset: int) -> int:
    """Return the offset after the brace that closes the block which contains `offset`."""
    depth = 1
    for brace in _BRACE.finditer(text, offset):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.end()
    return len(text)


def _replace_nested(pattern: str, text: str, replacement: str = " ") -> str:
    """Replace a bracketed `pattern` repeatedly, from the innermost match outward."""
    count = 1
    while count:
        text, count = re.subn(pattern, replacement, text)
    return text


def _to_outline(head: str) -> str:
    """Return `head` with `@` for each parenthesized list, and no attributes or template lists."""
    text = re.sub(r"operator\b(?<!\woperator) ?(\(\))?[^(]*", OPERATOR, head)
    # Remove the first parentheses of `void (*name)(int)` and `void (name)(int)`.
    text = re.sub(r"\( ?(?:[\w:]*[*&] ?)+(?:const )?(\w+)[\w\[\] ]*\) ?(?=[(\[])", r" \1", text)
    text = re.sub(r"(?<=[\w>*&]) ?\( ?([\w:]+(<[^()]*>[\w:]*)?) ?\) ?(?=\()", r" \1", text)
    text = _SPECIFIER.sub(" ", _replace_nested(r"\([^()]*\)", text, "@"))
    return " ".join(_replace_nested(r"<[^<>]*>", text.replace("->", " ")).split())


def _find_declared_names(outline: str) -> list[str]:
    if outline.startswith("using ") and "=" not in outline:
        return IDENTIFIER.findall(outline)[-1:]
    # Initializers and base classes declare nothing.
    declarators = re.sub(r"=[^,]*|(?<!:):(?!:).*|\[[^\]]*\]", "", outline)
    if "<" in declarators or ">" in declarators:
        return IDENTIFIER.findall(outline)
    return re.findall(r"(?<![\w:~])(?<!:: )(\w+)(?: final)? ?(?=@|,|$)", declarators)


def _extract_parameter_types(head: str, name: str) -> str:
    """The result is equal for a prototype and its definition, if they spell each type alike."""
    offsets = [match.end() for match in re.finditer(r"(\w+) ?(?=[(<])", head) if match[1] == name]
    text = re.sub(r"=(\([^()]*\)|[^,()])*", "", head[min(offsets, default=0) :])
    parameter_name = r"(?:(?<=[*&>])|(?<=\w )(?<!const ))\s*(\w+) ?(?=[,)\[])"
    text = re.sub(parameter_name, lambda match: match[0] if match[1] in _BUILT_IN else "", text)
    return text.replace(" ", "")


def _iter_declarations(
    path: str, statement: Statement, outline: str, is_system: bool
) -> Iterator[Declaration]:
    scope, in_unnamed_namespace, head, body = statement
    if re.match(r"(extern )?template (?!<)|static_assert|,(?=.*\()", head):
        return  # an instantiation, an assertion, or the rest of a constructor's initializers
    declarator = outline.partition("=")[0]
    tokens = set(IDENTIFIER.findall(declarator))
    if tokens & {"typedef", "using", "namespace"}:
        kind = "alias"
    elif "@" in declarator:
        kind = "function"
    else:
        kind = "type" if tokens & _TYPE_KEYWORDS else "variable"
    is_constant = kind == "variable" and bool(tokens & {"const", "constexpr"})
    is_internal = in_unnamed_namespace or "static" in tokens
    is_internal |= is_constant and "extern" not in tokens
    is_definition = body is not None and kind != "alias"
    for name in set(_find_declared_names(outline)) - _KEYWORDS:
        if name == OPERATOR or is_system or (kind == "alias" and "{}" not in head):
            entity = head
        elif kind == "alias" or is_internal or re.match(r"template ?<>", head):
            entity = f"{path} {head}"
        elif kind == "function":
            entity = _extract_parameter_types(head, name)
        else:  # a partial specialization is a different entity from its primary template
            entity = head.partition(f" {name}<")[2] and head
        yield Declaration(name, scope, kind, entity, is_internal, is_definition)
    if not body or kind == "function":
        return
    # Unscoped enumerators and members of anonymous unions belong to the enclosing namespace.
    if re.search(r"\benum\b(?! class| struct)[^@=]*$", outline):
        member_names = re.findall(r"(?:^|,)\s*(\w+)", _replace_nested(r"\([^()]*\)", body))
    else:
        member_names = IDENTIFIER.findall(body) if outline.endswith("union") else []
    for name in set(member_names) - _KEYWORDS:
        yield Declaration(name, scope, "variable", f"{path} {head}", is_internal)
    for name in re.findall(r"friend\b[^;{(]*?[\s*&](\w+)\s*\([^;{]*\{", body):
        yield Declaration(name, scope, "function", f"friend of {head}")
