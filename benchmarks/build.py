"""Time `toolkit build` against a plain cmake and ninja build, and compare the two libraries.

python benchmarks/build.py [--only 3.7.2|2.6.3|aarch64]... [--work DIR] [--seed N]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import benchdnn
import timing
from harness import (
    BENCHMARKS_DIRECTORY,
    CONTEXT,
    TOOLKIT_COMMAND,
    fetch_onednn_source,
    print_hardware,
    print_table,
    time_command,
)

from toolkit.consumers.post_build import create_compiler_env
from toolkit.core.cache import get_cache_directory
from toolkit.model.platforms import LINUX_64, LINUX_AARCH64, PLATFORMS

CASES = {
    "3.7.2": ("3.7.2", LINUX_64),
    "2.6.3": ("2.6.3", LINUX_64),
    "aarch64": ("3.7.2", LINUX_AARCH64),
}
BASELINE_SCRIPT = """
for file in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$file"; done
cmake -GNinja -B "$@" -DCMAKE_BUILD_TYPE=Release -DDNNL_CPU_RUNTIME=OMP \
  -DDNNL_BUILD_TESTS=OFF -DDNNL_BUILD_EXAMPLES=OFF -DCMAKE_POLICY_VERSION_MINIMUM=3.5 \
  -Wno-deprecated && cmake --build "$1" -j "$(nproc)"
"""


def time_baseline_build(build_directory, version, platform):
    """Build with conda's compiler and flags and the recipe's features, but no fast build."""
    env = create_compiler_env(CONTEXT, PLATFORMS[platform])
    env["CONDA_PREFIX"] = str(Path(env["CC"]).parent.parent)
    options = ["-DDNNL_EXPERIMENTAL_UKERNEL=ON"]
    if platform != LINUX_64:
        options = ["-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=aarch64"]
    args = build_directory, "-S", benchdnn.ensure_source_directory(version), *options
    return time_command("bash", "-c", BASELINE_SCRIPT, "-", *args, env=env).seconds


def create_cold_cache_env(work_directory):
    """Return variables that select a cache with the existing downloads, but no compiled files."""
    cache_directory = work_directory / "cache"
    cache_directory.mkdir(parents=True)
    for name in "tools", "rattler", "sources", "downloads":
        (cache_directory / name).symlink_to(get_cache_directory(name))
    return os.environ | {"TOOLKIT_CACHE_DIR": str(cache_directory)}


def format_speedup(seconds, baseline_seconds):
    speedup = baseline_seconds / seconds
    return f"{speedup:.2f} times faster ({seconds:.0f} s, against {baseline_seconds:.0f} s)"


def time_prebuilt_build(work_directory):
    command = [*TOOLKIT_COMMAND, "build", "--prebuilt", "-o"]
    time_command(*command, work_directory / "downloads")  # downloads are not timed
    env = create_cold_cache_env(work_directory)
    return time_command(*command, work_directory / "channel", env=env).seconds


def measure_build_times(case_name, work_directory):
    """Return the table rows for one case, and the peak megabytes of the largest process."""
    version, platform = CASES[case_name]
    env = create_cold_cache_env(work_directory)
    source_path = fetch_onednn_source(version)
    command = [*TOOLKIT_COMMAND, "build", "--source", source_path, f"--platform={platform}", "-o"]
    baseline_seconds = time_baseline_build(work_directory / "baseline", version, platform)
    cold = time_command(*command, work_directory / "channel", env=env)
    cold_speedup = format_speedup(cold.seconds, baseline_seconds)
    if case_name != "3.7.2":
        return [[f"{case_name}, one variant, cold", "2.5", cold_speedup]], cold.peak_megabytes
    rebuild = time_command(*command, work_directory / "rebuild", "--build-number=1", env=env)
    # This packages the first variant again, so the sum of both builds is an overestimate.
    remaining = time_command(*command, work_directory / "channel", "--all", env=env)
    total_seconds = cold.seconds + remaining.seconds
    prebuilt_seconds = time_prebuilt_build(work_directory / "prebuilt")
    rows = [
        ["3.7.2, one variant, cold", "3", cold_speedup],
        ["3.7.2, all nine, cold", "16", format_speedup(total_seconds, 9 * baseline_seconds)],
        ["3.7.2, a new build number", "20", format_speedup(rebuild.seconds, baseline_seconds)],
        [
            "`--prebuilt`, one variant, cold",
            "20",
            format_speedup(prebuilt_seconds, baseline_seconds),
        ],
    ]
    return rows, max(cold.peak_megabytes, remaining.peak_megabytes)


def measure_run_times(work_directory, round_count, seed):
    """Print the run-time ratios in detail, and return the summary's table rows."""
    toolkit_lib, baseline_lib = benchdnn.copy_libraries_to_compare(
        work_directory / "channel", work_directory / "baseline", work_directory / "run"
    )
    problems = timing.sample_problems(baseline_lib, seed)
    libraries = {"toolkit": toolkit_lib, "baseline": baseline_lib, "control": baseline_lib}
    timings = timing.time_libraries(problems, libraries, round_count)
    group_ratios = timing.compute_group_ratios(timings, "toolkit", "baseline")
    control_ratios = timing.compute_group_ratios(timings, "control", "baseline")
    print_table(
        [f"{len(problems)} problems of seed {seed}", "toolkit", "baseline against itself"],
        [
            [group, f"{ratio:.3f}", f"{control_ratios[group]:.3f}"]
            for group, ratio in group_ratios.items()
        ],
    )
    problem_ratios = timing.compute_problem_ratios(timings, "toolkit", "baseline")
    slowest_problems = sorted(problem_ratios, key=problem_ratios.get, reverse=True)[:5]
    print_table(
        ["slowest problems", "toolkit"],
        [[problem.arguments, f"{problem_ratios[problem]:.2f}"] for problem in slowest_problems],
    )
    slowest_group = max(group_ratios, key=group_ratios.get)
    creation_ratios = "; ".join(
        f"{timing.compute_group_ratios(timings, 'toolkit', 'baseline', metric)['all']:.2f}"
        for metric in ("first_creation", "later_creation")
    )
    return [
        ["run time, geometric mean", "1.01", f"{group_ratios['all']:.3f}"],
        ["run time, slowest group", "1.04", f"{group_ratios[slowest_group]:.3f} ({slowest_group})"],
        ["creating a process's first primitive; a later one", "1.15", creation_ratios],
    ]


