"""The preloading server: it imports the libraries once, then forks a process for each socket that it is sent.

It never imports the user's code, so every process that it forks gets today's. It only compiles that code for them.
A library server is a copy of it that has also imported one agent's slow libraries.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import inspect
import json
import os
import select
import signal
import socket
import sys
import time
import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from forkpoint.errors import LoadError
from forkpoint.expressions.expression import Expression
from forkpoint.hosting import orders
from forkpoint.hosting.process import hooks, parent_death, preloaded_libraries
from forkpoint.hosting.process.compiled_sources import CompiledSources
from forkpoint.hosting.process.libraries.library_imports import LibraryImport
from forkpoint.hosting.process.output_capture import OUTPUT
from forkpoint.hosting.process.preloaded_libraries import PreloadedLibraries
from forkpoint.hosting.process.worker_socket import WorkerSocket
from forkpoint.integrations.files import scratch

if TYPE_CHECKING:
    from forkpoint.hosting.process.libraries.early_imports import EarlyImport

# What most runs would import for themselves. Only what Python reads from the environment can be followed, which rules
# out langchain.agents: it brings numpy, whose C code reads variables that an agent can still set.
_USUAL_IMPORTS = (
    "langchain_core.tools.convert",
    "langchain_core.tracers.context",
    "langchain_core.tracers.stdout",
    "langgraph.checkpoint.memory",
    "langgraph.func",
    "langgraph.prebuilt",
)


def main() -> None:
    Expression.python = os.environ.pop("_FORKPOINT_PYTHON")
    OUTPUT.catch_python()
    libraries = PreloadedLibraries(json.loads(os.environ.pop(preloaded_libraries.SETTING)))
    try:
        with libraries.noting():
            _preload()
    except Exception as error:
        reason = str(error) if isinstance(error, LoadError) else traceback.format_exc(limit=-3)
        os.write(1, json.dumps({"error": reason}).encode() + b"\n")
        return
    os.write(1, b"{}\n")
    _serve(socket.socket(fileno=os.dup(0)), functools.partial(_work, libraries, []))


def _preload() -> None:
    gc.disable()  # nearly all that an import makes is there to stay
    hooks.install()
    hooks.install_for_smolagents()
    importlib.import_module("forkpoint.hosting.process.agent_process")

    for name in _USUAL_IMPORTS:
        with contextlib.suppress(Exception):  # an agent that needs it meets the error in its own import
            importlib.import_module(name)
    inspect.signature(object.__init__)  # pydantic asks for this, and the first time compiles a large pattern
    gc.freeze()
    gc.enable()


def _work(libraries: PreloadedLibraries, early: list[EarlyImport], worker: WorkerSocket) -> NoReturn:
    """A new process loads an agent, or imports that agent's libraries and then forks processes itself."""
    from forkpoint.hosting.process import agent_process  # none of these may be imported before the hooks are in place
    from forkpoint.hosting.process.libraries import early_imports

    def refuse(at: int, reason: str) -> NoReturn:
        worker.send("refused", at=at, reason=reason)
        worker.leave()

    worker.send("started", pid=os.getpid())
    if isinstance(order := worker.receive(), orders.Load):
        agent_process.main(libraries, early, worker, order)
    assert isinstance(order, orders.ImportLibraries)
    folders = [os.path.normpath(it) for it in order.folders if it]
    early = early_imports.make(list(map(LibraryImport.from_json, order.imports)), folders, libraries, refuse)
    worker.send("serving")
    _serve(worker.detach(), functools.partial(_work, libraries, early))
    os._exit(0)


def _serve(worker: socket.socket, work: Callable[[WorkerSocket], NoReturn]) -> None:
    """Until the socket closes, which it does when the worker ends for any reason."""
    children: dict[int, socket.socket] = {}
    sources = CompiledSources()
    wake, ring = socket.socketpair()
    heard: list[socket.socket | int] = [worker, wake, sources.named]
    ring.setblocking(False)
    parent_death.adopt_orphans()  # what a killed process had started, such as an MCP server in a session of its own
    signal.signal(signal.SIGCHLD, lambda number, frame: None)
    signal.set_wakeup_fd(ring.fileno(), warn_on_full_buffer=False)
    while True:
        ready = select.select(heard, [], [])[0]
        if ready == [sources.named]:
            sources.compile_next()
        if wake in ready:
            wake.recv(4096)
            _report_exits(children)
            parent_death.end_orphans(children)
            scratch.remove_abandoned()
        if worker in ready:
            if not (sent := socket.recv_fds(worker, 1, 1)[1]):
                break
            os.set_inheritable(sent[0], False)
            connection = socket.socket(fileno=sent[0])
            if pid := os.fork():
                children[pid] = connection
            else:
                _become_child([worker, wake, ring, *children.values()])
                sources.use_in_child()
                try:
                    work(WorkerSocket(connection))
                finally:
                    os._exit(1)
    signal.set_wakeup_fd(-1)  # its socket closes before the signals of these children arrive
    for pid in children:
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
    deadline = time.monotonic() + 5
    while parent_death.end_orphans() and time.monotonic() < deadline:
        time.sleep(0.01)
    scratch.remove_abandoned()


def _become_child(inherited: list[socket.socket]) -> None:
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for connection in inherited:
        connection.close()
    os.setsid()
    parent_death.end_with_parent(signal.SIGKILL)
    parent_death.adopt_orphans()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    OUTPUT.catch_descriptors()
    if numpy := sys.modules.get("numpy.random"):
        numpy.seed()  # Python reseeds its own generator after a fork; numpy does not


def _report_exits(children: dict[int, socket.socket]) -> None:
    for pid in list(children):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            with children.pop(pid) as connection, contextlib.suppress(OSError):
                exit_code = os.waitstatus_to_exitcode(status)
                connection.send(
                    b"\n" + json.dumps({"event": "exit", "code": exit_code}).encode() + b"\n", socket.MSG_DONTWAIT
                )
