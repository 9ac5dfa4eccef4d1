"""Run I/O-bound calls on several threads, without delaying Ctrl-C."""

import contextlib
import queue
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
_MAX_THREADS = 8
_POLL_SECONDS = 0.05


def run_in_parallel(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Return `function(item)` for each item, in order. The first exception is raised immediately.

    Python joins the threads of a `ThreadPoolExecutor` even at exit. These are daemon threads, so
    one that is blocked on an unresponsive server is abandoned.
    """
    pending_items = list(enumerate(items))[::-1]
    results: dict[int, R] = {}
    outcomes: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()

    def process_items() -> None:
        while True:
            try:
                index, item = pending_items.pop()
            except IndexError:
                return
            try:
                results[index] = function(item)
                outcomes.put(None)
            except BaseException as error:
                outcomes.put(error)

    try:
        for _ in items[:_MAX_THREADS]:
            threading.Thread(target=process_items, daemon=True).start()
        for _ in items:
            if first_error := _poll_queue(outcomes):
                raise first_error
    finally:
        pending_items.clear()
    return [results[index] for index in range(len(items))]


def _poll_queue(outcomes: queue.SimpleQueue[T]) -> T:
    """Return the next item. A SIGINT delivered to another thread would not end a blocking `get`."""
    while True:
        with contextlib.suppress(queue.Empty):
            return outcomes.get(timeout=_POLL_SECONDS)
