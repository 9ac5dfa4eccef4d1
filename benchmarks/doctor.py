"""Time `toolkit doctor` against `auditwheel show`, and on an environment at two sizes.

python benchmarks/doctor.py WHEEL... [--environment PREFIX]
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from harness import TOOLKIT_COMMAND, compile_bytecode, print_hardware, print_table, time_command


def time_doctor(path, run_count):
    """Return the median seconds and the peak megabytes, after one run that warms the page cache."""
    command = *TOOLKIT_COMMAND, "doctor", path
    _, *runs = (time_command(*command, exit_codes=(0, 1)) for _ in range(run_count + 1))
    return median(run.seconds for run in runs), max(run.peak_megabytes for run in runs)


def measure_wheel(wheel_path, run_count):
    """Return the table row of one wheel."""
    seconds, peak_megabytes = time_doctor(wheel_path, run_count)
    baseline = time_command(sys.executable, "-m", "auditwheel", "show", wheel_path, quiet=True)
    return (
        " ".join(wheel_path.name.split("-")[:2]),
        round(wheel_path.stat().st_size / 1e6),
        f"{seconds:.2f}",
        f"{baseline.seconds:.1f}",
        f"{baseline.seconds / seconds:.1f}",
        round(peak_megabytes),
    )


def benchmark_scaling(prefix, run_count):
    """Also time ten hard-linked copies of the environment. Its parent must be writable."""
    seconds, peak_megabytes = time_doctor(prefix, run_count)
    print(f"environment: {seconds:.2f} s, {peak_megabytes:.0f} MB")
    with tempfile.TemporaryDirectory(dir=prefix.resolve().parent) as temp_directory:
        for index in range(10):
            destination = Path(temp_directory, str(index))
            shutil.copytree(prefix, destination, symlinks=True, copy_function=os.link)
        large_seconds, peak_megabytes = time_doctor(Path(temp_directory), run_count)
    ratio = large_seconds / seconds
    print(f"ten copies of it: {large_seconds:.2f} s ({ratio:.1f} times), {peak_megabytes:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", nargs="*", type=Path)
    parser.add_argument("--environment", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    compile_bytecode()
    print_hardware()
    header = "wheel", "MB", "doctor, s", "auditwheel show, s", "ratio", "doctor's peak, MB"
    print_table(header, (measure_wheel(wheel_path, args.runs) for wheel_path in args.wheels))
    if args.environment:
        benchmark_scaling(args.environment, args.runs)


if __name__ == "__main__":
    main()
