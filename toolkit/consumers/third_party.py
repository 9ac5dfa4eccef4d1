"""Consumer tests for an extracted third-party artifact, whatever its layout.

In both functions, `include_roots` are relative to `directory`.
"""

from collections.abc import Sequence
from pathlib import Path

from toolkit.consumers.post_build import (
    ConsumerResult,
    InstallLayout,
    create_compiler_env,
    run_consumers,
)
from toolkit.core import process
from toolkit.core.context import Context
from toolkit.model.platforms import Platform

LINK_NAMES = _DNNL_LINK_NAME, _MKLDNN_LINK_NAME = "libdnnl.so", "libmkldnn.so"
_MAIN_HEADERS = ("dnnl.hpp", "mkldnn.hpp", "oneapi/dnnl/dnnl.hpp", "dnnl.h", "mkldnn.h")
_MIN_LIBRARY_SIZE = 4096  # a smaller file is a symlink that an archiver stored as text
_COMPILE_TIMEOUT_SECONDS = 300
_MAX_FAILURE_LENGTH = 1000


def run_library_consumers(
    context: Context,
    directory: Path,
    include_roots: Sequence[str],
    library: str,
    platform: Platform,
) -> list[ConsumerResult]:
    """Build and run the consumers against the shared oneDNN at `directory / library`."""
    library_path = directory / library
    link_name = _MKLDNN_LINK_NAME if "mkldnn" in library_path.name else _DNNL_LINK_NAME
    link_path = library_path.with_name(link_name)
    if not link_path.is_file() or link_path.stat().st_size < _MIN_LIBRARY_SIZE:
        link_path.unlink(missing_ok=True)
        link_path.symlink_to(library_path)
    root_paths = (directory / root for root in include_roots)
    include_directories = dict.fromkeys(
        path.parent if path.name in ("onednn", "mkldnn") else path for path in root_paths
    )
    results = []
    for include_directory in include_directories:
        layout = InstallLayout(include_directory, library_path.parent)
        results += run_consumers(context, layout, None, None, platform)
    return results


def compile_headers(
    context: Context, directory: Path, include_roots: Sequence[str], platform: Platform
) -> list[ConsumerResult]:
    """Compile the main header of each include root, for an artifact with no shared oneDNN."""
    env, results = create_compiler_env(context, platform), []
    for root in include_roots:
        header = next((name for name in _MAIN_HEADERS if (directory / root / name).exists()), None)
        if not header:
            continue
        command = [env["CXX"], "-fsyntax-only", "-isystem", str(directory / root)]
        command += ["-include", header, "-x", "c++", "/dev/null"]
        result = process.run_command(
            context,
            command,
            cwd=directory.parent,
            env=env,
            timeout=_COMPILE_TIMEOUT_SECONDS,
            check=False,
        )
        message = result.stderr.strip()[-_MAX_FAILURE_LENGTH:] or "the compiler timed out"
        failure = message if result.returncode else None
        results.append(ConsumerResult(f"{header} compiles under {root}", failure))
    return results
