"""Apply the read timeout, TOOLKIT_TIMEOUT, to py-rattler while it downloads an index.

py-rattler has a timeout only for a complete download, and it reports no progress. Its threads sleep
until data arrives, so no data has been received for as long as none of them has used CPU time.
"""

import contextlib
import threading
import time
from pathlib import Path

from toolkit.network.request_errors import create_timeout_error, get_read_timeout

_TASK_DIRECTORY = Path("/proc/self/task")


class ReadTimeoutMonitor:
    """Detects inactivity while `url` is read.

    A file that grows in `cache_directory` is activity too, because py-rattler waits while another
    process downloads the same index.
    """

    def __init__(self, url: str, cache_directory: Path) -> None:
        self._url, self._cache_directory = url, cache_directory
        self._timeout = get_read_timeout()
        self._counters: set[tuple[str, int]] = set()
        self._last_activity_time = time.monotonic()

    def raise_if_timed_out(self) -> None:
        """Raise `NetworkError` if the timeout has passed with no activity. Call it periodically."""
        if not _TASK_DIRECTORY.is_dir():  # not Linux
            return
        counters = get_native_thread_cpu_times() | _get_file_sizes(self._cache_directory)
        if counters - self._counters:
            self._counters, self._last_activity_time = counters, time.monotonic()
        elif time.monotonic() - self._last_activity_time > self._timeout:
            raise create_timeout_error(self._url)


def get_native_thread_cpu_times() -> set[tuple[str, int]]:
    """Return the ID and the CPU time in nanoseconds of each thread that Python did not start."""
    python_thread_ids = {str(thread.native_id) for thread in threading.enumerate()}
    cpu_times = set()
    for task_path in _TASK_DIRECTORY.iterdir():
        if (thread_id := task_path.name) not in python_thread_ids:
            clock_id = ~int(thread_id) << 3 | 6  # Linux's encoding of a thread's CPU-time clock
            with contextlib.suppress(OSError):  # the thread has exited
                cpu_times.add((thread_id, time.clock_gettime_ns(clock_id)))
    return cpu_times


def _get_file_sizes(directory: Path) -> set[tuple[str, int]]:
    file_sizes = set()
    for path in directory.iterdir():
        with contextlib.suppress(OSError):
            file_sizes.add((path.name, path.stat().st_size))
    return file_sizes
