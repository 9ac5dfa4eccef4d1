"""Run toolkit commands, and send each SIGKILL at a given step of its writes to the target.

A step is a file operation in the target directory, or a part of an HTTP request. The commands run
in forks of one process, which saves the start-up time of each.
"""

import importlib
import itertools
import json
import os
import signal
import sys

from helpers.commands import PROJECT_ROOT, run_command
from toolkit.cli.main import main


def count_write_steps(target, args):
    """Run `toolkit ARGS` to completion, and return its number of steps."""
    result = _spawn_commands([(0, target, args)])
    step_count, exit_code = map(int, result.stdout.split())
    assert exit_code == 0, result.stderr
    return step_count


def kill_commands(commands):
    """Run and kill each `(step, target, args)`, and assert that it reached that step."""
    result = _spawn_commands(commands)
    assert result.stdout.split() == [str(-signal.SIGKILL)] * len(commands), result.stderr


def _spawn_commands(commands):
    env = {"PYTHONPATH": PROJECT_ROOT / "tests"}
    return run_command(sys.executable, "-m", __name__, json.dumps(commands, default=str), env=env)


def _run_until_step(kill_step, target, args):
    step_counter, has_written = itertools.count(1), False

    def handle_audit_event(event, event_args):
        nonlocal has_written
        is_request = event == "http.client.send"
        is_file_event = event in ("open", "os.rename", "os.mkdir") and target in str(event_args[0])
        if is_request or is_file_event:
            has_written |= event == "os.mkdir" or (is_request and event_args[1][:4] == b"PUT ")
            if has_written and next(step_counter) == kill_step:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(handle_audit_event)
    sys.stdout = sys.stderr
    exit_code = main(args)
    print(next(step_counter) - 1, file=sys.__stdout__, flush=True)
    return exit_code


def _fork_commands(commands):
    """Print each command's exit code, preceded by its step count if it was not killed."""
    for module_name in "publish.pipeline", "yank.pipeline":
        importlib.import_module(f"toolkit.channel.{module_name}")
    for command in commands:
        if not (pid := os.fork()):
            os._exit(_run_until_step(*command))
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)


if __name__ == "__main__":
    _fork_commands(json.loads(sys.argv[1]))
