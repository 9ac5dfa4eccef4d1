"""Shared by the benchmarks: running and timing commands, and printing Markdown tables."""

import compileall
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import toolkit
from toolkit.core.context import Context

BENCHMARKS_DIRECTORY = Path(__file__).resolve().parent
TOOLKIT_COMMAND = [sys.executable, "-m", "toolkit"]
CONTEXT = Context()  # for installing tools and environments, which is never timed


@dataclass
class Measurement:
    seconds: float
    peak_megabytes: float  # of the largest single process


def time_command(*command, env=None, cwd=None, quiet=False, exit_codes=(0,)):
    """Run `command` and return a `Measurement`. Exit unless it returns one of `exit_codes`."""
    start_time = time.perf_counter()
    stderr = subprocess.DEVNULL if quiet else None
    process = subprocess.Popen(command, env=env, cwd=cwd, stdout=subprocess.DEVNULL, stderr=stderr)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in exit_codes:
        sys.exit(f"exit code {process.returncode} from: {' '.join(map(str, command))}")
    return Measurement(time.perf_counter() - start_time, usage.ru_maxrss / 1024)


def capture_output(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def fetch_onednn_source(version):
    script_path = BENCHMARKS_DIRECTORY.parent / "ci" / "onednn_source.py"
    return Path(capture_output(sys.executable, script_path, version).strip())


def compile_bytecode():
    """Compile the toolkit's modules, as pip does when it installs them."""
    compileall.compile_dir(Path(toolkit.__file__).parent, quiet=2)


def print_hardware():
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu_model = next(line.partition(":")[2].strip() for line in lines if "model name" in line)
    print(f"{cpu_model}, {len(os.sched_getaffinity(0))} cores\n", flush=True)


def print_table(header, rows):
    """Print each row as soon as `rows` yields it."""
    for row in chain([header, ["---"] * len(header)], rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print(flush=True)
