"""Keeps one agent loaded: a spare process for its next run, and what the pages know of it."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import json
import logging
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from forkpoint import settings
from forkpoint.errors import LoadError
from forkpoint.hosting import orders
from forkpoint.hosting.loading import source_files
from forkpoint.hosting.loading.target import Target
from forkpoint.hosting.orders import Guard
from forkpoint.hosting.process.agent_needs import AgentNeeds
from forkpoint.hosting.process.preloaded_libraries import Overrides
from forkpoint.hosting.projects import environment, targets
from runs.worker import awake_time, records
from runs.worker.library_servers import LibraryServers
from runs.worker.processes import (
    AgentProcess,
    Event,
    KilledError,
    LibraryServer,
    PreloadServer,
    StoppedLoadError,
    TemporaryLoadError,
    load_error,
)
from runs.worker.secret_publisher import SecretPublisher
from runs.worker.wanted_code import TODAY, WantedCode

logger = logging.getLogger(__name__)

T = TypeVar("T")

LONGEST_TURN = 3
MOST_KILLS = 3
LONGEST_RETRY = 15
MOST_STARTS = 20
RESTS_AFTER = 120
KEEPS_LIBRARIES = 1800
LOAD_TIMEOUT = settings.number("FORKPOINT_LOAD_TIMEOUT", 120)


class PreloadServers:
    def __init__(self) -> None:
        self._servers: dict[str, PreloadServer] = {}
        self._wanted: dict[str, str] = {}
        self._turns = asyncio.Semaphore(os.cpu_count() or 1)

    @contextlib.asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Agents load a few at a time, to leave room for runs. One that hangs soon loses its turn."""
        await self._turns.acquire()
        overdue = asyncio.create_task(asyncio.sleep(LONGEST_TURN))
        overdue.add_done_callback(lambda task: self._turns.release())
        try:
            yield
        finally:
            overdue.cancel()

    def of(self, target: Target, variables: dict[str, str], overrides: Overrides) -> PreloadServer:
        key = self._wanted[target.name] = json.dumps([target.python, variables, overrides], sort_keys=True)
        if key not in self._servers:
            self._servers[key] = PreloadServer(target.python, variables, overrides)
        return self._servers[key]

    async def stop_unused(self) -> None:
        for key, server in list(self._servers.items()):
            if key not in self._wanted.values() and not server.is_in_use():
                await self._servers.pop(key).stop()

    async def stop(self) -> None:
        await asyncio.gather(*(server.stop() for server in self._servers.values()))


