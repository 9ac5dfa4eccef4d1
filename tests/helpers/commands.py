"""Run the toolkit's command line, and other executables."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest

from toolkit.cli.main import main

PROJECT_ROOT = Path(__file__).resolve().parents[2]
DATA_DIRECTORY = PROJECT_ROOT / "tests" / "data"
TOOLKIT_COMMAND = [sys.executable, "-m", "toolkit"]
_MAX_OUTPUT_LENGTH = 4000  # of each stream, in an assertion message


@dataclass
class CommandResult:
    exit_code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    def assert_exit_code(self, expected_exit_code, args):
        """An `expected_exit_code` of None accepts any."""
        output = self.stdout[-_MAX_OUTPUT_LENGTH:] + self.stderr[-_MAX_OUTPUT_LENGTH:]
        assert expected_exit_code in (None, self.exit_code), (
            f"{args} exited with {self.exit_code}, expected {expected_exit_code}:\n{output}"
        )


def run_command(*command, cwd=None, env=None, check=True):
    """Run an executable. `env` adds to the environment."""
    inherited_env = {name: value for name, value in os.environ.items() if name != "COLUMNS"}
    process = subprocess.run(
        [str(arg) for arg in command],
        cwd=cwd,
        env=inherited_env | {name: str(value) for name, value in (env or {}).items()},
        capture_output=True,
        text=True,
    )
    result = CommandResult(process.returncode, process.stdout, process.stderr)
    result.assert_exit_code(0 if check else None, command)
    return result


def spawn_toolkit(*args, cwd=None, env=None, exit_code=0):
    """Run the command line in a new process. It must exit with `exit_code`, and no traceback."""
    result = run_command(*TOOLKIT_COMMAND, *args, cwd=cwd, env=env, check=False)
    assert "Traceback" not in result.stderr, result.stderr
    result.assert_exit_code(exit_code, args)
    return result


def run_toolkit(*args, cwd=None, env=None, exit_code=0):
    """Like `spawn_toolkit`, but in this process, which saves the start-up time."""
    assert threading.current_thread() is threading.main_thread(), "use spawn_toolkit on a thread"
    with (
        pytest.MonkeyPatch.context() as monkeypatch,
        _restore_signal_handlers(),
        _capture_stream("stdout", 1) as stdout_file,
        _capture_stream("stderr", 2) as stderr_file,
    ):
        monkeypatch.delenv("COLUMNS", raising=False)
        for name, value in (env or {}).items():
            assert not name.startswith(("LD_", "PYTHONPATH")), f"{name} needs spawn_toolkit"
            monkeypatch.setenv(name, str(value))
        monkeypatch.setattr(tempfile, "tempdir", None)  # it caches TMPDIR
        if cwd:
            monkeypatch.chdir(cwd)
        try:
            actual_exit_code = main([str(arg) for arg in args])
        except SystemExit as exit_request:  # argparse raises it for --help and --version
            actual_exit_code = exit_request.code
        result = CommandResult(actual_exit_code, _read_all(stdout_file), _read_all(stderr_file))
    result.assert_exit_code(exit_code, args)
    return result


@contextlib.contextmanager
def _restore_signal_handlers():
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def _capture_stream(name, descriptor):
    """Redirect `sys.<name>` to a file, and its descriptor too, which native code writes to."""
    original_descriptor = os.dup(descriptor)
    with (
        tempfile.TemporaryFile("w+", 1, "utf-8", errors="surrogateescape") as file,
        pytest.MonkeyPatch.context() as monkeypatch,
    ):
        monkeypatch.setattr(sys, name, file)
        os.dup2(file.fileno(), descriptor)
        try:
            yield file
        finally:
            os.dup2(original_descriptor, descriptor)
            os.close(original_descriptor)


def _read_all(file):
    file.seek(0)
    return file.read()
