"""Run the compiler's preprocessor once over many sources, and model each file that it reads."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from declarations import IDENTIFIER, SymbolTable, parse_symbols

_LITERAL = r"""R"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|'(?:\\.[^'\n]*|[^'\\\n])'"""
_COMMENT_OR_LITERAL = re.compile(rf"//[^\n]*|/\*.*?\*/|{_LITERAL}", re.S)
_LINE_MARKER = re.compile(r'# \d+ "(.*)"((?: \d)*)')
_ENTER_FLAG, _RETURN_FLAG, _SYSTEM_FLAG = "1", "2", "3"  # the flags of a line marker
_HARMLESS_PRAGMA = re.compile(r"#pragma (omp|GCC (diagnostic|unroll|ivdep)|once|warning|message)")


@cache
def _strip_literals(text: str) -> str:
    return re.sub(_LITERAL, '""', text, flags=re.S)


@cache
def read_code(path: str) -> str:
    """Return a file's unpreprocessed text, with all #if branches but no comments or literals."""
    return _COMMENT_OR_LITERAL.sub('""', Path(path).read_text("latin-1")).replace('""', " ")


@dataclass(eq=False)
class SourceFile:
    """A source file or a header."""

    path: str
    is_system: bool = False
    includes: dict["SourceFile", str] = field(default_factory=dict)  # with each one's spelling
    embedded_paths: list[str] = field(default_factory=list)  # headers included inside braces
    chunks: list[str] = field(default_factory=list)  # its preprocessed text
    macros: dict[str, str] = field(default_factory=dict)  # each one's last #define; "" for #undef
    has_late_include: bool = False  # an #include follows code or a #define
    pragmas: list[str] = field(default_factory=list)

    @property
    def leaks_pragma(self) -> bool:
        """Whether a pragma outside a push/pop pair may affect the text after this file."""
        depth = 0
        for pragma in self.pragmas:
            if "pop" in pragma:
                depth -= 1
            elif "push" in pragma:
                depth += 1
            elif not depth:
                return True
        return depth != 0

    @cached_property
    def is_unguarded(self) -> bool:
        """Whether a second #include of this header would declare its names again."""
        code = read_code(self.path)
        has_guard = re.match(r"\s*#\s*(if ?!\s*defined|ifndef)\b", code)
        return not (has_guard or re.search(r"#\s*pragma\s+once", code)) and bool(self.symbols.names)

    @cached_property
    def text(self) -> str:
        """The preprocessed text, with the contents of literals removed."""
        return _strip_literals("".join(self.chunks))

    @cached_property
    def symbols(self) -> SymbolTable:
        return parse_symbols(self.path, self.text, self.is_system)

    @cached_property
    def raw_identifiers(self) -> frozenset[str]:
        """The identifiers in the unpreprocessed text."""
        return _read_identifiers(self.path).union(*map(_read_identifiers, self.embedded_paths))

    @cached_property
    def conditional_identifiers(self) -> set[str]:
        """The identifiers in #if and #elif lines."""
        lines = re.findall(r"^\s*#\s*(?:el)?if(?:.*\\\n)*.*", read_code(self.path), re.M)
        return set(IDENTIFIER.findall(" ".join(lines)))

    @cached_property
    def quoted_identifiers(self) -> set[str]:
        """The identifiers in string literals, which include those that a macro stringified."""
        literals = re.findall(r'"[^"\n]*"', "".join(self.chunks))
        return set(IDENTIFIER.findall(" ".join(literals)))

    @cached_property
    def closure(self) -> dict["SourceFile", None]:
        """The transitive includes in post-order, which ends with this file."""
        visited: set[SourceFile] = set()
        post_order: dict[SourceFile, None] = {}

        def visit_file(file: SourceFile) -> None:
            visited.add(file)
            for header in file.includes:
                if header not in visited:
                    visit_file(header)
            post_order[file] = None

        visit_file(self)
        return post_order


@cache
def _read_identifiers(path: str) -> frozenset[str]:
    """The result also has `name(` where a function-like macro would affect `name`."""
    code = read_code(path)
    matches = re.findall(r"(?:ifn?def|undef|defined)[ (]+(\w+)|\b(\w+)\s*\(", code)
    function_like_names = (f"{tested or called}(" for tested, called in set(matches))
    return frozenset(IDENTIFIER.findall(code)).union(function_like_names)


