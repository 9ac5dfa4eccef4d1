"""Time `toolkit wheel` against `wheel pack`, and `onednn_kit.load()` against `ctypes.CDLL`.

python benchmarks/wheels.py CHANNEL_DIR
"""

import argparse
import os
import sys
import tempfile
import zipfile
from pathlib import Path
from statistics import median

from harness import (
    CONTEXT,
    TOOLKIT_COMMAND,
    capture_output,
    print_hardware,
    print_table,
    time_command,
)

from toolkit.conda import tools

TIMER_TEMPLATE = (
    "import ctypes, time; start = time.perf_counter(); {}; print(time.perf_counter() - start)"
)
LOAD_RUN_COUNT = 21


def benchmark_packing(channel, work_directory, run_count):
    """The baseline only zips the finished files: it extracts, relinks and verifies nothing."""
    command = *TOOLKIT_COMMAND, "wheel", channel, "-o", work_directory / "wheels", "--no-consumers"
    time_command(*command)  # fills the tool cache
    runs = [time_command(*command) for _ in range(run_count)]
    megabytes_by_tree = {}
    for wheel_path in sorted((work_directory / "wheels").glob("*.whl")):
        tree = work_directory / "trees" / wheel_path.name.partition("-")[0]
        megabytes_by_tree[tree] = wheel_path.stat().st_size / 1e6
        with zipfile.ZipFile(wheel_path) as archive:
            archive.extractall(tree)
    wheel_executable = tools.ensure_environment(CONTEXT, "wheel") / "bin/wheel"
    pack_command = wheel_executable, "pack", "-d", work_directory
    baseline_seconds = median(
        sum(time_command(*pack_command, tree).seconds for tree in megabytes_by_tree)
        for _ in range(run_count)
    )
    seconds = median(run.seconds for run in runs)
    row = [
        len(megabytes_by_tree),
        f"{seconds:.1f} s",
        f"{baseline_seconds:.1f} s",
        f"{seconds / baseline_seconds:.2f}",
        f"{max(run.peak_megabytes for run in runs):.0f} MB",
    ]
    header = ["wheels", "toolkit wheel --no-consumers", "wheel pack", "ratio", "peak memory"]
    print_table(header, [row])
    size_rows = [[tree.name, f"{megabytes:.1f}"] for tree, megabytes in megabytes_by_tree.items()]
    print_table(["wheel", "MB"], size_rows)


def benchmark_loading(trees_directory):
    """The baseline is a bare dlopen of the same library, which selects and checks nothing."""
    variant_tree = trees_directory / "onednn_kit_gomp_noblas"
    env = os.environ | {"PYTHONPATH": f"{trees_directory / 'onednn_kit'}:{variant_tree}"}
    library_path = variant_tree / variant_tree.name / "lib/libdnnl.so.3"

    def time_statement(statement):
        command = sys.executable, "-c", TIMER_TEMPLATE.format(statement)
        return median(float(capture_output(*command, env=env)) for _ in range(LOAD_RUN_COUNT))

    seconds = time_statement("import onednn_kit; onednn_kit.load()")
    baseline_seconds = time_statement(f"ctypes.CDLL({str(library_path)!r})")
    times = f"{seconds * 1e3:.0f} ms", f"{baseline_seconds * 1e3:.1f} ms"
    row = [*times, f"{seconds / baseline_seconds:.1f}"]
    print_table(["import and load()", "ctypes.CDLL", "ratio"], [row])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("channel", type=Path, help="a channel that contains gomp_noblas")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    print_hardware()
    with tempfile.TemporaryDirectory() as temp_directory:
        benchmark_packing(args.channel, Path(temp_directory), args.runs)
        benchmark_loading(Path(temp_directory, "trees"))


if __name__ == "__main__":
    main()