class AgentHost:
    def __init__(
        self, target: Target, servers: PreloadServers, database: str, secrets: SecretPublisher | None = None
    ) -> None:
        """Only a worker publishes `secrets`."""
        self.target, self._servers, self._database, self._secrets = target, servers, database, secrets
        self.processes: set[AgentProcess] = set()
        self.has_loaded = asyncio.Event()
        self._spare: asyncio.Task[AgentProcess] | None = None
        self._old_spare: asyncio.Task[AgentProcess] | None = None  # with the recorded code of the last such fork
        self._old_code, self._old_code_at, self._wants_old_spare = TODAY, 0.0, False
        self._checker: AgentProcess | None = None
        self._checking = asyncio.Lock()
        self._checked = TODAY, 0.0  # the code of the last preview, and when that was
        self._stamps: source_files.Stamps = {}
        self._reload = asyncio.Event()
        self._drawn: tuple[str, Any] = "", None
        self._wants_spare = False
        self._retries = 0
        # Describing changes the world only at the start, and when a person asks for an agent that is not loaded.
        self._may_reach_out, self._is_loaded = True, False
        self._needs = AgentNeeds()
        self._libraries, self._started_at = LibraryServers(LOAD_TIMEOUT), 0.0

    async def watch(self) -> None:
        """Describes the agent now, and again whenever one of its files changes."""
        while True:
            self._reload.clear()
            self._drop_idle()
            self._needs = AgentNeeds(self._needs.overrides)  # a process tells if those no longer hold
            describing = asyncio.create_task(self._describe())
            try:
                while not self._reload.is_set() and source_files.are_fresh(self._stamps):
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(self._reload.wait(), 0.3)
            finally:
                describing.cancel()
            self._stamps = {}

    def reload(self, is_asked: bool = False) -> None:
        self._may_reach_out |= is_asked and not self._is_loaded
        self._reload.set()

    async def take(self, guard: Guard | None, code: WantedCode = TODAY) -> AgentProcess:
        """A process that has that code and has run nothing. With no guard, it is for an original run."""
        if not code.files:
            spare, self._spare = self._spare, None
            return await self._unless_spare(spare, guard, code)
        if code != self._old_code:
            self._drop_old_spare()
        spare, self._old_spare, self._old_code, self._old_code_at = self._old_spare, None, code, time.monotonic()
        process = await self._unless_spare(spare, guard, code)
        self._wants_old_spare = code == self._old_code and not (
            self.target.attribute is None or self.target.is_recorded or _does_things(process)
        )
        return process

    async def _unless_spare(
        self, spare: asyncio.Task[AgentProcess] | None, guard: Guard | None, code: WantedCode
    ) -> AgentProcess:
        if spare:
            with contextlib.suppress(LoadError):
                process = await spare
                if process.is_usable() and not (process.reaches_out or (guard and process.writes_files)):
                    return process
                self.kill(process)
        return await _despite_kills(lambda: self._load(guard, guard is not None, code, guard is not None))

    def graphs_of(self, process: AgentProcess) -> Any:
        """The drawing on the Agents page, if this process would only make the same again."""
        return self._drawn[1] if self._drawn[0] == process.code and not process.is_factory else None

    def refill(self) -> None:
        """An agent whose import does things gets no spare. Nor does an MCP client, whose session would age."""
        if self._spare is None and self._wants_spare:
            self._spare = _in_background(self._load(Guard()))
        if self._old_spare is None and self._wants_old_spare:
            self._old_spare = _in_background(self._load(Guard(), True, self._old_code))

    @contextlib.asynccontextmanager
    async def checker(self, guard: Guard, code: WantedCode = TODAY) -> AsyncIterator[AgentProcess]:
        """A process for previews, which never runs anything and so can be used again."""
        async with self._checking:
            process, self._checker = self._checker, None
            last = self._checked[0]
            is_another = code.files != last.files or (self.target.is_recorded and code.recipe != last.recipe)
            if process and (is_another or not process.is_usable()):
                self.kill(process)
            self._checked = code, time.monotonic()
            if process not in self.processes:
                process = await self.take(guard, code)
                self.refill()
            assert process
            try:
                yield process
            except BaseException:
                self.kill(process)
                raise
            if process.uses_mcp:
                self.kill(process)
            else:
                self._checker = process

    def rest(self) -> None:
        """There may be many recorded agents, so one that nobody is forking keeps no process. Nor does old code."""
        if self.target.is_recorded and self._checker and time.monotonic() - self._checked[1] > RESTS_AFTER:
            self._drop_idle()
        if time.monotonic() - self._old_code_at > RESTS_AFTER:
            self._drop_old_spare()
        if self.target.is_recorded and time.monotonic() - self._started_at > KEEPS_LIBRARIES:
            self._libraries.retire()
        self._libraries.stop_unused()

    def kill(self, process: AgentProcess) -> None:
        process.kill()
        self.processes.discard(process)

    def stop(self) -> None:
        self._drop_idle()
        for process in list(self.processes):
            self.kill(process)
        self._libraries.retire()

    def _drop_idle(self) -> None:
        spare, self._spare = self._spare, None
        self._drop(spare)
        self._drop_old_spare()
        if self._checker:
            self.kill(self._checker)

    def _drop_old_spare(self) -> None:
        spare, self._old_spare, self._wants_old_spare = self._old_spare, None, False
        self._drop(spare)

    def _drop(self, spare: asyncio.Task[AgentProcess] | None) -> None:
        if spare and not spare.cancel() and not spare.cancelled() and not spare.exception():
            self.kill(spare.result())

    async def _describe(self) -> None:
        self._stamps = environment.stamps_of(self.target)
        self._stamps.update({self.target.source: source_files.stamp(self.target.source)} if self.target.is_file else {})
        self._is_loaded = False
        try:
            self._follow_project()
            process, described = await _despite_kills(self._load_and_describe)
            warning = environment.of(self.target).warning
        except StoppedLoadError as error:
            self._retries, self._wants_spare = 0, False
            await records.agent_not_reloaded(self.target, error.cause)
        except LoadError as error:
            if not self._retries:
                logger.warning("%s does not load. %s", self.target.name, error)
            self._retries = self._retries + 1 if isinstance(error, TemporaryLoadError) else 0
            self._wants_spare = False
            await records.agent_failed(self.target, str(error))
        else:
            self._retries, self._may_reach_out, self._is_loaded = 0, False, True
            self._keep_as_spare(process)
            self._drawn = process.code, described["answer"]["description"]["graphs"]
            if self._secrets:  # before anyone can type into a run
                await self._secrets.stored()
            await records.agent_loaded(self.target, described["answer"], process.code, warning)
        self.has_loaded.set()
        if self._retries:
            await asyncio.sleep(min(self._retries, LONGEST_RETRY))
            self.reload()

    async def _load_and_describe(self) -> tuple[AgentProcess, Event]:
        async with self._servers.turn():
            process = await self._load(None if self._may_reach_out else Guard())
        async with self._patience(process):
            described = await process.ask(orders.Describe())
        self._may_reach_out &= not process.reaches_out
        self._stamps.update(process.stamps)
        if described["event"] != "answered":
            self.kill(process)
            raise load_error(described)
        return process, described

    def _keep_as_spare(self, process: AgentProcess) -> None:
        async def ready() -> AgentProcess:
            return process

        self._wants_spare = not (_does_things(process) or self.target.attribute is None)
        if self._wants_spare and self._spare is None:
            self._spare = asyncio.create_task(ready())
        else:
            self.kill(process)

    def _follow_project(self) -> None:
        if self.target.project:
            named = {target.name: target for target in targets.of_project(Path(self.target.project))}
            if self.target.name not in named:
                raise LoadError(f"{self.target.project} no longer names it. Restart Forkpoint to get its new agents.")
            self.target = replace(named[self.target.name], python=self.target.python, setup=self.target.setup)

    async def _load(
        self, guard: Guard | None, is_for_fork: bool = False, code: WantedCode = TODAY, may_fork: bool = True
    ) -> AgentProcess:
        corrected: set[tuple[str, str]] = set()
        for _ in range(MOST_STARTS):
            process, loaded = await self._start(guard, is_for_fork, code, may_fork)
            self._may_reach_out &= not process.reaches_out
            if loaded["event"] == "loaded":
                return process
            if loaded["event"] != "start_over":
                raise load_error(loaded)
            self._needs.learn(loaded, corrected)
        names = ", ".join(sorted({name for _, name in corrected}))
        raise LoadError(f"Its code keeps changing variables that libraries read on import: {names}. Put them in .env.")

    async def _start(
        self, guard: Guard | None, is_for_fork: bool, code: WantedCode, may_fork: bool
    ) -> tuple[AgentProcess, Event]:
        stamps, needs = environment.stamps_of(self.target), self._needs
        recorded_code = code.for_order(self.target)
        given = environment.of(self.target, fills=not needs.has_own_dotenv)
        target = replace(self.target, recipe=code.recipe) if self.target.is_recorded else self.target

        async def start(server: PreloadServer | LibraryServer) -> tuple[AgentProcess, Event]:
            process = await server.fork()
            process.environment = stamps
            if self._secrets:
                process.on_secrets = functools.partial(self._secrets.publish, target.name)
            self.processes.add(process)
            async with self._patience(process):
                loaded = await process.load(
                    target,
                    self._database,
                    given.filled,
                    sorted(needs.unsteady),
                    is_for_fork,
                    recorded_code,
                    guard,
                    may_fork,
                )
            self._stamps = {**process.stamps, **self._stamps}
            if loaded["event"] != "loaded":
                self.kill(process)
            return process, loaded

        self._started_at = time.monotonic()
        base = self._servers.of(self.target, given.variables, needs.overrides)
        return await self._libraries.start(base, target, start, is_todays=not code.files)

    @contextlib.asynccontextmanager
    async def _patience(self, process: AgentProcess) -> AsyncIterator[None]:
        try:
            async with awake_time.timeout(LOAD_TIMEOUT):
                yield
        except TimeoutError:
            self.kill(process)
            raise LoadError(
                f"Importing it did not finish within {LOAD_TIMEOUT:g} s. Look for code at the top level that waits or"
                " loops, or raise FORKPOINT_LOAD_TIMEOUT. If it is a server, record it: forkpoint record -- COMMAND"
            ) from None
        except BaseException:
            self.kill(process)
            raise


def _does_things(process: AgentProcess) -> bool:
    return process.is_script or process.writes_files or process.uses_mcp or process.reaches_out


def _in_background(loading: Coroutine[Any, Any, AgentProcess]) -> asyncio.Task[AgentProcess]:
    task = asyncio.create_task(loading)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return task


async def _despite_kills(load: Callable[[], Awaitable[T]]) -> T:
    for _ in range(MOST_KILLS):
        with contextlib.suppress(KilledError):
            return await load()
        await asyncio.sleep(0.2)  # for the death of a preloading server to be noticed
    return await load()
