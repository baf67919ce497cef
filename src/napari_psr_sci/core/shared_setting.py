"""A setting of the whole process that jobs on several threads need at once."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager


class SharedSetting:
    """The first to hold it enters the context that `apply` makes, and the last leaves that."""

    def __init__(self, apply: Callable[[], AbstractContextManager[object]]) -> None:
        self._apply, self._undo = apply, ExitStack()
        self._lock, self._users = threading.Lock(), 0

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._undo.enter_context(self._apply())
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._undo.close()
