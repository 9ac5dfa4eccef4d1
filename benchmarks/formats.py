"""Time `toolkit doctor` against `delvewheel show`, `delocate-listdeps` and a lower bound.

python benchmarks/formats.py WHEEL...

The lower bound is a process that only decompresses the largest file, with ISA-L, and discards the
bytes. delocate requires `otool` on PATH; docs/macos-and-windows.md names one for Linux.
"""

import argparse
import resource
import sys
from pathlib import Path
from statistics import median
from typing import NamedTuple

from harness import TOOLKIT_COMMAND, compile_bytecode, print_hardware, print_table, time_command

LOWER_BOUND_SCRIPT = """
import sys, zipfile
from toolkit.artifacts.zip_decompression import open_zip_member
with zipfile.ZipFile(sys.argv[1]) as archive:
    largest = max(archive.infolist(), key=lambda info: info.file_size)
    with open_zip_member(archive, largest) as stream:
        while stream.read1(1 << 18):
            pass
"""


class Usage(NamedTuple):
    wall_seconds: float
    cpu_seconds: float  # unlike the wall time, it is repeatable on a busy host
    peak_megabytes: float


def get_children_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_usage(run_count, *command, exit_codes=(0,)):
    """Return the median times and the highest peak of `run_count` runs."""
    runs, cpu_samples = [], []
    for _ in range(run_count):
        initial_cpu_seconds = get_children_cpu_seconds()
        runs.append(time_command(*command, quiet=True, exit_codes=exit_codes))
        cpu_samples.append(get_children_cpu_seconds() - initial_cpu_seconds)
    peak_megabytes = max(run.peak_megabytes for run in runs)
    return Usage(median(run.seconds for run in runs), median(cpu_samples), peak_megabytes)


def measure_wheel(wheel_path, run_count):
    """Return the table row of one wheel."""
    name, version, *_, tag = wheel_path.stem.split("-")
    tool = ("delvewheel", "show") if tag.startswith("win") else ("delocate-listdeps", "--all")
    doctor = measure_usage(run_count, *TOOLKIT_COMMAND, "doctor", wheel_path, exit_codes=(0, 1))
    baseline = measure_usage(run_count, *tool, wheel_path)
    lower_bound = measure_usage(run_count, sys.executable, "-c", LOWER_BOUND_SCRIPT, wheel_path)
    return (
        f"{name} {version}, {tag}",
        *(f"{usage.cpu_seconds:.2f}" for usage in (doctor, baseline, lower_bound)),
        f"{baseline.cpu_seconds / doctor.cpu_seconds:.1f}",
        f"{baseline.cpu_seconds / lower_bound.cpu_seconds:.1f}",
        f"{baseline.wall_seconds / doctor.wall_seconds:.1f}",
        round(doctor.peak_megabytes),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", nargs="+", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    compile_bytecode()
    print_hardware()
    header = ["wheel", "doctor, CPU s", "baseline, CPU s", "lower bound, CPU s", "ratio"]
    header += ["ratio at the lower bound", "ratio of wall time", "doctor's peak, MB"]
    print_table(header, (measure_wheel(wheel_path, args.runs) for wheel_path in args.wheels))


if __name__ == "__main__":
    main()
