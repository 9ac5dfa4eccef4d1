"""Run the smoke set of each driver of upstream's benchdnn on the library that was just built."""

import os
import random
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

INPUTS_DIRECTORY = "tests/benchdnn/inputs"
BENCHDNN_EXECUTABLE = "proof_benchdnn"  # defined in cmake/fast-build.cmake
SAMPLE_SIZE = 100  # for a driver that has CI sets and no smoke set
SECONDS_PER_DRIVER = 10  # on average
TIMEOUT_SECONDS = 3600  # for one driver, which may be emulated
_MAX_CANDIDATES = 1000  # benchdnn skips many of the cases that it lists: for RNN, nine in ten
_LARGE_PROBLEM = re.compile(r"\d{4}|[5-9]\d\d|complex_fusion")  # it takes many seconds
_SLOW_UNDER_EMULATION = ("matmul",)  # their smoke sets would exceed TIMEOUT_SECONDS


def find_test_sets(source_directory: Path) -> dict[str, list[Path]]:
    """Return each driver's CPU smoke sets, or its CI sets if it has no usable smoke set."""
    test_sets = {}
    for directory in sorted((source_directory / INPUTS_DIRECTORY).glob("*/")):
        smoke_sets, ci_sets = (
            sorted(path for path in directory.glob(f"test_*_{suffix}") if "gpu" not in path.name)
            for suffix in ("smoke", "ci")
        )
        if directory.name in _SLOW_UNDER_EMULATION and os.environ.get("CROSSCOMPILING_EMULATOR"):
            smoke_sets = []
        if (smoke_sets or ci_sets) and directory.name != "self":  # `self` tests benchdnn itself
            test_sets[directory.name] = smoke_sets or ci_sets
    return test_sets


def get_unsupported_reason(source_directory: Path) -> str | None:
    """Return why the smoke test cannot run, or None if it can."""
    if not find_test_sets(source_directory):
        return f"the source has no test sets in {INPUTS_DIRECTORY}"
    is_cross_build = os.environ.get("CONDA_BUILD_CROSS_COMPILATION") == "1"
    if is_cross_build and not os.environ.get("CROSSCOMPILING_EMULATOR"):
        return "this is a cross-build, and CROSSCOMPILING_EMULATOR is not set"
    return None


def _run_benchdnn(
    build_directory: Path, driver_directory: Path, *args: str
) -> subprocess.CompletedProcess[str]:
    emulator = shlex.split(os.environ.get("CROSSCOMPILING_EMULATOR", ""))
    library_path = f"{build_directory / 'src'}:{os.environ.get('PREFIX', build_directory)}/lib"
    # Two threads are enough to split the work. Drivers run concurrently, so none may busy-wait.
    env = {"LD_LIBRARY_PATH": library_path, "OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    return subprocess.run(
        [*emulator, build_directory / BENCHDNN_EXECUTABLE, f"--{driver_directory.name}", *args],
        cwd=driver_directory,
        env=os.environ | env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=TIMEOUT_SECONDS,
    )


def select_cases(test_sets: list[Path], run_driver: Callable[..., str]) -> list[str]:
    """Return the arguments that run a driver's smoke sets, or a fixed sample of its CI sets.

    `run_driver(*args)` runs benchdnn's driver and returns its output.
    """
    batch_args = [arg for path in test_sets for arg in ("--reset", f"--batch={path}")]
    if test_sets[0].name.endswith("_smoke"):
        return batch_args
    cases = re.findall(r"__REPRO: (.*)", run_driver("--mode=L", *batch_args))
    cases = [case for case in cases if not _LARGE_PROBLEM.search(case.split()[-1])] or cases
    candidates = random.Random(0).sample(cases, min(_MAX_CANDIDATES, len(cases)))
    driver_directory, sample = test_sets[0].parent, list[str]()
    for start in range(0, len(candidates), SAMPLE_SIZE):
        batch = candidates[start : start + SAMPLE_SIZE]
        # --mode=I creates each primitive without running it. A release without it skips no case.
        output = run_driver("--mode=I", *_to_args(driver_directory, batch))
        skipped_indexes = re.findall(r"^(\d+):SKIPPED", output, re.M)
        sample += [case for index, case in enumerate(batch) if str(index) not in skipped_indexes]
        if len(sample) >= SAMPLE_SIZE:
            break
    return _to_args(driver_directory, sample[:SAMPLE_SIZE] or candidates[:SAMPLE_SIZE])


