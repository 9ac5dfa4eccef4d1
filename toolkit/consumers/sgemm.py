"""Call oneDNN from Python in a child process, and report which runtimes that process loaded."""

import json
from dataclasses import dataclass
from pathlib import Path

from toolkit.consumers.emulator import get_python_command
from toolkit.core.context import Context
from toolkit.core.probes import run_probe
from toolkit.model.platforms import PLATFORMS
from toolkit.model.runtimes import RUNTIMES

_TIMEOUT_SECONDS = 120
_RUNTIME_FILE_PREFIXES = tuple(
    f"{runtime.soname.partition('.')[0]}.so" for runtime in RUNTIMES if runtime.soname
)


@dataclass(frozen=True)
class SgemmResult:
    version: str | None = None
    runtimes: tuple[str, ...] = ()  # the paths of the OpenMP runtimes that the process had mapped
    failure: str | None = None


def run_sgemm_probe(context: Context, platform: str, *probe_args: str | Path) -> SgemmResult:
    """`probe_args` is a libdnnl's path, or a directory with `onednn_kit` and a variant name."""
    result = run_probe(
        context,
        [*get_python_command(context, PLATFORMS[platform]), "-E", "-S"],
        Path(__file__).with_name("sgemm_probe.py"),
        *probe_args,
        timeout=_TIMEOUT_SECONDS,
        unset_variables=("LD_LIBRARY_PATH", "LD_PRELOAD"),
    )
    # oneDNN's verbose mode also writes to stdout.
    json_line = next((line for line in result.stdout.splitlines() if line.startswith("{")), None)
    if result.returncode or not json_line:
        reason = result.stderr.strip().rpartition("\n")[2] or f"exit code {result.returncode}"
        return SgemmResult(failure=f"calling oneDNN failed: {reason}")
    report = json.loads(json_line)
    runtime_paths = tuple(
        path for path in report["mapped"] if Path(path).name.startswith(_RUNTIME_FILE_PREFIXES)
    )
    failure = None if report["correct"] else "dnnl_sgemm returned a wrong result"
    return SgemmResult(report["version"], runtime_paths, failure)
