"""Run benchdnn's smoke sets and upstream's CPU examples on built packages.

python benchmarks/upstream_checks.py CHANNEL_DIR [VARIANT...]

With ONEDNN_RELEASE=2.6.3, which has no smoke sets, it runs a sample of each driver's CI sets.
"""

import re
import sys
import tempfile
import time
from pathlib import Path

import benchdnn
from harness import print_table

DEFAULT_VARIANTS = ["gomp_noblas", "iomp5_noblas", "gomp_mklml", "gomp_cblas"]
INSTRUCTION_SETS = "DEFAULT", "AVX2", "AVX", "SSE41"  # each has separate kernels
# These drivers have no smoke set, so their complete CI sets run on the default instruction set.
CI_SETS = "rnn/test_*_ci", "gnorm/test_gnorm_ci"
GRAPH_SET = "graph/test_graph_ci"


def run_check(name, lib_directory, command, failures, **env):
    """Run and log `command`, and append `name` to `failures` if it fails."""
    start_time = time.perf_counter()
    result = benchdnn.run_with_library(lib_directory, *command, **env)
    seconds = time.perf_counter() - start_time
    print(f"{name}: exit {result.returncode}, {seconds:.1f} s", file=sys.stderr)
    if result.returncode:
        print(result.stdout[-2000:], result.stderr[-2000:], file=sys.stderr)
        failures.append(name)
    return result


def run_drivers(lib_directory, driver_cases, isa, failures):
    """Run each `(driver, args)` on one instruction set, and return the number of passed cases."""
    executable, passed_count = benchdnn.build_upstream_target(lib_directory) / "benchdnn", 0
    for driver, args in driver_cases:
        name, command = f"{driver} on {isa}", (executable, f"--{driver}", *args)
        result = run_check(name, lib_directory, command, failures, ONEDNN_MAX_CPU_ISA=isa)
        passed_count += sum(map(int, re.findall(r"^tests:\d+ passed:(\d+)", result.stdout, re.M)))
    return passed_count


def run_examples(lib_directory, failures):
    """Return the number of examples that passed."""
    executables = sorted(
        benchdnn.build_upstream_target(lib_directory, "examples").glob("example_*")
    )
    results = (run_check(path.name, lib_directory, [path], failures) for path in executables)
    return sum(not result.returncode for result in results)


def check_variant(variant_name, channel, work_directory, failures):
    """Return the table row of one variant."""
    lib_directory = benchdnn.install_variant(variant_name, channel, work_directory)
    instruction_sets, patterns = INSTRUCTION_SETS[:1], CI_SETS
    # All variants share their kernel generators and graph code, so only the first tests those.
    if variant_name == DEFAULT_VARIANTS[0]:
        instruction_sets, patterns = INSTRUCTION_SETS, [*CI_SETS, GRAPH_SET]
    inputs_directory = benchdnn.get_inputs_directory()
    batch_paths = sorted(path for pattern in patterns for path in inputs_directory.glob(pattern))
    ci_cases = [
        (path.parent.name, [f"--batch={path}"]) for path in batch_paths if "gpu" not in path.name
    ]
    smoke_cases = benchdnn.select_smoke_cases(lib_directory).items()
    smoke_counts = [
        run_drivers(lib_directory, smoke_cases, isa, failures) if isa in instruction_sets else "-"
        for isa in INSTRUCTION_SETS
    ]
    ci_count = run_drivers(lib_directory, ci_cases, INSTRUCTION_SETS[0], failures)
    return [variant_name, *smoke_counts, ci_count, run_examples(lib_directory, failures)]


def main():
    channel, *variant_names = sys.argv[1:] or sys.exit(__doc__)
    failures = []
    with tempfile.TemporaryDirectory() as temp_directory:
        rows = (
            check_variant(name, Path(channel), Path(temp_directory), failures)
            for name in variant_names or DEFAULT_VARIANTS
        )
        print_table(["variant", *INSTRUCTION_SETS, "CI sets", "examples"], rows)
    sys.exit(", ".join(failures) or 0)


if __name__ == "__main__":
    main()