def _to_args(driver_directory: Path, cases: list[str]) -> list[str]:
    args = [arg for case in cases for arg in ("--reset", *case.split())]
    return [
        arg.replace("--case=", f"--case={driver_directory}/")
        for arg in args
        if arg not in ("--mode=L", f"--{driver_directory.name}")
    ]


def _test_driver(build_directory: Path, test_sets: list[Path], allow_unimplemented: bool) -> int:
    """Return the number of cases that passed. Exit with a message if a case fails."""
    directory, start_time = test_sets[0].parent, time.monotonic()
    try:
        case_args = select_cases(
            test_sets, lambda *args: _run_benchdnn(build_directory, directory, *args).stdout
        )
        result = _run_benchdnn(build_directory, directory, *case_args)
    except subprocess.TimeoutExpired:
        sys.exit(
            f"FAILED benchdnn {directory.name}: timed out after {TIMEOUT_SECONDS} s. "
            "With `fast_build` off (--no-fast-build), the build does not run benchdnn."
        )
    summary = re.search(r"^tests:.*", result.stdout, re.M)
    counts = {key: int(n) for key, n in re.findall(r"(\w+):(\d+)", summary[0] if summary else "")}
    allowed_failures = counts.get("unimplemented", 0) if allow_unimplemented else 0
    if (
        not counts.get("tests")
        or counts["failed"] > allowed_failures
        or (result.returncode and not allowed_failures)
    ):
        statuses = "FAILED" if allow_unimplemented else "FAILED|UNIMPLEMENTED"
        failure_lines = re.findall(rf"^\d+:(?:{statuses}).*", result.stdout, re.M)
        last_line = "".join((failure_lines or result.stdout.splitlines())[-1:])
        sys.exit(
            f"FAILED benchdnn {directory.name}: exit code {result.returncode}, {last_line}. If it "
            "passes with `fast_build` off (--no-fast-build), the fast build is the cause."
        )
    # `toolkit build` parses this line to estimate the remaining time.
    timing = f"Tested {directory.name} in {time.monotonic() - start_time:.1f} s"
    print(f"{timing}: {counts['passed']} of {counts['tests']} ran and passed", flush=True)
    return counts["passed"]


def run_drivers(
    source_directory: Path, build_directory: Path, *, is_partial_library: bool, is_arm: bool
) -> str:
    """Test every driver, and return a summary. Exit with a message if one fails.

    `is_partial_library` means that CMake options disabled some of the library's features.
    """
    test_sets = find_test_sets(source_directory)
    config_header = (build_directory / "include/oneapi/dnnl/dnnl_config.h").read_text()
    if "#define ONEDNN_BUILD_GRAPH" not in config_header:
        test_sets.pop("graph", None)

    def count_passed_cases(driver: str) -> int:
        # The Graph API's sets have cases that oneDNN implements on x86-64 and not on Arm.
        allow_unimplemented = is_partial_library or (is_arm and driver == "graph")
        return _test_driver(build_directory, test_sets[driver], allow_unimplemented)

    with ThreadPoolExecutor(int(os.environ.get("CPU_COUNT", 1))) as pool:
        passed_count = sum(pool.map(count_passed_cases, test_sets))
    if not passed_count:
        sys.exit("FAILED benchdnn: no case could run. Turn `fast_build` off (--no-fast-build).")
    return f"{passed_count} benchdnn cases passed in {len(test_sets)} drivers"