def has_same_kernels(version, work_directory):
    builds = work_directory / "channel", work_directory / "baseline"
    command = sys.executable, BENCHMARKS_DIRECTORY / "kernels.py", *builds
    return not subprocess.run(command, env=os.environ | {"ONEDNN_RELEASE": version}).returncode


def run_cases(work_directory, case_names, round_count, seed):
    """Print the results, and return whether all native builds emit the baseline's kernels."""
    print_hardware()
    rows, memory_rows = [], []
    for name in case_names:
        case_rows, megabytes = measure_build_times(name, work_directory / name)
        print(*case_rows, sep="\n", file=sys.stderr)
        rows += case_rows
        memory_rows.append([f"{name}, largest process", "under 3,000 MB", f"{megabytes:,.0f} MB"])
    if "3.7.2" in case_names:
        rows += measure_run_times(work_directory / "3.7.2", round_count, seed)
    print_table(["case, against the baseline", "target", "measured"], rows + memory_rows)
    kernel_results = [
        has_same_kernels(CASES[name][0], work_directory / name)
        for name in case_names
        if CASES[name][1] == LINUX_64
    ]
    return all(kernel_results)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=CASES)
    parser.add_argument("--work", type=Path, help="a new directory to build in, which is preserved")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seed", type=int, default=2028, help="for sampling the problems")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=get_cache_directory("work")) as temp_directory:
        work_directory = (args.work or Path(temp_directory)).resolve()
        sys.exit(not run_cases(work_directory, args.only or list(CASES), args.rounds, args.seed))


if __name__ == "__main__":
    main()
