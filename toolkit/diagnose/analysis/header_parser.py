"""Parse the includes, version and threading runtime out of oneDNN's headers."""

import re
from dataclasses import dataclass

ONEDNN_HEADER_PATTERN = re.compile(r"(?:.*/)?(?:dnnl|mkldnn)\w*\.(?:h|hpp)", re.DOTALL)
_MAX_INCLUDE_COUNT = 200  # per header; the real ones have fewer than twenty
_COMMENT_PATTERN = re.compile(r"/\*.*?(?:\*/|\Z)|//[^\n]*", re.DOTALL)
_INCLUDE_PATTERN = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]{1,200})[">]', re.MULTILINE)


@dataclass(frozen=True)
class Header:
    includes: tuple[str, ...]  # oneDNN's headers only
    version: str | None
    runtime: str | None


def parse_header(text: str) -> Header:
    version_parts = [
        number
        for part in ("MAJOR", "MINOR", "PATCH")
        if (number := _find_macro_value(text, f"VERSION_{part}", r"(\d{1,4})"))
    ]
    runtime = _find_macro_value(text, "CPU_RUNTIME", r"DNNL_RUNTIME_(\w{1,20})")
    return Header(
        includes=parse_onednn_includes(text),
        version=".".join(version_parts) if len(version_parts) == 3 else None,
        runtime=runtime and runtime.lower().replace("dpcpp", "sycl"),  # these are synonyms
    )


def parse_onednn_includes(text: str) -> tuple[str, ...]:
    """Return the names of the oneDNN headers that the C or C++ source `text` includes."""
    if "dnn" not in text:  # fast path for most headers
        return ()
    names = dict.fromkeys(_INCLUDE_PATTERN.findall(_COMMENT_PATTERN.sub("", text)))
    return tuple(filter(ONEDNN_HEADER_PATTERN.fullmatch, names))[:_MAX_INCLUDE_COUNT]


def _find_macro_value(text: str, name: str, value_pattern: str) -> str | None:
    """Return group 1 of `value_pattern` in the definition of DNNL_`name` or MKLDNN_`name`."""
    match = re.search(rf"#[ \t]*define[ \t]+(?:DNNL|MKLDNN)_{name}[ \t]+{value_pattern}", text)
    return match[1] if match else None
