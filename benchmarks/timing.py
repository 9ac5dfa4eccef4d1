"""Time benchdnn problems on several libraries: those of `problems.tsv`, or a random sample."""

import random
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from statistics import geometric_mean, median
from typing import NamedTuple

from benchdnn import run_benchdnn
from harness import BENCHMARKS_DIRECTORY

RUN_MILLISECONDS = 25
WARM_UP_MILLISECONDS = 10
SAMPLES_PER_GROUP = 12
MAX_SAMPLING_ATTEMPTS = 500
SAMPLE_TIMEOUT_SECONDS = 0.7  # for the benchdnn process
OTHER_DRIVERS = "binary concat deconv eltwise lrn prelu reduction resampling shuffle sum"
# Upstream's batch files. Those for CI have small problems with every data type and attribute; the
# others have the layers of real models.
BATCHES_BY_GROUP = {
    "convolution": "conv/test_conv_ci conv/set_perf_cpu_small_mb",
    "matmul": "matmul/test_matmul_ci matmul/shapes_transformer",
    "inner product": "ip/test_ip_ci ip/set_topologies",
    "RNN": "rnn/test_lstm_ci rnn/test_gru_ci rnn/test_rnn_ci rnn/shapes_rnn_t",
    "reorder": "reorder/test_reorder_ci",
    "pooling": "pool/test_pool_ci pool/set_topologies",
    "normalization": "bnorm/test_bnorm_ci bnorm/shapes_resnet_50 lnorm/test_lnorm_ci "
    "gnorm/test_gnorm_ci",
    "softmax": "softmax/test_softmax_ci softmax/shapes_nlp",
    "graph": "graph/test_graph_ci",
    "other": " ".join(f"{driver}/test_{driver}_ci" for driver in OTHER_DRIVERS.split()),
}


@dataclass(frozen=True)
class Problem:
    group: str
    arguments: str


class Timings(NamedTuple):
    """In milliseconds. None if the library cannot run the problem, or benchdnn reports no time."""

    run: float | None = None
    first_creation: float | None = None  # includes the process's page faults and initialization
    later_creation: float | None = None


def load_problems():
    lines = (BENCHMARKS_DIRECTORY / "problems.tsv").read_text().splitlines()
    return [Problem(*line.split("\t")) for line in lines if not line.startswith("#")]


def sample_problems(lib_directory, seed):
    """Sample evenly from each group's batches, among the problems that run within the timeout."""
    generator, problems = random.Random(seed), []
    for group, batch_names in BATCHES_BY_GROUP.items():
        batches = [list_batch_cases(lib_directory, name) for name in batch_names.split()]
        samples = []
        for _ in range(MAX_SAMPLING_ATTEMPTS):
            problem = Problem(group, generator.choice(batches[len(samples) % len(batches)]))
            with suppress(subprocess.TimeoutExpired):
                if time_problem(lib_directory, problem, timeout=SAMPLE_TIMEOUT_SECONDS).run:
                    samples.append(problem)
            if len(samples) == SAMPLES_PER_GROUP:
                break
        else:
            sys.exit(f"too few {group} problems run within {SAMPLE_TIMEOUT_SECONDS} s on this host")
        problems += samples
    return problems


def list_batch_cases(lib_directory, batch_name):
    driver = batch_name.partition("/")[0]
    result = run_benchdnn(lib_directory, f"--{driver}", "--mode=L", f"--batch={batch_name}")
    return re.findall(r"__REPRO: --mode=L (.*)", result.stdout)


def time_problem(lib_directory, problem, warm_up_milliseconds=WARM_UP_MILLISECONDS, timeout=None):
    """Run `problem` twice in one process: once to warm up, and once to measure."""
    driver, *args = shlex.split(problem.arguments.replace("--case=", "--case=graph/"))
    # The graph driver has a fixed report, which ends with the mean and has no creation time.
    template_args = [] if driver == "--graph" else ["--perf-template=perf,%+ctime%,%0time%"]
    result = run_benchdnn(
        lib_directory,
        driver,
        "--mode=P",
        *template_args,
        f"--max-ms-per-prb={warm_up_milliseconds}",
        *args,
        f"--max-ms-per-prb={RUN_MILLISECONDS}",
        args[-1],
        timeout=timeout,
        ONEDNN_PRIMITIVE_CACHE_CAPACITY="0",
    )
    rows = [line.split(",") for line in result.stdout.splitlines() if line.startswith("perf,")]
    if result.returncode or len(rows) != 2 or not float(rows[1][-1]):
        return Timings()
    return Timings(float(rows[1][-1]), *(float(row[1]) for row in rows if template_args))


def time_libraries(problems, libraries, round_count, warm_up_milliseconds=WARM_UP_MILLISECONDS):
    """Return the `Timings` of each round, by library name and problem.

    `libraries` maps names to `lib` directories. They alternate in random order on each problem.
    """
    for lib_directory in libraries.values():
        loaded_libraries = run_benchdnn(lib_directory, LD_TRACE_LOADED_OBJECTS="1").stdout
        assert f"{lib_directory}/libdnnl.so" in loaded_libraries
    generator, timings = random.Random(0), {name: defaultdict(list) for name in libraries}
    for round_index in range(round_count):
        print(f"benchdnn: round {round_index + 1} of {round_count}", file=sys.stderr)
        for problem in problems:
            for name in generator.sample(list(libraries), len(libraries)):
                timings[name][problem].append(
                    time_problem(libraries[name], problem, warm_up_milliseconds)
                )
    return timings


def compute_problem_ratios(timings, name, baseline_name, metric="run"):
    """Return each problem's median per-round ratio. A VM's speed drifts between rounds."""
    ratios = {}
    for problem, rounds in timings[name].items():
        pairs = [
            (getattr(measured, metric), getattr(baseline, metric))
            for measured, baseline in zip(rounds, timings[baseline_name][problem], strict=True)
        ]
        if all(map(all, pairs)):
            ratios[problem] = median(measured / baseline for measured, baseline in pairs)
    return ratios


def compute_group_ratios(timings, name, baseline_name, metric="run"):
    """Return the geometric mean of the problems' ratios, for each group and for "all"."""
    problem_ratios = compute_problem_ratios(timings, name, baseline_name, metric)
    ratios_by_group = defaultdict(list)
    for problem, ratio in problem_ratios.items():
        ratios_by_group[problem.group].append(ratio)
    ratios_by_group["all"] = list(problem_ratios.values())
    return {group: geometric_mean(ratios) for group, ratios in ratios_by_group.items()}