def format_isolated_include(path: str, spelling: str, renames: Mapping[str, str]) -> str:
    """Return an #include of the source at `path` that restores every macro that it changes.

    `renames` maps identifiers to their replacements, which apply only inside the source.
    """
    changed_macros = re.findall(r"^\s*#\s*(?:define|undef)\s+(\w+)", read_code(path), re.M)
    macros = sorted({*changed_macros, *renames})
    lines = [f'#pragma push_macro("{name}")' for name in macros]
    lines += [f"#define {old} {new}" for old, new in sorted(renames.items())]
    lines += [f'#include "{spelling}"', *(f'#pragma pop_macro("{name}")' for name in macros)]
    return "\n".join(lines) + "\n"


def scan_sources(
    compiler_command: Sequence[str], cwd: Path, prelude: str, paths: Sequence[str]
) -> dict[str, SourceFile] | None:
    """Return every file that the sources at `paths` read, by path; None if preprocessing fails."""
    result = subprocess.run(
        [*compiler_command, "-E", "-dD", "-dI", "-w", "-x", "c++", "-"],
        input=prelude + "".join(format_isolated_include(path, path, {}) for path in paths),
        cwd=cwd,
        capture_output=True,
        encoding="latin-1",
    )
    include_directories = [str(cwd / arg[2:]) for arg in compiler_command if arg.startswith("-I")]
    return None if result.returncode else _parse_output(result.stdout, include_directories, cwd)


def _parse_output(output: str, include_directories: list[str], cwd: Path) -> dict[str, SourceFile]:
    files: dict[str, SourceFile] = {}
    system_paths: dict[str, str] = {}  # the first path that each system header's name resolved to
    includes: list[tuple[SourceFile, str, str]] = []  # the includer, the spelling, its directory
    stack, spelling = [(SourceFile(""), "")], ""
    for index, chunk in enumerate(re.split(r"^(#.*)\n", output, flags=re.M)):
        file, path = stack[-1]
        if index % 2 == 0:
            file.chunks.append(chunk)
        elif marker := _LINE_MARKER.fullmatch(chunk):
            if _RETURN_FLAG in marker[2]:
                stack.pop()
            elif _ENTER_FLAG in marker[2]:
                path = _join_path(str(cwd), marker[1])
                if _SYSTEM_FLAG in marker[2]:
                    system_paths.setdefault(spelling[1:-1], path)
                    header = files.setdefault(path, SourceFile(path, is_system=True))
                elif _has_open_brace(file):
                    file.embedded_paths.append(path)
                    header = file
                else:
                    header = files.setdefault(path, SourceFile(path))
                if file.is_system:  # the spelling does not determine the target of #include_next
                    file.includes[header] = spelling
                stack.append((header, path))
        elif macro := re.match(r"#(define|undef) (\w+\(?)", chunk):
            if macro[1] == "undef":
                # No header defines a command-line macro, so its #undef counts as a definition.
                is_predefined = macro[2] in stack[0][0].macros and not file.is_system
                file.macros |= {macro[2]: chunk if is_predefined else "", f"{macro[2]}(": ""}
            else:
                file.macros[macro[2]] = chunk
        elif chunk.startswith("#include"):
            spelling = chunk.split(maxsplit=1)[1].strip()
            includes.append((file, spelling, path.rpartition("/")[0]))
            if len(stack) == 2:
                file.has_late_include |= bool(file.macros) or any(map(str.strip, file.chunks))
        elif not _HARMLESS_PRAGMA.match(chunk):
            file.pragmas.append(chunk)
    # The preprocessor enters a header only once, so later includes of it are resolved here.
    for file, spelling, file_directory in includes:
        directories = [file_directory] if spelling.startswith('"') else []
        name = spelling[1:-1]
        paths = [_join_path(directory, name) for directory in directories + include_directories]
        if matches := [path for path in [*paths, system_paths.get(name, "")] if path in files]:
            file.includes.setdefault(files[matches[0]], spelling)
    return files


@cache
def _join_path(directory: str, name: str) -> str:
    return os.path.normpath(Path(directory, name))


def _has_open_brace(file: SourceFile) -> bool:
    text = _strip_literals("".join(file.chunks))
    return text.count("{") > text.count("}")
