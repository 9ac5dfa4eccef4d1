"""The state of one API call. Calls on different threads share none of it."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable
from pathlib import Path
from types import TracebackType
from typing import Any, TypeVar

T = TypeVar("T")


class Context:
    """The network options, child processes and open resources of one API call.

    `mirror` replaces conda-forge's location, and defaults to `TOOLKIT_MIRROR`. With `offline`, no
    request is sent. `target_prefix` is the environment that the call changes, whose `.condarc`
    applies. Leaving the `with` block closes the resources.
    """

    def __init__(
        self, mirror: str | None = None, *, offline: bool = False, target_prefix: Path | None = None
    ) -> None:
        if mirror is None:
            mirror = os.environ.get("TOOLKIT_MIRROR", "").strip() or None
        self.target_prefix = target_prefix
        self.mirror = mirror
        self.offline = offline
        self.exit_stack = contextlib.ExitStack()
        self.validated_cache_entries: set[Path] = set()
        self.child_pids: set[int] = set()
        self._resources: dict[object, Any] = {}
        self._lock = threading.RLock()

    def __enter__(self) -> Context:
        return self

    def __exit__(
        self,
        error_type: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.exit_stack.__exit__(error_type, error, traceback)

    def get_resource(self, factory: Callable[[Context], T]) -> T:
        """Return `factory(self)`, which is evaluated once for each context."""
        with self._lock:
            if factory not in self._resources:
                self._resources[factory] = factory(self)
            resource: T = self._resources[factory]
        return resource
