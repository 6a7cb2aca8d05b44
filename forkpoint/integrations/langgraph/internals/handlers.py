"""Gives a graph's nodes a callback handler, in the way that LangGraph's stream modes do."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from forkpoint.integrations.langgraph.internals.compatibility import loops


def install(handlers: Callable[[], list[Any]]) -> None:
    """`handlers` is asked as each graph starts."""
    base = loops.PregelLoop
    original = base.__init__

    @functools.wraps(original)
    def start(loop: Any, *args: Any, **kwargs: Any) -> None:
        original(loop, *args, **kwargs)
        if loop.manager is not None:
            loop.manager.inheritable_handlers.extend(handlers())

    base.__init__ = start
