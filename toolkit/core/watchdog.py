"""Clean up when the toolkit exits for any reason: terminate its children, remove its temp files.

`process.py` runs this file as a script, so it imports nothing from the toolkit. It reads messages
from a pipe, which the kernel closes even if the toolkit receives SIGKILL. Each message is `+` or
`-`, then a session ID or an absolute path, then a NUL byte.
"""

# Importing pathlib would slow down the script's start-up.
# ruff: noqa: PTH108, PTH112, PTH123, PTH208
import contextlib
import os
import signal
import sys
import time
from collections.abc import Collection, Iterator

_GRACE_SECONDS = 1
_POLL_SECONDS = 0.01


def terminate_sessions(session_ids: Collection[int]) -> None:
    """Terminate each process in these sessions, and all their descendants.

    Signaling a process group is not enough, because ninja starts each compiler in a new one.
    """
    if sys.platform == "win32":
        _terminate_windows_trees(session_ids)
        return
    all_session_ids = set(session_ids)
    for signal_number in signal.SIGTERM, signal.SIGKILL:
        deadline = time.monotonic() + _GRACE_SECONDS
        signaled_pids: set[int] = set()
        pids = _collect_pids(all_session_ids)
        if not os.path.isdir("/proc"):
            for session_id in session_ids:
                with contextlib.suppress(OSError):
                    os.killpg(session_id, signal_number)
        while pids and time.monotonic() < deadline:
            for pid in pids - signaled_pids:
                with contextlib.suppress(OSError):
                    os.kill(pid, signal_number)
            signaled_pids |= pids
            time.sleep(_POLL_SECONDS)
            pids = _collect_pids(all_session_ids)


def _terminate_windows_trees(pids: Collection[int]) -> None:
    """Windows has no sessions, and a virtual environment's python.exe starts a child process."""
    import subprocess

    taskkill = f"{os.environ.get('SYSTEMROOT', 'C:/Windows')}/System32/taskkill.exe"
    for pid in pids:
        with contextlib.suppress(OSError):
            subprocess.run([taskkill, "/F", "/T", "/PID", str(pid)], capture_output=True)
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGTERM)


def _collect_pids(session_ids: set[int]) -> set[int]:
    """Add the sessions of all descendants to `session_ids`, and return the PIDs in any of them."""
    processes = list(_iter_processes())
    while True:
        pids = {pid for pid, _, session_id in processes if session_id in session_ids}
        child_session_ids = {session_id for _, parent, session_id in processes if parent in pids}
        if child_session_ids <= session_ids:
            return pids
        session_ids |= child_session_ids


def _iter_processes() -> Iterator[tuple[int, int, int]]:
    """Yield the PID, parent PID and session ID of each process that is not a zombie."""
    with contextlib.suppress(FileNotFoundError):
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError, ValueError), open(f"/proc/{pid}/stat", "rb") as file:
                state, parent_pid, _, session_id, *_ = file.read().rpartition(b")")[2].split()
                if state != b"Z":
                    yield int(pid), int(parent_pid), int(session_id)


def _remove_path(path: bytes) -> None:
    import shutil

    with contextlib.suppress(OSError):
        os.unlink(path)
    shutil.rmtree(path, ignore_errors=True)


def main() -> None:
    targets: list[bytes] = []
    for message in sys.stdin.buffer.read().split(b"\0")[:-1]:
        if message.startswith(b"+"):
            targets.append(message[1:])
        elif message[1:] in targets:
            targets.remove(message[1:])
    terminate_sessions([int(target) for target in targets if target.isdigit()])
    for target in targets:
        if not target.isdigit():
            _remove_path(target)


if __name__ == "__main__":
    main()
