"""Lets listeners hear the functions that some code calls, through Python's profile hook.

The hook slows code down, so it is set only in the threads where somebody listens, and only for that long.
"""

from __future__ import annotations

import asyncio
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any, Protocol


class FunctionListener(Protocol):
    is_listening: bool

    def hear(self, frame: FrameType, event: str, argument: Any) -> None:
        """Takes what `sys.setprofile` gives."""

    def miss(self) -> None:
        """Another profiler has the hook, so nothing will be heard in this thread."""


class EffectListener(FunctionListener, Protocol):
    """Listens to one tool call for effects of the tool's own."""

    found: str  # names the first possible effect
    is_guarding: bool  # it can stop an effect, so it must not begin late

    def begin(self) -> None:
        """Call it just before the tool's own function, past the library's checks of its input."""

    def end(self) -> None:
        """It may be called once that function has returned."""


LISTENERS: ContextVar[tuple[FunctionListener, ...]] = ContextVar("listeners", default=())


class _Thread(threading.local):
    def __init__(self) -> None:
        self.blocks: list[list[FunctionListener]] = []


_THREAD = _Thread()
_SETTING = threading.Lock()  # Python 3.11 raises if two threads set their hooks at once


@contextmanager
def listening(*listeners: FunctionListener) -> Iterator[None]:
    """In this block these listen, and no others."""
    token, block = LISTENERS.set(listeners), list(listeners)
    _THREAD.blocks.append(block)
    set_hook()
    try:
        yield
    finally:
        LISTENERS.reset(token)
        _THREAD.blocks = [it for it in _THREAD.blocks if it is not block]
        set_hook()


def set_hook() -> None:
    """An event loop's tasks share their thread. Elsewhere only the innermost block is running."""
    blocks = _THREAD.blocks if asyncio._get_running_loop() else _THREAD.blocks[-1:]
    listeners = [it for block in blocks for it in block if it.is_listening]
    now, wanted = sys.getprofile(), _hear if listeners else None
    if now not in (None, _hear):
        for listener in listeners:
            listener.miss()
    elif now is not wanted:
        with _SETTING:
            sys.setprofile(wanted)


def _hear(frame: FrameType, event: str, argument: Any) -> None:
    for listener in LISTENERS.get():
        if listener.is_listening:
            listener.hear(frame, event, argument)
            if not listener.is_listening and not _SETTING.locked():  # this very thread may have the lock
                set_hook()
