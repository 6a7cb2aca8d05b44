"""Time that leaves out any spell for which this process was suspended, as when a laptop is closed."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator

TICK = 1


class Stopwatch:
    """Measures time awake. For a loop that comes round at least once a tick. A longer lap counts as one tick."""

    def __init__(self) -> None:
        self._before = time.monotonic()

    def lap(self) -> float:
        before, self._before = self._before, time.monotonic()
        return min(self._before - before, TICK)


async def sleep(seconds: float) -> None:
    while seconds > 0:
        await asyncio.sleep(min(seconds, TICK))
        seconds -= TICK


@contextlib.asynccontextmanager
async def timeout(seconds: float) -> AsyncIterator[None]:
    async def expire(limit: asyncio.Timeout) -> None:
        await sleep(seconds)
        limit.reschedule(0)

    async with asyncio.timeout(None) as limit:
        expiry = asyncio.create_task(expire(limit))
        try:
            yield
        finally:
            expiry.cancel()
