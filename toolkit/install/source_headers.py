"""The public headers of a oneDNN source tree, as its default CPU build would install them."""

import re
from pathlib import Path

_DEFAULT_VARIABLES = {
    "DNNL_CPU_THREADING_RUNTIME": "OMP",
    "DNNL_CPU_RUNTIME": "OMP",
    "DNNL_GPU_RUNTIME": "NONE",
    "DNNL_GPU_VENDOR": "NONE",
    "DNNL_VERSION_HASH": "N/A",
    "ONEDNN_BUILD_GRAPH": "ON",
    "BUILD_TRAINING": "ON",
}


def read_source_headers(source_directory: Path, version: str) -> dict[str, bytes]:
    """Map each path under `include/` to its content, with CMake's `.in` templates filled in."""
    names = (f"DNNL_VERSION_{part}" for part in ("MAJOR", "MINOR", "PATCH"))
    variables = _DEFAULT_VARIABLES | dict(zip(names, [*version.split("."), "0"], strict=False))
    headers = {}
    include_directory = source_directory / "include"
    for path in filter(Path.is_file, sorted(include_directory.rglob("*"))):
        content = path.read_bytes()
        if path.suffix == ".in":
            content = _configure_template(content.decode(), variables).encode()
        headers[path.relative_to(include_directory).as_posix().removesuffix(".in")] = content
    return headers


def _configure_template(text: str, variables: dict[str, str]) -> str:
    """Like `configure_file`. Each `*_ALL` option is on, since a default build has every kernel."""

    def format_define(match: re.Match[str]) -> str:
        is_numeric, name, value = match.groups()
        is_set = name in variables or name.endswith("_ALL")
        if is_numeric:
            return f"#define {name} {int(is_set)}"
        return f"#define {name}{value}" if is_set else f"/* #undef {name} */"

    text = re.sub(r"(?m)^#cmakedefine(01)? (\w+)(.*)", format_define, text)
    return re.sub(
        r"\$\{(\w+)\}|@(\w+)@", lambda match: variables.get(match[1] or match[2], ""), text
    )
