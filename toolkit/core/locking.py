"""Lock a directory, or a file of another tool. The toolkit's own lock files use filelock."""

import itertools
import time

from toolkit.core import progress

_POLL_SECONDS = 0.02
_ATTEMPTS_BEFORE_LOGGING = 50


def acquire_lock(descriptor: int, resource_name: object) -> None:
    """Wait for an exclusive lock, which lasts until `descriptor` is closed or the process exits."""
    import fcntl

    for attempt in itertools.count(1):
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            if attempt == _ATTEMPTS_BEFORE_LOGGING:
                progress.log_info(f"wait for another command that is using {resource_name}")
        time.sleep(_POLL_SECONDS)
