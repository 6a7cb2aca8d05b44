"""Catches the call that a script makes to its own agent, before any model is called."""

from __future__ import annotations

import asyncio
import builtins
import functools
import inspect
import sys
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NoReturn

from langgraph.pregel import Pregel

from forkpoint.integrations.patches import Patches
from forkpoint.masking import SECRETS
from forkpoint.values import shapes

FROM_SCRIPT = "$script"
_GRAPH_OPTIONS = ("interrupt_before", "interrupt_after")
_AGENT_OPTIONS = ("images", "max_steps")


class ScriptFinished(BaseException):
    """Unwinds the script once the process has done its work, so that its `with` blocks close."""


@dataclass(frozen=True)
class ScriptCall:
    subject: Any
    input: Any = None
    config: Any = None
    context: Any = None
    options: dict[str, Any] = field(default_factory=dict)
    loop: asyncio.AbstractEventLoop | None = None


@contextmanager
def catching(serve: Callable[[ScriptCall], None]) -> Iterator[None]:
    """`serve` runs inside the script's own call, so every block around that call stays open."""
    patches = Patches()
    restore = functools.partial(patches.undo, even_if_covered=True)

    def caught(call: ScriptCall) -> NoReturn:
        restore()
        serve(call)
        raise ScriptFinished

    async def caught_async(graph: Any, *args: Any, **kwargs: Any) -> NoReturn:
        restore()
        await _in_own_thread(functools.partial(serve, _graph_call(graph, asyncio.get_running_loop(), *args, **kwargs)))
        raise ScriptFinished

    async def caught_stream(graph: Any, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        yield await caught_async(graph, *args, **kwargs)

    def caught_events(graph: Any, *args: Any, **kwargs: Any) -> Any:
        """Version 3 is awaited, and the others are iterated."""
        return (caught_async if kwargs.get("version") == "v3" else caught_stream)(graph, *args, **kwargs)

    def caught_graph(graph: Any, *args: Any, **kwargs: Any) -> NoReturn:
        caught(_graph_call(graph, None, *args, **kwargs))

    catchers: list[tuple[Any, str, Any]] = [
        (builtins, "input", lambda *prompt: caught(ScriptCall(None))),  # a chat loop, before its first call
        (Pregel, "invoke", caught_graph),
        (Pregel, "stream", caught_graph),
        (Pregel, "ainvoke", caught_async),
        (Pregel, "astream", caught_stream),
        (Pregel, "astream_events", caught_events),
    ]
    if hasattr(Pregel, "stream_events"):
        catchers.append((Pregel, "stream_events", caught_graph))
    if smolagents := sys.modules.get("smolagents"):
        run = inspect.signature(smolagents.MultiStepAgent.run)
        catchers += [
            (
                smolagents.MultiStepAgent,
                "run",
                lambda *args, **kwargs: caught(_agent_call(run.bind(*args, **kwargs).arguments)),
            ),
            (smolagents.GradioUI, "__init__", lambda ui, agent, *args, **kwargs: setattr(ui, "agent", agent)),
            (smolagents.GradioUI, "launch", lambda ui, *args, **kwargs: caught(ScriptCall(ui.agent))),
        ]
    for owner, name, catcher in catchers:
        patches.replace(owner, name, catcher)
    try:
        yield
    finally:
        restore()


def suggested(value: Any) -> Any:
    """A script's argument as JSON for the start form. What JSON cannot hold stays in the script."""
    if shapes.is_scalar(value) and not (isinstance(value, str) and SECRETS.split(value)):
        return value
    if type(value) in (list, tuple):
        return [suggested(item) for item in value]
    if type(value) is dict and all(type(key) is str for key in value):
        return {key: suggested(item) for key, item in value.items()}
    said = getattr(value, "content", None)
    if type(value).__name__ == "HumanMessage" and isinstance(said, str):
        return {FROM_SCRIPT: "HumanMessage"} if SECRETS.split(said) else {"role": "user", "content": said}
    return {FROM_SCRIPT: type(value).__name__}


def _graph_call(graph: Any, loop: Any, input: Any = None, config: Any = None, *args: Any, **kwargs: Any) -> ScriptCall:
    options = {name: kwargs[name] for name in _GRAPH_OPTIONS if name in kwargs}
    return ScriptCall(graph, input, config, kwargs.get("context"), options, loop)


def _agent_call(given: dict[str, Any]) -> ScriptCall:
    task = {name: given[name] for name in ("task", "additional_args") if given.get(name)}
    return ScriptCall(given["self"], task, options={name: given[name] for name in _AGENT_OPTIONS if name in given})


async def _in_own_thread(work: Callable[[], None]) -> None:
    """Leaves the script's event loop free, for the run and for whatever the script has opened on it."""
    loop, done = asyncio.get_running_loop(), asyncio.Event()

    def run() -> None:
        try:
            work()
        finally:
            loop.call_soon_threadsafe(done.set)

    threading.Thread(target=run, daemon=True).start()
    await done.wait()
