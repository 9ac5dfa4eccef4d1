"""`python -m onednn_kit --cflags --libs`"""

import argparse
import shlex

from . import (
    _INCLUDE_ROOTS,
    LoadError,
    get_cmake_dir,
    get_include,
    get_lib_dir,
    get_pkgconfig_dir,
    get_variant,
)

_HELP_BY_FLAG = {
    "--cflags": "compiler flags",
    "--libs": "linker flags, including the rpath",
    "--variant": "the variant that load() would load",
    "--cmake-dir": "the directory for CMAKE_PREFIX_PATH",
    "--pkgconfig-dir": "the directory for PKG_CONFIG_PATH",
}
_GETTERS = {"variant": get_variant, "cmake_dir": get_cmake_dir, "pkgconfig_dir": get_pkgconfig_dir}


def _create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m onednn_kit", description="Print the flags and paths to build with oneDNN."
    )
    for flag, help_text in _HELP_BY_FLAG.items():
        parser.add_argument(flag, action="store_true", help=help_text)
    parser.add_argument(
        "--root", choices=_INCLUDE_ROOTS, default="dnnl", help="the include root; default: dnnl"
    )
    return parser


def _format_lines(args: argparse.Namespace) -> list[str]:
    flags = [f"-I{get_include(args.root)}"] if args.cflags else []
    if args.libs:
        directory = get_lib_dir()
        flags += [f"-L{directory}", f"-Wl,-rpath,{directory}", "-ldnnl"]
    values = [get_value() for name, get_value in _GETTERS.items() if getattr(args, name)]
    return [shlex.join(flags), *values] if flags else values


def main() -> None:
    parser = _create_parser()
    try:
        lines = _format_lines(parser.parse_args())
    except LoadError as error:
        parser.exit(1, f"error: {error}\n")
    if not lines:
        parser.error(f"expected at least one of: {', '.join(_HELP_BY_FLAG)}")
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
