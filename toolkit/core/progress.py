"""Report progress through the `toolkit` logger.

API users receive the messages through `logging`. The command line adds a handler that shows them.
"""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass

from toolkit.core.redaction import redact_secrets

LOGGER = logging.getLogger("toolkit")


def log_info(message: str) -> None:
    LOGGER.info(redact_secrets(message))


def log_notice(message: str) -> None:
    """Log a warning that does not stop the command."""
    LOGGER.warning(f"notice: {redact_secrets(message)}")


@dataclass(eq=False)
class Task:
    """A long-running operation. Several may run concurrently on different threads.

    Each of its log records refers to it in the attribute `task`.
    """

    name: str
    status: str = "preparing"
    completed: int = 0
    total: int | None = None
    is_finished: bool = False

    def update(self, completed: int, total: int, status: str) -> None:
        self.completed, self.total, self.status = completed, total, status
        self._log(logging.DEBUG)

    def _log(self, level: int) -> None:
        LOGGER.log(level, f"{self.name}: {self.status}", extra={"task": self})


@contextlib.contextmanager
def track_task(name: str) -> Iterator[Task]:
    """Log the start of a task, and its completion unless the block raises."""
    task = Task(name)
    task._log(logging.INFO)
    yield task
    task.status, task.is_finished = "ready", True
    task._log(logging.INFO)
