"""Time each operation on a small and a large input: as a command, as a function, and its baseline.

python benchmarks/commands.py CHANNEL_DIR LARGE_WHEEL [FILTER]

CHANNEL_DIR comes from `toolkit build --all`, which benchmarks/build.py times. With FILTER, only the
rows whose label contains it are timed.
"""

import argparse
import contextlib
import shutil
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import NamedTuple

from harness import (
    CONTEXT,
    TOOLKIT_COMMAND,
    compile_bytecode,
    print_hardware,
    print_table,
    time_command,
)

from toolkit import api
from toolkit.conda import tools
from toolkit.model.platforms import PLATFORMS
from toolkit.model.settings import format_flag

COMMANDS_BY_FUNCTION = {"generate": "gen-recipe", "make_wheels": "wheel"}
MAX_RUN_COUNT = 15
TIME_BUDGET_SECONDS = 2


class Baseline(NamedTuple):
    """Another tool's commands that do the same work."""

    name: str
    commands: list


@dataclass
class Case:
    label: str
    function_name: str  # in toolkit.api
    args: tuple = ()
    kwargs: dict = field(default_factory=dict)
    baseline: Baseline | None = None
    template_directory: Path | None = None  # each run starts in a new copy of it

    def run_command(self):
        command = COMMANDS_BY_FUNCTION.get(self.function_name, self.function_name).split("_")
        flags = [
            format_flag(key) + ("" if value is True else f"={value}")
            for key, value in self.kwargs.items()
        ]
        time_command(*TOOLKIT_COMMAND, *command, *self.args, *flags, quiet=True)

    def call_function(self):
        assert getattr(api, self.function_name)(*self.args, **self.kwargs).ok

    def run_baseline(self):
        for command in self.baseline.commands:
            env = tools.get_subprocess_env(CONTEXT, Path(command[0]))
            time_command(*command, env=env, quiet=True)

    def measure_seconds(self, operation):
        """Return the median of as many runs as fill the time budget."""
        samples = []
        while len(samples) < MAX_RUN_COUNT and sum(samples) < TIME_BUDGET_SECONDS:
            with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
                if self.template_directory:
                    shutil.copytree(
                        self.template_directory, directory, symlinks=True, dirs_exist_ok=True
                    )
                start_time = time.perf_counter()
                operation()
                samples.append(time.perf_counter() - start_time)
        return median(samples)


def iter_recipe_cases():
    yield Case("`variants`", "variants")
    yield Case("`variants`, six platforms", "variants", kwargs={"platform": ",".join(PLATFORMS)})
    yield Case("`gen-recipe`, one variant", "generate")
    yield Case("`gen-recipe --all`", "generate", kwargs={"all": True})
    yield Case("`build --prebuilt`", "build", kwargs={"prebuilt": True})


def iter_package_cases(channel, wheel_path):
    (package_path,) = channel.glob("linux-64/onednn-3*-gomp_noblas_*.conda")
    (library_path,) = channel.glob("linux-64/libonednn-3*-gomp_noblas_*.conda")
    auditwheel = Baseline(
        "`auditwheel show`", [[sys.executable, "-m", "auditwheel", "show", wheel_path]]
    )
    yield Case("`doctor`, one package", "doctor", (library_path,))
    yield Case("`doctor`, a large wheel", "doctor", (wheel_path,), baseline=auditwheel)
    static = {"no_consumers": True}
    for size, path in ("one variant", package_path), ("nine", channel):
        yield Case(f"`verify`, {size}", "verify", (path,))
        yield Case(f"`verify --no-consumers`, {size}", "verify", (path,), static)
        yield Case(f"`wheel --no-consumers`, {size}", "make_wheels", (path,), static)
        yield Case(f"`publish --no-consumers`, {size}", "publish", (path,), static | {"to": "x"})


def iter_channel_cases(channel, work_directory):
    match_spec = "onednn=*=gomp_noblas_*"
    published, yanked = work_directory / "published", work_directory / "yanked"
    api.publish(channel, to=published / "site", no_consumers=True)
    shutil.copytree(published, yanked)
    api.channel_yank(yanked / "site", match_spec)
    for action, args, template in (
        ("list", ("site",), published),
        ("yank", ("site", match_spec), published),
        ("unyank", ("site", match_spec), yanked),
    ):
        yield Case(
            f"`channel {action}`, nine", f"channel_{action}", args, template_directory=template
        )
    yield Case("`headers`", "headers", ("3.7.2",), {"channel": channel, "output": "include"})
    micromamba = tools.ensure_environment(CONTEXT, "micromamba") / "bin/micromamba"
    create_command = [
        micromamba,
        "create",
        "-qy",
        "-p",
        "./env",
        "-c",
        channel,
        "-c",
        "conda-forge",
    ]
    kwargs = {"channel": channel, "prefix": "env"}
    yield Case("`install`", "install", kwargs=kwargs)
    for specs in (), ("numpy",), ("pytorch",):
        label = " ".join(["install --no-proof", *specs])
        baseline = Baseline("micromamba", [[*create_command, "onednn", *specs]])
        yield Case(f"`{label}`", "install", specs, kwargs | {"no_proof": True}, baseline)


def iter_feedstock_cases(work_directory):
    smithy, feedstock = tools.ensure_executable(CONTEXT, "conda-smithy"), "onednn-feedstock"
    rerender = [smithy, "rerender", "--no-check-uptodate", "--feedstock_directory", feedstock]
    rerender += ["-e", tools.ensure_pinning_file(CONTEXT)]
    lint = [smithy, "recipe-lint", f"{feedstock}/recipe"]
    for size, platform_kwargs in ("linux-64", {"platform": "linux-64"}), ("six platforms", {}):
        init_kwargs, template = platform_kwargs | {"maintainer": "me"}, work_directory / size
        api.feedstock_init(template / feedstock, **init_kwargs)
        for action, directory, kwargs, commands in (
            ("init", "new", init_kwargs, [rerender, lint]),
            ("rerender", feedstock, {}, [rerender]),
            ("lint", feedstock, {}, [lint]),
            ("bump", feedstock, {"onednn": "latest"}, [rerender, lint]),
        ):
            label, baseline = f"`feedstock {action}`, {size}", Baseline("conda-smithy", commands)
            yield Case(label, f"feedstock_{action}", (directory,), kwargs, baseline, template)


def measure_case(case):
    """Return the table row of `case`."""
    command_seconds = case.measure_seconds(case.run_command)
    row = case.label, f"{command_seconds:.3g}", f"{case.measure_seconds(case.call_function):.3g}"
    if not case.baseline:
        return *row, "", ""
    baseline_seconds = case.measure_seconds(case.run_baseline)
    ratio = baseline_seconds / command_seconds
    return *row, f"{case.baseline.name}, {baseline_seconds:.3g}", f"{ratio:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("channel", type=Path)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("filter", nargs="?", default="")
    args = parser.parse_args()
    channel = args.channel.resolve()
    compile_bytecode()
    with tempfile.TemporaryDirectory() as temp_directory:
        cases = [
            *iter_recipe_cases(),
            *iter_package_cases(channel, args.wheel.resolve()),
            *iter_channel_cases(channel, Path(temp_directory)),
            *iter_feedstock_cases(Path(temp_directory)),
        ]
        print_hardware()
        header = ["operation", "command", "function", "baseline", "baseline / command"]
        print_table(header, (measure_case(case) for case in cases if args.filter in case.label))


if __name__ == "__main__":
    main()
