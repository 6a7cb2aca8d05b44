"""Makes a call of a tool's own function, such as `refund.func(1042)`, a call of that tool."""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from forkpoint.integrations import agent_tools
from forkpoint.integrations.langgraph.internals import tool_config
from forkpoint.integrations.patches import Patches
from forkpoint.recording.calls import Call
from forkpoint.recording.context import here
from forkpoint.recording.requests import DIRECT, Arguments, CallRequest
from forkpoint.recording.session import Session

# Takes the tool, its function and the arguments by name. Gives the request, and the name of the argument for a config.
Describe = Callable[[Any, Any, Arguments], tuple[CallRequest, str | None]]

_BY_POSITION = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def routed(tool: Any, function: Any, describe: Describe, is_async: bool = False) -> Any:
    """What to call in the function's place. Within a call of a tool of that name, it is a part of that call."""
    name, around = getattr(tool, "name", None), here().calls
    if not isinstance(name, str) or (around and around[-1].name == name):
        return function
    if not (step := Session.for_tool(name)) or not step[0].records_direct_call(name):
        return function

    def call(*args: Any, **kwargs: Any) -> Any:
        if inspect.iscoroutinefunction(function):
            function(*args, **kwargs).close()  # it runs nothing, and refuses wrong arguments before the `await`
        elif not is_async:
            return _hook(_plain, _recorded)(_DirectCall(tool, function, describe), args, kwargs)
        return _hook(_plain_later, _recorded_later)(_DirectCall(tool, function, describe), args, kwargs)

    return call


@dataclass(frozen=True)
class _DirectCall:
    tool: Any
    function: Any
    describe: Describe


class _GivenArguments:
    """A direct call's arguments by name, as its request has them, and back in the places where they were given."""

    def __init__(self, direct: _DirectCall, args: tuple[Any, ...], kwargs: Arguments) -> None:
        self._names, self._args, self._kwargs = _names_of(direct, len(args)), args, kwargs
        self._named = {**dict(zip(self._names, args, strict=True)), **kwargs}
        request, self._config = direct.describe(direct.tool, direct.function, self._named)
        self.request = replace(request, given={**request.given, DIRECT: True})

    @contextlib.contextmanager
    def for_live(self, call: Call) -> Iterator[tuple[list[Any], Arguments]]:
        """With a person's edit. What the function reads of the state and the config in this block is noted."""
        reads, (args, kwargs) = call.live.reads, self._edited(call.edited)
        assert reads and call.live.own_effects
        with tool_config.watching(reads, self._named.get(self._config or "")) as config:

            def watched(name: str, value: Any) -> Any:
                return config if name == self._config else tool_config.watched_argument(reads, name, value)

            given = list(map(watched, self._names, args)), {name: watched(name, it) for name, it in kwargs.items()}
            call.live.own_effects.begin()
            yield given

    def _edited(self, edited: Arguments | None) -> tuple[tuple[Any, ...], Arguments]:
        if edited is None:
            return self._args, self._kwargs
        named = {**edited, **{name: it for name, it in self._named.items() if name not in self.request.content}}
        return tuple(named.pop(name) for name in itertools.takewhile(named.__contains__, self._names)), named


def _names_of(direct: _DirectCall, count: int) -> list[str]:
    """For that many arguments by position. smolagents gives a plain function's signature a `self` that it lacks."""
    names: list[str] = []
    with contextlib.suppress(TypeError, ValueError):  # it has no signature
        parameters = inspect.signature(direct.function).parameters.values()
        names = [it.name for it in parameters if it.kind in _BY_POSITION and it.name != "self"]
    if len(names) < count:
        names += [it for it in (agent_tools.schema_of(direct.tool) or {}).get("properties", ()) if it not in names]
    return [*names, *(f"argument {number}" for number in range(len(names) + 1, count + 1))][:count]


@functools.cache
def _hook(original: Any, wrapper: Any) -> Any:
    return Patches.apply(original, wrapper)


def _plain(direct: _DirectCall, args: Any, kwargs: Arguments) -> Any:
    return direct.function(*args, **kwargs)


async def _plain_later(direct: _DirectCall, args: Any, kwargs: Arguments) -> Any:
    return await direct.function(*args, **kwargs)


def _recorded(original: Any) -> Any:
    def run(direct: _DirectCall, args: Any, kwargs: Arguments) -> Any:
        if not (step := Session.for_tool(direct.tool.name)):
            return original(direct, args, kwargs)
        (session, task), given = step, _GivenArguments(direct, args, kwargs)
        with session.calls.making(task, given.request) as call, call.entered():
            if not call.answered:
                with given.for_live(call) as arguments:
                    call.finish(original(direct, *arguments))
            return call.result

    return run


def _recorded_later(original: Any) -> Any:
    async def run(direct: _DirectCall, args: Any, kwargs: Arguments) -> Any:
        if not (step := Session.for_tool(direct.tool.name)):
            return await original(direct, args, kwargs)
        (session, task), given = step, _GivenArguments(direct, args, kwargs)
        with await session.calls.making_later(task, given.request) as call, call.entered():
            if not call.answered:
                with given.for_live(call) as arguments:
                    call.finish(await original(direct, *arguments))
            return call.result

    return run
