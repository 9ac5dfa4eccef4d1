"""Run py-rattler's coroutines from synchronous code."""

import asyncio
import atexit
import sys
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")
_POLL_INTERVAL_SECONDS = 0.05
_CANCEL_TIMEOUT_SECONDS = 0.3
_EXIT_TIMEOUT_SECONDS = 1


def run_coroutine(coroutine: Coroutine[Any, Any, T], poll: Callable[[], None] = lambda: None) -> T:
    """Return the result of `coroutine`. Ctrl-C cancels it.

    It runs on a new thread, because the calling thread may have an event loop, as in a notebook.
    `poll` is called periodically, and cancels the coroutine by raising an exception.
    """
    result: Future[T] = Future()
    cancelled, finished = threading.Event(), threading.Event()

    async def run_until_cancelled() -> T:
        task = asyncio.create_task(coroutine)
        while not task.done():
            if cancelled.is_set():
                task.cancel()
            await asyncio.wait([task], timeout=_POLL_INTERVAL_SECONDS)
        return task.result()

    def run_event_loop() -> None:
        try:  # The loop is created on this thread, where Ctrl-C cannot interrupt its constructor.
            result.set_result(asyncio.run(run_until_cancelled()))
        except BaseException as error:
            result.set_exception(error)
        finished.set()

    try:
        threading.Thread(target=run_event_loop, daemon=True).start()
        while not finished.wait(_POLL_INTERVAL_SECONDS):
            poll()
    except BaseException:
        cancelled.set()
        finished.wait(_CANCEL_TIMEOUT_SECONDS)
        raise
    return result.result()


@atexit.register
def _wait_for_native_threads() -> None:
    """Wait until py-rattler's threads have returned from Python code.

    Such a thread delivers a coroutine's result. If the interpreter shuts down before the thread
    returns, the process aborts although the command has succeeded.
    """
    python_thread_ids = {thread.ident for thread in threading.enumerate()}
    deadline = time.monotonic() + _EXIT_TIMEOUT_SECONDS
    while sys._current_frames().keys() - python_thread_ids and time.monotonic() < deadline:
        time.sleep(0.001)
