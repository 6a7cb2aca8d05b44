"""Notices that a target is a server or a test file, which `serve` cannot load and `record` can run."""

from __future__ import annotations

import asyncio
import dis
import inspect
import os
import shlex
import socket
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType, FunctionType
from typing import Any

from forkpoint.errors import LoadError
from forkpoint.hosting.loading.target import Target
from forkpoint.integrations.patches import Patches

THREAD_SECONDS = 3  # for a thread that the script has started to run the agent
# By package, the functions that open a port and return only when their server has stopped.
_SERVING = {
    "aiohttp": ("run_app",),
    "daphne": ("run",),
    "gunicorn": ("run",),
    "hypercorn": ("serve", "worker_serve"),
    "uvicorn": ("run", "serve"),
    "waitress": ("serve",),
    "werkzeug": ("run_simple",),
}
_BELOW_SERVERS = ("forkpoint", "asyncio", "http", "socket", "socketserver", "twisted", "uvloop")
_WAITING = (("socketserver", "BaseServer", "serve_forever"), ("gradio.blocks", "Blocks", "block_thread"))
_APP_PARAMETERS = {("scope", "receive", "send"): "uvicorn", ("environ", "start_response"): "gunicorn"}


class _ServerStarted(BaseException):
    """Unwinds the script, past its own `except Exception`."""


@contextmanager
def refusing_servers(target: Target) -> Iterator[Callable[[], None]]:
    """Until the block ends, or what it gives is called.

    Only a server that keeps the main thread is refused. A script may serve in a thread or a task, and run an agent.
    """
    patches, load = Patches(), threading.current_thread()
    is_over, threads = threading.Event(), set(threading.enumerate())

    def stop() -> None:
        is_over.set()
        patches.undo()

    def refusing(is_server: Callable[[], bool]) -> Callable[[Any], Any]:
        def wrapper(original: Any) -> Any:
            def checked(*args: Any, **kwargs: Any) -> Any:
                if threading.current_thread() is load and is_server():
                    has_threads = not threads.issuperset(threading.enumerate())
                    if not is_over.wait(THREAD_SECONDS if has_threads else 0):
                        raise _ServerStarted
                return original(*args, **kwargs)

            return checked

        return wrapper

    def watch(module: str, owner: str, name: str) -> None:
        def patch(found: Any) -> None:
            with suppress(AttributeError):
                patches.wrap(getattr(found, owner), name, refusing(lambda: True))

        patches.after_import(module, patch)

    patches.wrap(socket.socket, "bind", refusing(_is_serving))
    for names in _WAITING:
        watch(*names)
    try:
        yield stop
    except _ServerStarted:
        command = f"python {_file(target)}" if target.is_file else f"python -m {target.source}"
        raise _refusal(f"{_file(target)} starts a server", command) from None
    finally:
        stop()


def refuse_named(target: Target, subject: Any) -> None:
    """For what a target names, before it is called as a factory."""
    if server := _server_for(subject):
        raise _refusal(f"{target.attribute} is a web application", f"{server} {_module(target)}:{target.attribute}")
    if type(subject) is FunctionType and _is_test(target.attribute or "", subject) and not _may_give_a_value(subject):
        raise _refusal(f"{target.attribute} is a test", f"pytest {_file(target)}")


def refuse_unnamed(target: Target, names: dict[str, Any]) -> None:
    """For a file that has run no agent and defines none."""
    if any(_is_test(name, value) for name, value in names.items()):
        raise _refusal(f"{_file(target)} is a test file", f"pytest {_file(target)}")
    for name, value in names.items():
        if server := _server_for(value):
            raise _refusal(f"{_file(target)} defines a web application", f"{server} {_module(target)}:{name}")
    if "streamlit" in sys.modules:
        raise _refusal(f"{_file(target)} is a Streamlit app", f"streamlit run {_file(target)}")


def refuse_made(target: Target, made: Any) -> None:
    """For what a factory has returned."""
    if server := _server_for(made):
        place = f"{_module(target)}:{target.attribute}"
        command = f"uvicorn --factory {place}" if server == "uvicorn" else f"gunicorn '{place}()'"
        raise _refusal(f"{target.attribute} makes a web application", command)


def _refusal(finding: str, command: str) -> LoadError:
    return LoadError(f"{finding}, and is not an agent. Record it as it runs:\n\n    forkpoint record -- {command}\n")


def _is_serving() -> bool:
    """Whether one of those functions is opening its port. A coroutine counts if it is what `asyncio.run` waits for."""
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    serving = [it for it in frames if it.f_code.co_name in _SERVING.get(_package(it), ())]
    inner = frames[: frames.index(serving[0])] if serving else []
    if not all(_package(it) in (*_SERVING, *_BELOW_SERVERS) for it in inner):
        return False  # while a server starts, the application's own code may open a port and then run the agent
    if any(not it.f_code.co_flags & inspect.CO_COROUTINE for it in serving):
        return True
    awaited = [it.f_locals.get("main") for it in frames if (_package(it), it.f_code.co_name) == ("asyncio", "run")]
    task = asyncio.current_task() if serving and awaited else None
    return task is not None and task.get_coro() in awaited


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _server_for(value: Any) -> str | None:
    """The usual server for it, if it is called as an ASGI or a WSGI application is."""
    call = value if type(value) is FunctionType else inspect.getattr_static(type(value), "__call__", None)
    if type(call) is not FunctionType:
        return None
    parameters = inspect.signature(call).parameters.values()
    return _APP_PARAMETERS.get(tuple(it.name for it in parameters if it.default is it.empty and it.name != "self"))


def _is_test(name: str, value: Any) -> bool:
    """A function that pytest would collect, or a class with one. It asks a proxy for nothing."""
    members = vars(value) if issubclass(type(value), type) else {name: value}
    return any(str(key).startswith("test_") and type(it) is FunctionType for key, it in members.items())


def _may_give_a_value(function: Any) -> bool:
    """Whether it could be a factory, whatever it is called."""
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        return True
    steps = list(dis.get_instructions(function))
    returned = (steps[at - 1] for at, it in enumerate(steps) if it.opname == "RETURN_VALUE")
    return any(it.opname != "LOAD_CONST" for it in returned)


def _file(target: Target) -> str:
    return shlex.quote(os.path.relpath(target.source, target.root)) if target.is_file else target.source


def _module(target: Target) -> str:
    if not target.is_file:
        return target.source
    return os.path.relpath(target.source, target.root).removesuffix(".py").replace(os.sep, ".")
