"""Watches a process from the order to run until it pauses, waits, ends or has to be killed."""

from __future__ import annotations

import asyncio
import logging

from forkpoint.hosting import orders
from runs.worker import awake_time, lease, limits, recovery
from runs.worker.processes import AgentProcess, Event

logger = logging.getLogger(__name__)

TICK = 0.25
SAVE_SECONDS = 1


class ProcessWatcher:
    def __init__(self, run: str, process: AgentProcess, spent: float) -> None:
        self._run, self._process, self._spent = run, process, spent
        self._stall: Event | None = None

    async def outcome(self, order: orders.Order) -> Event:
        """The process's last event, or one of `stalled`, `suspended` and `done` with the limit that it passed."""
        tasks = [asyncio.create_task(self._hear(order)), asyncio.create_task(self._guard())]
        saving = asyncio.create_task(self._keep_saving())
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            event = next(task for task in tasks if task.done()).result()
        finally:
            for task in (*tasks, saving):
                task.cancel()
        if event["event"] != "parked":
            self._process.kill()
        if limits.SECONDS:
            await recovery.save_spent(self._run, self._process.holder, self._spent)
        return event

    async def _hear(self, order: orders.Order) -> Event:
        event = await self._process.ask(order)
        if event["event"] != "stalled":
            return event
        self._stall = event
        logger.warning("Run %s has stopped until the database takes its writes: %s", self._run, event["error"])
        last = await self._process.hear()
        return last if last.get("error") else event

    async def _guard(self) -> Event:
        suspended, stopwatch = 0.0, awake_time.Stopwatch()
        while True:
            await asyncio.sleep(TICK)
            passed = stopwatch.lap()
            suspended = suspended + passed if self._process.is_suspended() else 0
            self._spent += 0 if self._stall or suspended else passed
            if suspended > lease.SECONDS:
                return {"event": "suspended"}
            if breach := limits.breach(self._process, self._spent):
                return {"event": "done", "error": breach}

    async def _keep_saving(self) -> None:
        while limits.SECONDS:
            await asyncio.sleep(SAVE_SECONDS)
            await recovery.save_spent(self._run, self._process.holder, self._spent)
