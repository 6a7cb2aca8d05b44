"""The worker's side of the preloading server and of the agent processes that it forks."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import signal
import socket
import uuid
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import psutil

from forkpoint.errors import LoadError
from forkpoint.hosting import orders, process, sandbox_setting
from forkpoint.hosting.loading import source_files
from forkpoint.hosting.loading.target import Target
from forkpoint.hosting.process import preloaded_libraries
from forkpoint.hosting.process.exits import describe_exit
from forkpoint.hosting.process.libraries.library_imports import LibraryImport
from forkpoint.integrations.files import scratch
from forkpoint.masking import key_file
from runs import interpreter, session_names

Event = dict[str, Any]

_BOOT = str(Path(process.__file__).with_name("boot.py"))
_LONGEST_LINE = 1 << 28
_TO_ALLOW = (
    'Move it out of the code that loads the agent, fork with `--tools live` in a terminal, or always allow "{}".'
)


class KilledError(LoadError):
    """The process was killed from outside, as far as can be told, so another try may work."""


class TemporaryLoadError(LoadError):
    """A server that the agent needs is down, so it may load later with no change to its code."""


class StoppedLoadError(LoadError):
    """Loading was about to change the world, and had no permission."""

    def __init__(self, event: Event) -> None:
        super().__init__(event["error"])
        self.permission, self.cause = event.get("permission", ""), str(event.get("cause", event["error"]))


class AgentProcess:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._process: psutil.Process | None = None
        self.holder = uuid.uuid4().hex
        self.stamps: source_files.Stamps = {}
        self.environment: source_files.Stamps = {}
        self.code = ""
        self.is_script = False
        self.uses_mcp = False
        self.writes_files = False  # its import changed the working folder, or has a file there open
        self.reaches_out = False  # its loading changed the world, or got a recorded result in the place of that
        self.has_run = self.is_factory = False
        self.on_secrets: Callable[[list[Any]], None] = lambda outlines: None

    async def load(
        self,
        target: Target,
        database: str,
        filled: list[str],
        unsteady: list[str],
        is_for_fork: bool,
        recorded_code: Any,
        guard: orders.Guard | None,
        may_become_fork: bool = False,
    ) -> Event:
        if (started := await self.hear_start())["event"] != "started":
            return started
        database = session_names.address_for(self.holder, database)
        keys = [key.material.hex() for key in key_file.load()]
        loaded = await self.ask(
            orders.Load(
                asdict(target),
                database,
                keys,
                filled,
                unsteady,
                is_for_fork,
                "",
                recorded_code,
                guard and asdict(guard),
                may_become_fork,
            )
        )
        self.code, self.is_script = loaded.get("code", ""), loaded.get("is_script", False)
        self.is_factory = loaded.get("is_factory", False)
        return loaded

    async def hear_start(self) -> Event:
        if (started := await self.hear())["event"] == "started":
            with contextlib.suppress(psutil.NoSuchProcess):  # its exit is the next event
                self._process = psutil.Process(started["pid"])
        return started

    async def ask(self, order: orders.Order) -> Event:
        self._writer.write(json.dumps(orders.to_json(order)).encode() + b"\n")
        event = await self.hear()
        self.stamps = event.get("stamps", self.stamps)
        self.uses_mcp = event.get("uses_mcp", self.uses_mcp)
        self.writes_files = event.get("writes_files", self.writes_files)
        self.reaches_out = event.get("reaches_out", self.reaches_out)
        if event["event"] == "stopped":
            self.kill()
            error = f"{event['error']} {_TO_ALLOW.format(event['permission'])}"
            return {**event, "event": "refused", "status": 422, "error": error, "cause": event["error"]}
        return event

    async def hear(self) -> Event:
        with contextlib.suppress(ConnectionError):
            while line := await self._reader.readline():
                try:
                    event = dict(json.loads(line))
                except ValueError:  # a line cut short by the process's death
                    continue
                self.on_secrets(event.pop("secrets", []))
                return event
        return {"event": "exit", "code": None}

    def is_alive(self) -> bool:
        return self._process is not None and self._process.is_running()

    def has_children(self) -> bool:
        with contextlib.suppress(psutil.Error):
            return self._process is not None and bool(self._process.children())
        return False

    def copy_of_socket(self) -> socket.socket:
        copy: socket.socket = self._writer.get_extra_info("socket").dup()
        return copy

    def is_suspended(self) -> bool:
        with contextlib.suppress(psutil.Error):
            return self._process is not None and self._process.status() == psutil.STATUS_STOPPED
        return False

    def memory(self) -> int:
        """Resident bytes, with those of all that it started."""
        total = 0
        with contextlib.suppress(psutil.Error):
            for member in [self._process, *self._process.children(recursive=True)] if self._process else []:
                with contextlib.suppress(psutil.Error):
                    total += member.memory_info().rss
        return total

    def is_usable(self) -> bool:
        return self.is_alive() and not self.is_suspended() and source_files.are_fresh(self.stamps | self.environment)

    def kill(self) -> None:
        """With all that it started, in its process group or not."""
        if self._process:
            family = [self._process]
            with contextlib.suppress(psutil.Error):
                self._process.suspend()
                family += self._process.children(recursive=True)
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
            for member in family:
                with contextlib.suppress(psutil.Error):
                    member.kill()
        self._process = None
        self._writer.close()


def load_error(event: Event) -> LoadError:
    if event.get("permission") or event.get("was_stopped"):
        return StoppedLoadError(event)
    if event.get("may_pass"):
        return TemporaryLoadError(event["error"])
    was_killed = event["event"] == "exit" and event["code"] in (None, -signal.SIGKILL)
    return (KilledError if was_killed else LoadError)(event.get("error") or describe_exit(event))


async def _request_process(server: socket.socket | None) -> AgentProcess:
    """Sends a server one end of a new socket, for the process that it forks."""
    assert server
    ours, theirs = socket.socketpair()
    with theirs, contextlib.ExitStack() as unless_sent:
        unless_sent.enter_context(ours)
        socket.send_fds(server, [b"f"], [theirs.fileno()])
        unless_sent.pop_all()
    return AgentProcess(*await asyncio.open_unix_connection(sock=ours, limit=_LONGEST_LINE))


class PreloadServer:
    """A preloading server.

    One for each interpreter and environment, since libraries read the environment as they load.
    """

    def __init__(self, python: str, variables: dict[str, str], overrides: preloaded_libraries.Overrides) -> None:
        self._python, self._variables = python, {**variables, preloaded_libraries.SETTING: json.dumps(overrides)}
        self._starting: asyncio.Task[None] | None = None
        self._process: asyncio.subprocess.Process | None = None
        self._requests: socket.socket | None = None  # it has no path, so a killed worker leaves nothing on the disk

    async def fork(self) -> AgentProcess:
        is_up = self._process is not None and self._process.returncode is None
        if self._starting is None or (self._starting.done() and not is_up):
            self._starting = asyncio.create_task(self._start())
        try:
            await asyncio.shield(self._starting)  # others wait for it too, so giving up must not stop it
            return await _request_process(self._requests)
        except OSError as error:
            raise KilledError(f"No process could be started in {self._python}: {error}.") from error

    def _hang_up(self) -> None:
        if self._requests:
            self._requests.close()

    async def _start(self) -> None:
        extra = await asyncio.to_thread(interpreter.extra_packages, self._python)
        sandbox = {sandbox_setting.SETTING: it} if (it := sandbox_setting.required()) else {}  # .env has no say
        variables = {name: value for name, value in self._variables.items() if name != sandbox_setting.SETTING}
        self._hang_up()
        self._requests, theirs = socket.socketpair()
        self._requests.setblocking(False)
        with theirs:
            started = await asyncio.create_subprocess_exec(
                self._python,
                _BOOT,
                "forkpoint.hosting.process.preload_server",
                *extra,
                stdin=theirs.fileno(),
                stdout=asyncio.subprocess.PIPE,
                env={**variables, **sandbox, "_FORKPOINT_PYTHON": interpreter.OWN},
                start_new_session=True,
            )
        self._process = started
        assert started.stdout
        async for line in started.stdout:
            if line == b"{}\n":
                return
            if line.startswith(b'{"error"'):
                await started.wait()
                raise LoadError(json.loads(line)["error"])
        code = await started.wait()
        kind = KilledError if code == -signal.SIGKILL else LoadError
        raise kind(f"{self._python} exited with code {code} while it loaded LangGraph.")

    def is_in_use(self) -> bool:
        return bool(self._starting and not self._starting.done()) or self._has_children()

    def _has_children(self) -> bool:
        try:
            return bool(self._process and psutil.Process(self._process.pid).children())
        except psutil.Error:
            return False

    async def stop(self) -> None:
        if self._starting:
            self._starting.cancel()
        if self._process and self._has_children():  # it waits for their end, and only then can their files be removed
            self._hang_up()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._process.wait(), 2)
        if self._process and self._process.returncode is None:
            self._process.kill()
            await self._process.wait()
            scratch.remove_abandoned()
        self._hang_up()


class LibraryServer:
    """A copy of a preloading server that has made these imports too."""

    def __init__(self, base: PreloadServer, imports: list[LibraryImport]) -> None:
        self.base, self.imports = base, imports
        self._process: AgentProcess | None = None
        self._requests: socket.socket | None = None

    async def start(self, order: orders.ImportLibraries) -> Event:
        self._process = await self.base.fork()
        if (event := await self._process.hear_start())["event"] == "started":
            self._requests = self._process.copy_of_socket()
            event = await self._process.ask(order)
        return event

    async def fork(self) -> AgentProcess:
        try:
            return await _request_process(self._requests)
        except OSError as error:
            raise KilledError(f"No process could be started: {error}.") from error

    def is_alive(self) -> bool:
        return self._process is not None and self._process.is_alive() and not self._process.is_suspended()

    def is_in_use(self) -> bool:
        return self._process is not None and self._process.has_children()

    def stop(self) -> None:
        if self._requests:
            self._requests.close()
        if self._process:
            self._process.kill()
