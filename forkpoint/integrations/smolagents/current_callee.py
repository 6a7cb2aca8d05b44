"""The model or tool whose call is being made, so that a subclass's `super()` is not a second call."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

CALLEE: ContextVar[Any] = ContextVar("callee", default=None)


@contextmanager
def inside(callee: Any) -> Iterator[None]:
    token = CALLEE.set(callee)
    try:
        yield
    finally:
        CALLEE.reset(token)
