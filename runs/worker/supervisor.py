"""Gives a run its process, and deals with the way that process ends."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import weakref
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Any

from forkpoint import settings
from forkpoint.errors import LoadError
from forkpoint.hosting import orders
from forkpoint.hosting.process.exits import describe_exit
from forkpoint.store import checks
from forkpoint.store.postgres import resource_errors
from runs.models import Run, Status
from runs.worker import awake_time, records, recovery
from runs.worker.agent_hosts import AgentHost
from runs.worker.process_watcher import ProcessWatcher
from runs.worker.processes import AgentProcess, Event, StoppedLoadError
from runs.worker.transactions import FULL_DISK_SECONDS
from runs.worker.wanted_code import TODAY, WantedCode

logger = logging.getLogger(__name__)

KEEP_SECONDS = settings.number("FORKPOINT_KEEP_PAUSED", 600)
MOST_KEPT = 16
CHECK_SECONDS = 100
STALL_SECONDS = 0.5


@dataclass(frozen=True)
class _Kept:
    host: AgentHost
    process: AgentProcess
    expiry: asyncio.Task[None]


class Supervisor:
    """Supervises a worker's runs. A run that pauses or waits gives its slot back, and keeps its process for a while."""

    def __init__(self, hosts: dict[str, AgentHost], worker: int, at_once: int) -> None:
        self._hosts, self._worker = hosts, worker
        self._is_closed = False
        self._slots, self._probing = asyncio.Semaphore(at_once), asyncio.Lock()
        self._taken: set[str] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._active: dict[str, tuple[AgentHost, AgentProcess]] = {}
        self._kept: dict[str, _Kept] = {}
        self._turns: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()

    async def run(self, run: str) -> None:
        """The run outlives its job, which is aborted whenever the database is lost."""
        if task := self._begin(run):
            await asyncio.wait([task])

    def _begin(self, run: str) -> asyncio.Task[None] | None:
        return None if self._is_closed else self._outliving_its_job(self._see_through(run))

    def _outliving_its_job(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def has(self, run: str) -> bool:
        return run in self._taken

    def close(self) -> list[asyncio.Task[None]]:
        """Takes no more runs, and returns the tasks of those that it has."""
        self._is_closed = True
        return list(self._tasks)

    async def catch_up(self) -> None:
        """After a lost connection or lease, when orders to stop were missed.

        A process stays if the run is still its own. One at rest must also still have its session.
        """
        resting = {run: kept.process.holder for run, kept in self._kept.items() if kept.process.has_run}
        going = {run: process.holder for run, (_, process) in self._active.items() if process.has_run}
        held = await recovery.still_held([*resting.values(), *going.values()])
        connected = await recovery.still_connected(list(resting.values()))
        for run, holder in {**resting, **going}.items():
            if holder not in held or (run in resting and run in self._kept and holder not in connected):
                self.stop(run, holder)

    async def _see_through(self, run: str) -> None:
        # A run can be resumed before the job that it paused in has returned.
        async with self._turns.setdefault(run, asyncio.Lock()), self._slots:
            self._taken.add(run)
            try:
                if row := await records.queued(run):
                    await self._wait_for_space(row)
                    await self._run(row, self._hosts[row.agent])
            except LoadError as error:
                await records.fail_to_load(run, str(error))
            except Exception as error:  # it would only happen again
                logger.exception("Run %s could not be started.", run)
                await records.fail(run, f"The worker failed: {error!r}", status=Status.QUEUED)
                await records.fail(run, f"The worker failed: {error!r}", status=Status.RUNNING, worker=self._worker)
            finally:
                self._taken.discard(run)

    async def _wait_for_space(self, row: Run) -> None:
        if row.note == resource_errors.for_a_run(resource_errors.FULL_DISK):
            await asyncio.sleep(FULL_DISK_SECONDS)
            async with self._probing:
                await recovery.wait_for_space()
        elif row.note == resource_errors.for_a_run(resource_errors.NO_CONNECTION):
            async with self._probing:
                while not await recovery.has_a_free_connection():
                    await asyncio.sleep(STALL_SECONDS)

    async def _run(self, row: Run, host: AgentHost) -> None:
        key = str(row.id)
        if not (process := self._take_kept(key, row.holder)):
            has_live_tools = row.replay.get("tools") == "live"
            guard = orders.Guard(key, is_its_own=True, has_live_tools=has_live_tools) if row.parent_id else None
            process = await host.take(guard, await _code(row.recipe, row.recorded_code))
        self._active[key] = host, process
        try:
            graphs = None if process.has_run else host.graphs_of(process)
            claimed = await records.claim(key, process.holder, self._worker, process.code, process.has_run, graphs)
            asyncio.get_running_loop().call_later(0.25, host.refill)  # once the run has had its start
            if not claimed:
                event: Event = {"event": "parked" if process.has_run else "unused"}
            else:
                order = orders.Wake() if process.has_run else orders.Run(key, process.holder, bool(graphs))
                process.has_run = True
                event = await ProcessWatcher(key, process, claimed.spent).outcome(order)
        finally:
            del self._active[key]
        if event["event"] == "parked" and process in host.processes:
            self._keep(key, host, process)
            return
        host.kill(process)
        await _settle(key, process.holder, event)

    async def check(self, check: int) -> None:
        """It outlives its job too, since a request is waiting for the answer."""
        if not self._is_closed:
            await asyncio.shield(self._outliving_its_job(self._check(check)))

    async def _check(self, check: int) -> None:
        order, cells = await records.order_of(check)
        if order is None:
            return
        host, seeded = self._hosts[order.agent], isinstance(order, orders.CheckFork) and order.status is not None
        work = self._judge if isinstance(order, orders.Judge) else self._seed if seeded else self._preview
        try:
            async with awake_time.timeout(CHECK_SECONDS):
                event = await work(host, order, await _code(*cells))
        except StoppedLoadError as error:
            event = {"event": "refused", "status": 422, "error": str(error), "permission": error.permission}
        except LoadError as error:
            what = f"The recorded code of {host.target.name}" if cells[1] else host.target.name
            event = {"event": "refused", "status": 422, "error": f"{what} does not load. {error}"}
        except TimeoutError:
            event = {"event": "refused", "status": 503, "error": f"Checking the fork took more than {CHECK_SECONDS} s."}
        if event["event"] not in ("answered", "refused"):
            event = {"event": "refused", "status": 503, "error": describe_exit(event)}
        if seeded and event["event"] == "answered" and not self._slots.locked():
            self._begin(order.run)  # its job then finds it taken
        await records.answer(check, event, order.run if seeded else None)

    async def _preview(self, host: AgentHost, order: orders.CheckFork | orders.Judge, code: WantedCode) -> Event:
        async with host.checker(order.guard, code) as process:
            return await process.ask(order)

    async def _judge(self, host: AgentHost, order: orders.CheckFork | orders.Judge, code: WantedCode) -> Event:
        process = await host.take(order.guard, code)
        host.refill()
        try:
            async with awake_time.timeout(checks.SECONDS):
                event = await process.ask(order)
        except TimeoutError:
            return {"event": "refused", "status": 422, "error": checks.TOO_SLOW}
        finally:
            host.kill(process)
        if event["event"] in ("answered", "refused"):
            return event
        return {"event": "refused", "status": 422, "error": f"The check gave no verdict. {describe_exit(event)}"}

    async def _seed(self, host: AgentHost, order: orders.CheckFork | orders.Judge, code: WantedCode) -> Event:
        """The process that checked the edit goes on to run the fork."""
        process = await host.take(order.guard, code)
        with contextlib.ExitStack() as unless_kept:
            unless_kept.callback(host.refill)
            unless_kept.callback(host.kill, process)
            event = await process.ask(order)
            if event["event"] == "answered":
                self._keep(order.run, host, process)
                unless_kept.pop_all()
        return event

    def stop(self, run: str, holder: str) -> None:
        """The order can come late, when the run already has a new process."""
        if (kept := self._kept.get(run)) and (kept.process.holder == holder or not kept.process.has_run):
            self._drop_kept(run)
        if run in self._active and self._active[run][1].holder == holder:
            host, process = self._active[run]
            host.kill(process)

    def _keep(self, run: str, host: AgentHost, process: AgentProcess) -> None:
        if len(self._kept) >= MOST_KEPT:
            self._drop_kept(next(iter(self._kept)))
        self._drop_kept(run)
        self._kept[run] = _Kept(host, process, asyncio.create_task(self._expire(run)))

    async def _expire(self, run: str) -> None:
        await awake_time.sleep(KEEP_SECONDS)
        self._drop_kept(run)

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


async def _code(recipe: str | None, recorded_code: str | None) -> WantedCode:
    return await records.code_of(recipe, recorded_code) if recipe or recorded_code else TODAY


async def _settle(run: str, holder: str, event: Event) -> None:
    """It changes nothing if the run has ended, or was taken from that process."""
    if event["event"] == "stalled":
        await asyncio.sleep(STALL_SECONDS)  # a database may take the worker's writes and still refuse new connections
        note = (
            resource_errors.for_a_run(event["shortage"])
            if event["shortage"]
            else f"The database was lost. {recovery.GOES_ON}"
        )
        await recovery.interrupted(run, holder, note)
    elif event["event"] == "suspended":
        await recovery.interrupted(run, holder, f"The agent's process was suspended. {recovery.GOES_ON}")
    elif event.get("error"):
        await records.fail(run, event["error"], holder=holder, status=Status.RUNNING)
    else:
        await recovery.crashed(run, holder, describe_exit(event))
