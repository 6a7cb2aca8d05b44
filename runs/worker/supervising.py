"""Gives a run its process, and sees that process out."""

from __future__ import annotations

import asyncio
import contextlib
import os
import weakref
from dataclasses import dataclass

from runs.engine.errors import LoadError
from runs.models import Run, Status
from runs.worker import records
from runs.worker.hosts import Host
from runs.worker.processes import AgentProcess, Event, describe_exit

KEEP_SECONDS = float(os.environ.get("FORKPOINT_KEEP_PAUSED") or 600)
MOST_KEPT = 16
CHECK_SECONDS = 100


@dataclass(frozen=True)
class _Kept:
    host: Host
    process: AgentProcess
    expiry: asyncio.TimerHandle


class Supervisor:
    """A run that pauses or waits gives its slot back, and keeps its process for a while."""

    def __init__(self, hosts: dict[str, Host], worker: int) -> None:
        self._hosts, self._worker = hosts, worker
        self.is_stopping = False
        self._active: dict[str, tuple[Host, AgentProcess]] = {}
        self._kept: dict[str, _Kept] = {}
        self._turns: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()

    async def run(self, run: str) -> None:
        # A run can be resumed before the job that it paused in has returned.
        async with self._turns.setdefault(run, asyncio.Lock()):
            if not self.is_stopping and (row := await records.queued(run)):
                try:
                    await self._run(row, self._hosts[row.agent])
                except LoadError as error:
                    await records.fail_to_load(run, str(error))
                except Exception as error:  # the job is not tried again, so the run must not wait for it
                    await records.fail(run, f"The worker failed: {error!r}", status__in=(Status.QUEUED, Status.RUNNING))
                    raise

    async def _run(self, row: Run, host: Host) -> None:
        key = str(row.id)
        process = self._take_kept(key, row.holder) or await host.take()
        self._active[key] = host, process
        try:
            if not await records.claim(key, process.holder, self._worker, process.code):
                event: Event = {"event": "parked"}
            else:
                asyncio.get_running_loop().call_later(0.25, host.refill)  # once the run has had its start
                order = {"do": "go on"} if process.has_run else {"do": "run", "run": key, "holder": process.holder}
                process.has_run = True
                event = await process.ask(order)
        finally:
            del self._active[key]
        if event["event"] == "parked" and process in host.processes:
            self._keep(key, host, process)
            return
        host.kill(process)
        if self.is_stopping:
            return
        await records.fail(
            key, event.get("error") or describe_exit(event), holder=process.holder, status=Status.RUNNING
        )

    async def check(self, check: int) -> None:
        order = await records.order_of(check)
        if order is None:
            return
        host = self._hosts[order["agent"]]
        try:
            async with asyncio.timeout(CHECK_SECONDS):
                event = await (self._preview(host, order) if order["do"] == "preview" else self._seed(host, order))
        except LoadError as error:
            event = {"event": "refused", "status": 422, "error": f"{host.target.name} does not load. {error}"}
        except TimeoutError:
            event = {"event": "refused", "status": 503, "error": f"Checking the fork took more than {CHECK_SECONDS} s."}
        if event["event"] not in ("answered", "refused"):
            event = {"event": "refused", "status": 503, "error": describe_exit(event)}
        await records.answer(check, event, order["run"] if order["do"] == "fork" else None)

    async def _preview(self, host: Host, order: Event) -> Event:
        async with host.checker() as process:
            return await process.ask(order)

    async def _seed(self, host: Host, order: Event) -> Event:
        """The process that checked the edit goes on to run the fork."""
        process = await host.take()
        with contextlib.ExitStack() as unless_kept:
            unless_kept.callback(host.refill)
            unless_kept.callback(host.kill, process)
            event = await process.ask(order)
            if event["event"] == "answered":
                self._keep(order["run"], host, process)
                unless_kept.pop_all()
        return event

    def stop(self, run: str) -> None:
        self._drop_kept(run)
        if run in self._active:
            host, process = self._active[run]
            host.kill(process)

    def _keep(self, run: str, host: Host, process: AgentProcess) -> None:
        if len(self._kept) >= MOST_KEPT:
            self._drop_kept(next(iter(self._kept)))
        expiry = asyncio.get_running_loop().call_later(KEEP_SECONDS, self._drop_kept, run)
        self._kept[run] = _Kept(host, process, expiry)

    def _take_kept(self, run: str, holder: str | None) -> AgentProcess | None:
        """Not if another process has had the run since. A run that has begun keeps the code that it began with."""
        if run in self._kept:
            process = self._kept[run].process
            if (process.holder == holder and process.is_alive()) if process.has_run else process.is_usable():
                self._kept.pop(run).expiry.cancel()
                return process
        self._drop_kept(run)
        return None

    def _drop_kept(self, run: str) -> None:
        if kept := self._kept.pop(run, None):
            kept.expiry.cancel()
            kept.host.kill(kept.process)
