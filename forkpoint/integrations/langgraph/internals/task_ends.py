"""Finishes what a node has left open, as the node ends."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from forkpoint.integrations.langgraph.internals.compatibility import runner
from forkpoint.integrations.patches import Patches

_ENDINGS: ContextVar[list[Callable[[], None]] | None] = ContextVar("endings", default=None)


def patch(patches: Patches) -> None:
    def running(run: Any) -> Any:
        def run_with_retry(*args: Any, **kwargs: Any) -> Any:
            with _task():
                return run(*args, **kwargs)

        return run_with_retry

    def running_later(run: Any) -> Any:
        async def arun_with_retry(*args: Any, **kwargs: Any) -> Any:
            with _task():
                return await run(*args, **kwargs)

        return arun_with_retry

    patches.wrap(runner, "run_with_retry", running)
    patches.wrap(runner, "arun_with_retry", running_later)


def at_end(ending: Callable[[], None]) -> None:
    if (endings := _ENDINGS.get()) is not None:
        endings.append(ending)


@contextmanager
def _task() -> Iterator[None]:
    endings: list[Callable[[], None]] = []
    token = _ENDINGS.set(endings)
    try:
        yield
    finally:
        _ENDINGS.reset(token)
        for ending in endings:
            ending()
