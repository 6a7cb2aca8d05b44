"""Finishes what a node has left open, as the node ends."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from forkpoint.integrations.langgraph.internals.compatibility import runner

_ENDINGS: ContextVar[list[Callable[[], None]] | None] = ContextVar("endings", default=None)


def install() -> None:
    run, arun = runner.run_with_retry, runner.arun_with_retry

    @functools.wraps(run)
    def run_with_retry(*args: Any, **kwargs: Any) -> Any:
        with _task():
            return run(*args, **kwargs)

    @functools.wraps(arun)
    async def arun_with_retry(*args: Any, **kwargs: Any) -> Any:
        with _task():
            return await arun(*args, **kwargs)

    runner.run_with_retry, runner.arun_with_retry = run_with_retry, arun_with_retry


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
