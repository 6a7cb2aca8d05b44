"""A graph or an agent that is ready to run, with its run's settings."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")


class AsyncRunner:
    """One event loop for the whole process: the script's own, if it has one."""

    def __init__(self, running: asyncio.AbstractEventLoop | None) -> None:
        self._running = running
        self._own: asyncio.AbstractEventLoop | None = None

    def run(self, work: Awaitable[T]) -> T:
        async def wait() -> T:
            return await work

        if self._running:
            return asyncio.run_coroutine_threadsafe(wait(), self._running).result()
        self._own = self._own or asyncio.new_event_loop()
        return self._own.run_until_complete(wait())


@dataclass(frozen=True)
class LoadedAgent:
    kind: str
    subject: Any
    config: Any
    context: Any
    is_async: bool
    runner: AsyncRunner
    options: dict[str, Any] = field(default_factory=dict)  # more keywords for the call that starts it
    input: Callable[[Any], Any] = lambda given: given  # from a run's stored input to what the agent gets
    warnings: list[str] = field(default_factory=list)  # about settings that have no effect
    notes: list[str] = field(default_factory=list)  # for the fork panel, about how it was built
