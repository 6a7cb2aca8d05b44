"""One audit hook for all who listen to Python's audit events, since each hook slows every event, even `id()`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

_HANDLERS: dict[str, tuple[Callable[..., None], ...]] = {}


def listen(event: str, handler: Callable[..., None]) -> None:
    """It gets the event's arguments, and `sys._getframe(2)` is the event's cause. Its errors go no further."""
    if not _HANDLERS:
        sys.addaudithook(_hear)
    _HANDLERS[event] = (*_HANDLERS.get(event, ()), handler)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _HANDLERS:
        for handler in _HANDLERS[event]:
            try:  # noqa: SIM105  # an error here would be the program's, and this runs for each `open`
                handler(*arguments)
            except Exception:
                pass
