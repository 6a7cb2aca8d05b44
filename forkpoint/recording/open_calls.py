"""A call that goes on after its caller has, such as a response that is still being read."""

from __future__ import annotations

import gc
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from forkpoint.recording.calls import Call

_collecting: set[int] = set()  # the threads that are in the garbage collector


def _note_collection(phase: str, info: Any) -> None:
    (_collecting.add if phase == "start" else _collecting.discard)(threading.get_ident())


class OpenCall:
    """Begins a call, and ends it once, from any thread."""

    def __init__(self, making: AbstractContextManager[Call], finish: Callable[[Call], None]) -> None:
        """`finish` gives the call its result, from what has come by then."""
        self._making, self._finish, self._lock = making, finish, threading.Lock()
        self.call = making.__enter__()
        self._is_over = False
        if _note_collection not in gc.callbacks:
            gc.callbacks.append(_note_collection)

    def hand_over(self) -> None:
        """The caller goes on, so the run does not wait for this call. It now ends at the latest with its task."""
        with self._lock:
            if not self._is_over:
                self.call.live.is_open = True
                self.call.live.task.open_calls.append(self.end)

    def end(self, error: BaseException | None = None) -> None:
        if threading.get_ident() in _collecting:  # which may have interrupted a commit
            return
        with self._lock, self.call.guard():
            if self._is_over:
                return
            self._is_over = True
            if self.call.live.is_open:
                self.call.live.task.open_calls.remove(self.end)
            if error is not None:
                self._making.__exit__(type(error), error, error.__traceback__)
                return
            if not self.call.answered:
                self._finish(self.call)
            self._making.__exit__(None, None, None)
