"""Start subprocesses. No child outlives the call that started it, even if the toolkit is killed."""

import atexit
import contextlib
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from toolkit.core import watchdog
from toolkit.core.context import Context
from toolkit.core.errors import ToolError
from toolkit.core.redaction import redact_secrets

Command = Sequence[str | Path]
_MAX_ERROR_LINES = 30
_SIGKILL_RETURNCODE = -9
# Windows has no sessions. There, a new process group shields the child from Ctrl-C.
_CREATION_FLAGS = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)


@dataclass(frozen=True)
class ProcessResult:
    returncode: int  # negative if a signal ended the process
    stdout: str
    stderr: str
    timed_out: bool = False


def run_command(
    context: Context,
    command: Command,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float | None = None,
    check: bool = True,
) -> ProcessResult:
    """Run `command` and capture its output. With `check`, a failure raises `ToolError`."""
    with _start_process(context, command, cwd, env, subprocess.PIPE) as child:
        try:
            stdout, stderr = child.communicate(timeout=timeout)
            result = ProcessResult(child.returncode, stdout, stderr)
        except subprocess.TimeoutExpired:
            watchdog.terminate_sessions([child.pid])
            result = ProcessResult(_SIGKILL_RETURNCODE, *child.communicate(), timed_out=True)
    if check and result.returncode:
        if result.timed_out:
            outcome = f"timed out after {timeout} s"
        else:
            outcome = f"failed (exit {result.returncode})"
        output_tail = "\n".join((result.stdout + result.stderr).splitlines()[-_MAX_ERROR_LINES:])
        raise ToolError(redact_secrets(f"{Path(command[0]).name} {outcome}:\n{output_tail}"))
    return result


@contextlib.contextmanager
def stream_command(
    context: Context, command: Command, *, env: Mapping[str, str] | None = None
) -> Iterator[Iterator[str]]:
    """Yield an iterator over the lines of stdout and stderr. A failure raises `ToolError`."""
    with _start_process(context, command, None, env, subprocess.STDOUT) as child:
        assert child.stdout is not None
        yield child.stdout
        if child.wait():
            raise ToolError(f"{Path(command[0]).name} failed (exit {child.returncode})")


def terminate_children(context: Context) -> None:
    """Terminate the children that any thread started in `context`.

    The main thread calls this after Ctrl-C, which the other threads do not receive.
    """
    watchdog.terminate_sessions(list(context.child_pids))


def remove_if_killed(path: Path) -> contextlib.AbstractContextManager[None]:
    """Remove the file or directory `path` if the toolkit is killed within the block.

    This also works for SIGKILL, and happens after the children are terminated. If the block
    returns or raises, nothing is removed.
    """
    _watchdog_client.ensure_started()
    return _watchdog_client.watch(str(path.absolute()))


@contextlib.contextmanager
def _start_process(
    context: Context, command: Command, cwd: Path | None, env: Mapping[str, str] | None, stderr: int
) -> Iterator["subprocess.Popen[str]"]:
    _watchdog_client.ensure_started()
    try:
        child = subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
            creationflags=_CREATION_FLAGS,
        )
    except OSError as error:
        raise ToolError(f"cannot run {command[0]}: {error.strerror}") from error
    with _watchdog_client.watch(str(child.pid)), child:
        try:
            context.child_pids.add(child.pid)
            yield child
        except BaseException:
            watchdog.terminate_sessions([child.pid])
            raise
        finally:
            context.child_pids.discard(child.pid)


class _WatchdogClient:
    """Sends messages to `watchdog.py`. The pipe buffers them while that process starts."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self._target_count = 0

    def ensure_started(self) -> None:
        with self._lock:
            if not self._process:
                self._process = subprocess.Popen(
                    [sys.executable, "-I", "-S", watchdog.__file__],
                    bufsize=0,
                    cwd=os.sep,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,  # so that a signal to this process group misses it
                    creationflags=_CREATION_FLAGS,
                )
                atexit.register(self._shutdown, self._process)

    @contextlib.contextmanager
    def watch(self, target: str) -> Iterator[None]:
        """Register a session ID or an absolute path for the duration of the block."""
        self._send(f"+{target}", 1)
        try:
            yield
        finally:
            self._send(f"-{target}", -1)

    def _send(self, message: str, count_delta: int) -> None:
        assert self._process and self._process.stdin
        with self._lock, contextlib.suppress(OSError, ValueError):  # the watchdog has exited
            self._target_count += count_delta
            self._process.stdin.write(os.fsencode(message) + b"\0")

    def _shutdown(self, process: "subprocess.Popen[bytes]") -> None:
        if not self._target_count:
            process.kill()
        process.communicate()


_watchdog_client = _WatchdogClient()
