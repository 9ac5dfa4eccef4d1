"""Interrupt `toolkit install`, and check that no data is lost and the next install completes."""

import json
import random
import shutil
import signal
import sys
from pathlib import Path

from helpers.commands import run_command, run_toolkit, spawn_toolkit
from helpers.install_samples import read_tree, write_package_with_files
from helpers.sample_channels import (
    create_private_channel,
    create_public_channel,
    index_channel,
    read_installed_records,
)

FAILURE_INJECTOR = Path(__file__).with_name("install_failure_injector.py")
INITIAL_ARGS = "--omp=gnu", "python=3.11", "numpy", "pure"
CHANGE_ARGS = {"new": INITIAL_ARGS, "runtime": ("--omp=llvm",), "python": ("python=3.12",)}
INTEGRATION_FULL_DISK_CHANGE = "runtime"  # the extended tier runs the other changes
_MAX_LINK_DELAY = 300  # in tenths of a millisecond


def create_scenario_channels(directory):
    """Create a private channel and a mirror, and return the options that select them."""
    mirror = create_public_channel(directory / "mirror")
    for series in "3.11", "3.12":
        library = f"lib/python{series}"
        files = {
            f"{library}/module{index}.py": f"{series} {index}".encode() * 500 for index in range(30)
        }
        files |= {f"bin/python{series}": b"home=/placeholder", "bin/python": f"python{series}"}
        write_package_with_files(mirror, "python", f"{series}.0", files)
        paths = (f"{library}/site-packages/numpy/part{index}.py" for index in range(10))
        index_fields = {"build": f"py{series.replace('.', '')}", "depends": [f"python {series}.*"]}
        files = dict.fromkeys(paths, series.encode())
        write_package_with_files(mirror, "numpy", "2.0", files, **index_fields)
    files = {"site-packages/pure/__init__.py": b"pure"}
    index_fields = {"subdir": "noarch", "noarch": "python", "depends": ["python"]}
    write_package_with_files(mirror, "pure", "1.0", files, **index_fields)
    files = {f"lib/omp/part{index}": b"llvm" * 2000 for index in range(30)}
    write_package_with_files(mirror, "llvm-openmp", "2.0", files)
    private_channel = create_private_channel(directory / "private")
    return "--channel", private_channel, "--mirror", index_channel(mirror)


class InstallScenario:
    """One of `CHANGE_ARGS`, with the environment's initial state and its expected final state.

    The current directory must be the test's temp directory, which contains the cache.
    """

    def __init__(self, channel_options, change, prefix):
        self.change, self.prefix = change, prefix
        self.base_args = "install", *channel_options, "--prefix", prefix, "--no-proof"
        self.args = *self.base_args, *CHANGE_ARGS[change]
        self._backup_directory = Path("saved")
        if change != "new":
            run_toolkit(*self.base_args, *INITIAL_ARGS)
            (prefix / "lib/python3.11/site-packages/by_pip.py").write_text("user")
            with (prefix / "conda-meta/pinned").open("a") as pinned_file:
                pinned_file.write("zlib <2\n")
            shutil.copytree(prefix, self._backup_directory, symlinks=True)
        self.initial_state = read_tree(prefix)
        self.reset()
        complete_run = self.run_with_failure("SIGINT", "prefix", 0)
        self.step_counts = json.loads(complete_run.stdout.splitlines()[-1])
        self.final_state = self.read_state()
        assert {"numpy", "pure", "onednn"} <= read_installed_records(prefix).keys()

    def reset(self):
        """Restore the initial state, and empty the cache."""
        for directory in self.prefix, Path("cache"):
            shutil.rmtree(directory, ignore_errors=True)
        if self._backup_directory.exists():
            shutil.copytree(self._backup_directory, self.prefix, symlinks=True)

    def run_with_failure(self, failure, phase, step):
        command = sys.executable, FAILURE_INJECTOR, failure, phase, step, *self.args
        return run_command(*command, check=False)

    def read_state(self):
        """The history contains timestamps, so only its last request is compared."""
        contents = read_tree(self.prefix) or {}
        last_request = contents.get("conda-meta/history", b"").split(b"#")[-1]
        return contents | {"conda-meta/history": last_request}

    def sample_failure_points(self, count, seed):
        """Yield (phase, step): three fifths in the prefix, the others in the cache and linking."""
        generator, fifth = random.Random(seed), count // 5
        step_counts = self.step_counts | {"link": _MAX_LINK_DELAY}
        for phase, size in ("prefix", count - 2 * fifth), ("cache", fifth), ("link", fifth):
            steps = generator.sample(range(1, step_counts[phase] + 1), step_counts[phase])
            yield from ((phase, step) for step in (steps * size)[:size])

    def assert_atomic_failure(self, result, expected_exit_code):
        assert "Traceback" not in result.stderr, result.stderr
        if result.exit_code == expected_exit_code and read_tree(self.prefix) == self.initial_state:
            return
        assert self.read_state() == self.final_state, result.stderr  # it failed after the last step

    def assert_next_install_completes(self):
        run_toolkit(*self.args)
        assert self.read_state() == self.final_state


def check_signal_recovery(scenario, signal_name, count):
    """Send the signal at each of `count` random steps."""
    interrupted_count = 0
    for phase, step in scenario.sample_failure_points(count, seed=signal_name):
        print(signal_name, phase, step)
        scenario.reset()
        result = scenario.run_with_failure(signal_name, phase, step)
        interrupted_count += scenario.read_state() != scenario.final_state
        if signal_name == "SIGINT":
            scenario.assert_atomic_failure(result, 130)
        else:
            assert result.exit_code == -signal.SIGKILL or phase != "prefix"
        scenario.assert_next_install_completes()
    assert interrupted_count >= count // 2


def check_full_disk_recovery(scenario, small_disk):
    """Install with each of 10 amounts of free space, all of which are too small."""
    for kilobytes in [0, *random.Random(scenario.change).sample(range(4, 200, 4), 9)]:
        scenario.reset()
        small_disk.set_free_space(kilobytes)
        result = spawn_toolkit(*scenario.args, exit_code=None)
        scenario.assert_atomic_failure(result, 2)
        assert f"cannot write to {scenario.prefix}: No space left on device" in result.stderr
        small_disk.set_free_space(4096)
        scenario.assert_next_install_completes()
