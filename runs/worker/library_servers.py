"""Decides when an agent gets a library server, and starts its processes from that one."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import asdict

from forkpoint.errors import LoadError
from forkpoint.hosting import orders
from forkpoint.hosting.loading.target import Target
from forkpoint.hosting.process.libraries.library_imports import LibraryImport, are_slow
from runs.worker import awake_time
from runs.worker.processes import AgentProcess, Event, KilledError, LibraryServer, PreloadServer, load_error

logger = logging.getLogger(__name__)

_EACH_TIME = "Each run of %s has to import %s, and the libraries after it, because that import %s."

Started = tuple[AgentProcess, Event]
Start = Callable[[PreloadServer | LibraryServer], Awaitable[Started]]


class LibraryServers:
    """Those of one agent: the one in use, and earlier ones whose processes still run."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._server: LibraryServer | None = None
        self._retired: list[LibraryServer] = []
        self._starting: asyncio.Task[None] | None = None
        self._full_import, self._second_import = asyncio.Lock(), asyncio.Lock()
        self._needs_none = False
        self._code = ""  # the digest of the code that the server was made for
        self._misfits = 0  # servers in a row that did not fit the very code that they were made for
        self._refused: set[tuple[str, ...]] = set()  # each is a series of modules whose last cannot be imported early

    async def start(self, base: PreloadServer, target: Target, start: Start, is_todays: bool) -> Started:
        """If no server fits, at most two processes import the libraries. The others wait for the next server."""
        tried, misfit = None, None
        while True:
            if (server := self._usable(base)) and server is not tried:
                tried, (process, event) = server, await start(server)
                if event["event"] != "import_anew":
                    self._misfits = 0
                    if is_todays and are_slow(_imports(event)[len(server.imports) :]):
                        self._replace(base, target, process.code, _imports(event))
                    return process, event
                misfit = event["at"]
            elif self._starting and not self._starting.done():
                await asyncio.wait([self._starting])
            elif self._needs_none or not is_todays:
                break
            elif self._full_import.locked() and not self._second_import.locked():
                async with self._second_import:  # a lone fork must not wait for one import and then for the server's
                    return await start(base)
            elif self._full_import.locked():
                async with self._full_import:
                    if self._usable(base) is tried and not (self._starting and not self._starting.done()):
                        break
            else:
                async with self._full_import:
                    return self._learn(base, target, await start(base), misfit if tried is self._server else None)
        started = await start(base)
        return self._learn(base, target, started, None) if is_todays and self._server is None else started

    def retire(self) -> None:
        if self._starting:
            self._starting.cancel()
        self._use(None)

    def stop_unused(self) -> None:
        for server in [it for it in self._retired if not it.is_in_use()]:
            self._retired.remove(server)
            server.stop()

    def _usable(self, base: PreloadServer) -> LibraryServer | None:
        return self._server if self._server and self._server.base is base and self._server.is_alive() else None

    def _use(self, server: LibraryServer | None) -> None:
        self._retired += [self._server] if self._server else []
        self._server = server

    def _learn(self, base: PreloadServer, target: Target, started: Started, misfit: int | None) -> Started:
        process, event = started
        if event["event"] == "loaded":
            if self._server and misfit is not None and process.code == self._code:
                self._misfits += 1
                if self._misfits > 1:  # once, a library may have been installed
                    self._refuse(target, self._server.imports, misfit, "finds other variables or files each time")
            self._use(None)
            self._replace(base, target, process.code, _imports(event))
        return started

    def _replace(self, base: PreloadServer, target: Target, code: str, imports: list[LibraryImport]) -> None:
        if self._starting is None or self._starting.done():
            self._needs_none = self._server is None and not self._adds_much(imports)
            if self._adds_much(imports):
                self._starting = asyncio.create_task(self._start(base, target, code, imports))

    def _allowed(self, imports: list[LibraryImport]) -> list[LibraryImport]:
        names = tuple(it.module for it in imports)
        return imports[: min((len(it) - 1 for it in self._refused if names[: len(it)] == it), default=len(names))]

    def _adds_much(self, imports: list[LibraryImport]) -> bool:
        return are_slow(self._allowed(imports)[len(self._server.imports) if self._server else 0 :])

    def _refuse(self, target: Target, imports: list[LibraryImport], at: int, reason: str) -> None:
        self._refused.add(tuple(it.module for it in imports[: at + 1]))
        logger.warning(_EACH_TIME, target.name, imports[at].module, reason)

    async def _start(self, base: PreloadServer, target: Target, code: str, imports: list[LibraryImport]) -> None:
        while self._adds_much(imports):
            server = LibraryServer(base, imports := self._allowed(imports))
            try:
                async with awake_time.timeout(self._timeout):
                    event = await server.start(orders.ImportLibraries(target.folders, list(map(asdict, imports))))
            except LoadError:
                event = {"event": "exit", "code": None}
            except TimeoutError:
                event = {"event": "timeout"}
            except BaseException:
                server.stop()
                raise
            if event["event"] == "serving":
                self._use(server)
                self._code = code
                return
            server.stop()
            if event["event"] == "exit" and isinstance(load_error(event), KilledError):
                return
            self._refuse(target, imports, event.get("at", 0), event.get("reason", "did not finish"))
        self._needs_none = self._server is None


def _imports(event: Event) -> list[LibraryImport]:
    return [LibraryImport.from_json(it) for it in event.get("imports", ())]
