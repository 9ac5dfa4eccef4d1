"""No child process or temp file survives a timeout or a killed toolkit."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from toolkit.core import process
from toolkit.core.context import Context

# Four processes: the child, one in a new process group, one in a new session, one ignoring SIGTERM.
PROCESS_TREE_SCRIPT = """
set -m; echo $$ > child; sleep 60 & echo $! > group
set +m; setsid sleep 60 & echo $! > session
trap '' TERM; sleep 60 & echo $! > ignores_sigterm; touch ready; wait
"""
PARENT_SCRIPT = """
import sys, threading
from pathlib import Path
from toolkit.core import process
from toolkit.core.context import Context

with process.remove_if_killed(Path("finished")):
    pass
with process.remove_if_killed(Path("work")), process.remove_if_killed(Path("a\\nfile")):
    args = Context(), ["bash", "-c", sys.argv[1]]
    thread = threading.Thread(target=process.run_command, args=args)
    thread.start()
    thread.join()
"""


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def list_running_processes(pid_directory):
    names = []
    for name in "child", "group", "session", "ignores_sigterm":
        try:
            stat = Path("/proc", (pid_directory / name).read_text().strip(), "stat").read_text()
        except (FileNotFoundError, ProcessLookupError):
            continue
        if ") Z " not in stat:
            names.append(name)
    return names


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_sigkill_leaves_no_child_and_no_work_directory(tmp_path, kill):
    (tmp_path / "work/deep").mkdir(parents=True)
    (tmp_path / "finished").touch()
    (tmp_path / "a\nfile").touch()
    command = [sys.executable, "-c", PARENT_SCRIPT, PROCESS_TREE_SCRIPT]
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True) as parent:
        wait_until((tmp_path / "ready").exists)
        assert len(list_running_processes(tmp_path)) == 4
        kill(parent.pid, signal.SIGKILL)
    wait_until(lambda: not ((tmp_path / "work").exists() or (tmp_path / "a\nfile").exists()))
    assert not list_running_processes(tmp_path)
    assert (tmp_path / "finished").exists()


def test_timeout_terminates_all_descendants(context, tmp_path):
    command = ["bash", "-c", PROCESS_TREE_SCRIPT]
    assert process.run_command(context, command, cwd=tmp_path, timeout=1, check=False).timed_out
    assert not list_running_processes(tmp_path)


def test_terminate_children_does_not_affect_another_context(context):
    with process.stream_command(context, ["sleep", "0.3"]) as lines:
        with Context() as other_context:
            process.terminate_children(other_context)
        assert list(lines) == []  # a killed child raises ToolError at the end of the block
