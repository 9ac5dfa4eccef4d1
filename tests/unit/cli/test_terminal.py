"""Progress and results on a terminal."""

import os
import pty
import re
import subprocess
import sys

import pytest
from helpers.commands import run_toolkit

from toolkit.cli.parser import COMMANDS

# Each script blocks until it reads a line from stdin.
IDLE_SCRIPT = """
from toolkit.cli.progress import display_progress
with display_progress():
    input()
"""
TASK_SCRIPT = """
from toolkit.cli.progress import display_progress
from toolkit.core.progress import track_task
with display_progress(), track_task("[red]libomp_mklml") as task:
    task.update(1, 2, "compiling, 90% done, about 12 min 05 s left")
    input()
"""


def read_terminal_until(script, expected_text):
    """Run `script` with stderr on an 80-column terminal. Return its output without escape codes."""
    controller_fd, terminal_fd = pty.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "80"}
    command = sys.executable, "-c", script
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=terminal_fd, env=env) as process:
        os.close(terminal_fd)
        output = b""
        while expected_text.encode() not in output:
            output += os.read(controller_fd, 4096)
        process.communicate(b"\n")
    os.close(controller_fd)
    assert process.returncode == 0
    return re.sub(r"\x1b\[[?\d;]*\w", "", output.decode(errors="replace"))


def test_step_without_progress_shows_clock():
    assert re.search(r"working .* 0:00:0", read_terminal_until(IDLE_SCRIPT, "0:00:0"))


def test_task_name_is_not_markup_and_status_fits():
    output = read_terminal_until(TASK_SCRIPT, "left")
    assert "[red]libomp_mklml" in output
    assert max(map(len, re.split("[\r\n]", output))) <= 80


@pytest.mark.parametrize(
    "args", [["variants"], ["--help"], *([name, "--help"] for name in COMMANDS)], ids=str
)
def test_output_fits_80_columns(args):
    unwrapped, wrapped = (run_toolkit(*args, env=env).stdout for env in ({}, {"COLUMNS": "80"}))
    assert max(map(len, wrapped.splitlines())) <= 80
    assert wrapped.split() == unwrapped.split()
