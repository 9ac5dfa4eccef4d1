"""Edits to oneDNN's source that reduce compile time and change no result.

An edit is skipped if the release does not contain the text that it expects. The inserted C++ text
is part of the compile cache's keys.
"""

import re
from functools import cache
from pathlib import Path

from preprocessor import SourceFile, read_code

_GEMM_HEADER = "cpu/gemm/gemm.hpp"
_GEMM_SOURCE = "cpu/gemm/gemm.cpp"
_BLAS_HEADER = "cpu/gemm/os_blas.hpp"
_HIDE_BLAS_MACRO = "ONEDNN_RECIPE_HIDES_BLAS"
_BLAS_IDENTIFIER = re.compile(r"USE_(MKL|CBLAS)\w*|cblas_\w+|MKL_\w+")
# An #if block that only selects the values of macros such as GEMM_IMPL_STR.
_NAME_MACRO_BLOCK = re.compile(r"^#if.*\n((#define \w+_STR (.*\\\n)*.*|#el.*)\n)+#endif", re.M)
_NAME_MACRO_CONCATENATION = re.compile(r'GEMM\w*_STR\s*"|"\s*\w*GEMM\w*_STR')
_NO_INLINE = "__attribute__((noinline))"
# GCC also spends less time on the code around each call to a cold function.
_COLD = "__attribute__((noinline, cold))"
_XBYAK_ADDRESS = r"inline RegExp operator|\tAddress operator\[|\tXBYAK_CONSTEXPR (Address|RegExp)\("
_CONSTRUCTOR_OR_DESTRUCTOR = r"    ((virtual )?~\w+|\w*primitive\w*|\w+_pd_t)\("
# A file glob, the pattern of a function's first line, and the attribute to insert before it.
_NO_INLINE_RULES = [
    ("*/**/xbyak/xbyak_mnemonic.h", r"void \w+\(", _COLD),
    ("*/**/xbyak/xbyak.h", _XBYAK_ADDRESS, _NO_INLINE),
    ("src/common/verbose.hpp", r"inline void verbose_printf\(", _COLD),
    ("src/common/primitive*.hpp", _CONSTRUCTOR_OR_DESTRUCTOR, _NO_INLINE),
    ("src/common/*_pd.hpp", _CONSTRUCTOR_OR_DESTRUCTOR, _NO_INLINE),
]
_INLINE_TIMESTAMP = r"""
        std::string stamp_; \
        if (dnnl::impl::get_verbose_timestamp()) \
            stamp_ = std::to_string(stamp) + ","; \
"""
_TIMESTAMP_CALL = r"""
        const dnnl::impl::onednn_recipe_stamp stamp_( \
                dnnl::impl::get_verbose_timestamp(), \
                stamp); \
"""
_TIMESTAMP_CLASS = f"""\
struct onednn_recipe_stamp {{
    template <typename T> {_COLD} onednn_recipe_stamp(bool is_wanted, T time) {{
        snprintf(text, sizeof text, "%s", is_wanted ? (std::to_string(time) + ",").c_str() : "");
    }}
    const char *c_str() const {{ return text; }}
    char text[48];
}};
"""


def disable_inlining(source_directory: Path) -> None:
    """Stop GCC from inlining some functions that have thousands of call sites.

    They emit a kernel, print a message, or construct or destroy a primitive. None runs in a loop.
    """
    for glob, line_pattern, attribute in _NO_INLINE_RULES:
        for path in source_directory.glob(glob):
            text = re.sub(f"(?m)^(?={line_pattern})", f"{attribute} ", path.read_text("latin-1"))
            path.write_text(text, "latin-1")
    for path in source_directory.glob("src/common/verbose.hpp"):
        text = path.read_text("latin-1")
        if _INLINE_TIMESTAMP in text and "\n#define VFORMAT(" in text:
            text = text.replace("\n#define VFORMAT(", f"\n{_TIMESTAMP_CLASS}#define VFORMAT(", 1)
            path.write_text(text.replace(_INLINE_TIMESTAMP, _TIMESTAMP_CALL), "latin-1")


def hide_blas(source_root: Path) -> str:
    """Make the files that only print the BLAS's name independent of it, so variants share objects.

    Those files are compiled as if there were no BLAS, and call a function in gemm.cpp for a name
    such as "x64:gemm:blas". Return the prelude that enables this in a unity file, or "" if the
    release does not support the edit.
    """
    required_files = _GEMM_HEADER, _GEMM_SOURCE, _BLAS_HEADER
    if not all((source_root / name).is_file() for name in required_files):
        return ""
    header_text = (source_root / _GEMM_HEADER).read_text("latin-1")
    include_guard = re.search(r"#ifndef (\w+)", read_code(str(source_root / _BLAS_HEADER)))
    if not include_guard or _BLAS_IDENTIFIER.search(_NAME_MACRO_BLOCK.sub("", header_text)):
        return ""
    if _HIDE_BLAS_MACRO not in header_text:
        macros = sorted(set(re.findall(r"#define (\w+_STR) ", header_text)))
        redirects = "".join(
            f"const char *onednn_recipe_{macro}();\n"
            f"#undef {macro}\n#define {macro} ::onednn_recipe_{macro}()\n"
            for macro in macros
        )
        definitions = "".join(
            f"const char *onednn_recipe_{macro}() {{ return {macro}; }}\n" for macro in macros
        )
        end = header_text.rindex("#endif")
        block = f"#ifdef {_HIDE_BLAS_MACRO}\n{redirects}#endif\n"
        (source_root / _GEMM_HEADER).write_text(
            header_text[:end] + block + header_text[end:], "latin-1"
        )
        with (source_root / _GEMM_SOURCE).open("a") as file:
            file.write(f"\n{definitions}")
    return f"#define {_HIDE_BLAS_MACRO}\n#define {include_guard[1]}\n"


def needs_blas(source: SourceFile) -> bool:
    """Return whether `source` uses more than the BLAS's name, or needs it as a string literal."""
    project_files = [
        file
        for file in source.closure
        if not (file.is_system or file.path.endswith((_GEMM_HEADER, _BLAS_HEADER)))
    ]
    return any(map(_uses_blas, project_files)) or source.path.endswith(_GEMM_SOURCE)


@cache
def _uses_blas(file: SourceFile) -> bool:
    if _NAME_MACRO_CONCATENATION.search(Path(file.path).read_text("latin-1")):
        return True
    return any(map(_BLAS_IDENTIFIER.fullmatch, file.raw_identifiers))
