"""Hears what a step prints in the user's own program. The streams stay the program's own objects."""

from __future__ import annotations

import functools
import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from forkpoint.recording.context import here
from forkpoint.recording.guest_session import GuestSession

_IS_WRITING: ContextVar[bool] = ContextVar("writing", default=False)  # one stream may pass its text on to another


def listen() -> None:
    """Call it as each step begins, since a program may replace its streams at any time."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, TypeError):  # there is none, or it takes no attribute
            if "write" not in vars(stream):
                vars(stream)["write"] = functools.partial(
                    _write, weakref.ref(stream)
                )  # so it closes when it would have


def _write(reference: Callable[[], Any], text: Any) -> Any:
    if (stream := reference()) is None:
        raise ValueError("I/O operation on closed file.")
    found, plain = here(), getattr(type(stream), "write", None) or _passed_on
    session = found.session
    if not (found.task and isinstance(session, GuestSession) and session.is_open) or _IS_WRITING.get():
        return plain(stream, text)
    token = _IS_WRITING.set(True)
    try:
        written = plain(stream, text)
        is_agents_console = (
            found.task.scope.kind == "smolagents" and sys._getframe(1).f_globals["__name__"][:5] == "rich."
        )
        if isinstance(text, str) and not is_agents_console:  # the timeline shows all that that does
            with session.guard():
                session.output.print(text)
        return written
    finally:
        _IS_WRITING.reset(token)


def _passed_on(stream: Any, text: Any) -> Any:
    """For a wrapper that has only `__getattr__`."""
    return stream.__getattr__("write")(text)
