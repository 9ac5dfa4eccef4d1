"""Display progress on stderr: bars on a terminal, and plain lines otherwise."""

import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from toolkit.core.progress import LOGGER, Task

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_LINE_INTERVAL_SECONDS = 20  # between a task's updates, when stderr is not a terminal
_CLOCK_DELAY_SECONDS = 1.5


class _ProgressHandler(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.is_terminal = sys.stderr.isatty()
        self._progress: Progress | None = None
        self._task_ids: dict[Task, TaskID] = {}
        self._clock_id: TaskID | None = None  # the row with the command's elapsed time
        self._last_line_time = time.monotonic()
        self._is_stopped = False

    def emit(self, record: logging.LogRecord) -> None:
        task: Task | None = getattr(record, "task", None)
        if task and self.is_terminal:
            self._update_bar(task)
            return
        now = time.monotonic()
        is_last_step = task and task.completed == task.total
        is_due = now - self._last_line_time > _LINE_INTERVAL_SECONDS
        if record.levelno >= logging.INFO or is_last_step or is_due:
            self._last_line_time = now
            print(record.getMessage(), file=sys.stderr, flush=True)

    def show_clock(self) -> None:
        """Show the elapsed time, so that a step that logs nothing does not appear to hang."""
        assert self.lock
        with self.lock:
            if not self._is_stopped:
                self._clock_id = self._ensure_started().add_task("working", total=None, status="")
                self._update_clock_visibility()

    def stop(self) -> None:
        assert self.lock
        with self.lock:
            self._is_stopped = True
            if self._progress:
                if self._clock_id is not None:
                    self._progress.remove_task(self._clock_id)
                # With no bars, a display that is not transient would leave an empty line.
                self._progress.live.transient = not self._task_ids
                self._progress.stop()

    def _update_bar(self, task: Task) -> None:
        progress = self._ensure_started()
        if task not in self._task_ids:
            self._task_ids[task] = progress.add_task(task.name, total=None, status="")
        task_id = self._task_ids[task]
        if task.is_finished:
            progress.update(task_id, completed=1, total=1, status=task.status)
        elif task.total is None:
            progress.update(task_id, status=task.status)
        else:
            total = task.total + 1  # the bar is full only when the task has finished
            progress.update(task_id, completed=task.completed, total=total, status=task.status)
        self._update_clock_visibility()

    def _update_clock_visibility(self) -> None:
        """The clock is visible only while no task is running."""
        if self._progress and self._clock_id is not None:
            is_idle = all(task.is_finished for task in self._task_ids)
            self._progress.update(self._clock_id, visible=is_idle)

    def _ensure_started(self) -> "Progress":
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        if not self._progress:
            self._progress = Progress(
                TextColumn("{task.description:.24}", markup=False),
                BarColumn(12),
                TimeElapsedColumn(),
                TextColumn("{task.fields[status]}", markup=False),
                console=Console(stderr=True),
                redirect_stdout=False,
            )
            self._progress.start()
        return self._progress


@contextmanager
def display_progress() -> Iterator[None]:
    """Display the records of the `toolkit` logger until the end of the block."""
    handler, original_level = _ProgressHandler(), LOGGER.level
    LOGGER.addHandler(handler)
    LOGGER.setLevel(logging.DEBUG)
    clock_timer = threading.Timer(_CLOCK_DELAY_SECONDS, handler.show_clock)
    if handler.is_terminal:
        clock_timer.start()
    try:
        yield
    finally:
        clock_timer.cancel()
        LOGGER.removeHandler(handler)
        LOGGER.setLevel(original_level)
        handler.stop()
