"""Notes where and how a graph or an agent was built. A note keeps no frame, and lives no longer than its agent."""

from __future__ import annotations

import functools
import inspect
import sys
import threading
import types
import weakref
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from forkpoint.rebuilding import agent_parts, call_sites, constructors, program, sources
from forkpoint.rebuilding.call_sites import CallSite
from forkpoint.rebuilding.sources import Names

MOST_BUILDERS = 3
ARGUMENTS = "_forkpoint_arguments"

_PLAIN = (str, int, float, bool, type(None))
_STATE = ("task", "step_number", "interrupt_switch")
_NOTES: dict[int, Construction] = {}


@dataclass(frozen=True)
class Caller:
    """A frame of the user's own code."""

    module: str
    file: str
    site: CallSite


@dataclass(frozen=True)
class BuilderCall:
    caller: Caller
    code: types.CodeType
    arguments: Any  # a `Saved`
    owner: weakref.ref[Any] | None  # a method's `self`


@dataclass
class Construction:
    constructor: str
    config: dict[str, Any]  # the graph's own, before any `with_config` of the user's
    size: list[int]
    caller: Caller | None = None
    is_direct: bool = True  # the caller called the constructor itself
    builders: list[BuilderCall] = field(default_factory=list)  # the outermost first
    lines: dict[str, int] = field(default_factory=dict)  # by file, the top-level line that was being run
    too_large: set[str] = field(default_factory=set)  # the ways that are not worth trying again


class Arguments:
    """A constructor's, kept on the object that it made. A copy or a pickle of that object does not have them."""

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any], made: Any) -> None:
        self.args, self.kwargs = tuple(map(_copied, args)), {name: _copied(it) for name, it in kwargs.items()}
        self._attributes = frozenset(vars(made))
        self._settings = _settings_of(made)

    def changes_to(self, agent: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """The attributes that it has gained since, and the settings that have been changed."""
        added = vars(agent).keys() - self._attributes - {ARGUMENTS, *_STATE}
        changed = {name: it for name, it in _settings_of(agent).items() if self._settings.get(name, it) != it}
        return {name: vars(agent)[name] for name in sorted(added)}, changed

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()


def of(subject: Any) -> Construction | None:
    return _NOTES.get(id(agent_parts.anchor_of(subject)))


def arguments_of(subject: Any) -> Arguments | None:
    return vars(getattr(subject, "builder", subject)).get(ARGUMENTS)


def note(constructor: str, made: Any, args: tuple[Any, ...], kwargs: dict[str, Any], hook: types.FrameType) -> None:
    if constructor in constructors.CLASSES:
        made, args = args[0], args[1:]
    frames = list(stack(hook.f_back))
    first = next((at for at, it in enumerate(frames) if sources.file_of(it.f_globals) is not None), len(frames))
    if any(it.f_code is hook.f_code for it in frames[:first]):
        return  # it is a part of what another constructor makes
    if constructor not in (constructors.COMPILE, constructors.ENTRYPOINT):
        vars(getattr(made, "builder", made))[ARGUMENTS] = Arguments(args, kwargs, made)
    found = Construction(
        constructor,
        agent_parts.config_of(made),
        agent_parts.size_of(made),
        is_direct=first == 0,
        lines=top_lines(frames),
    )
    _NOTES[key := id(anchor := agent_parts.anchor_of(made))] = found
    weakref.finalize(anchor, _NOTES.pop, key, None).atexit = False
    for frame in frames[first:]:
        if (file := sources.file_of(frame.f_globals)) is None:
            continue
        if frame.f_code.co_name == "__init__" and frame.f_locals.get("self") is made:
            found.is_direct = False
            continue
        caller = Caller(frame.f_globals["__name__"], file, _site(frame, file))
        found.caller = found.caller or caller
        if not caller.site.is_builder or len(found.builders) == MOST_BUILDERS:
            break
        if call := _builder_call(frame, caller, found.lines):
            found.builders.insert(0, call)
        if caller.site.item is not None:
            break


def stack(frame: types.FrameType | None) -> Iterator[types.FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def top_lines(frames: list[types.FrameType]) -> dict[str, int]:
    """Of the user's modules that are being run. The main script may be in another thread."""
    main = threading.main_thread()
    if threading.current_thread() is not main and sources.file_of(sources.names_of(sys.modules.get("__main__"))):
        others = stack(sys._current_frames().get(main.ident or 0))
        frames = [*(it for it in others if it.f_globals.get("__name__") == "__main__"), *frames]
    tops = ((sources.file_of(it.f_globals), it) for it in frames if it.f_code.co_name == "<module>")
    return {file: it.f_lineno for file, it in tops if file and not it.f_code.co_filename.startswith("<")}


def _site(frame: types.FrameType, file: str) -> CallSite:
    code = frame.f_code
    if file and not code.co_filename.startswith("<"):
        return call_sites.at(file, code, frame.f_lasti, frame.f_lineno)
    return CallSite("" if code.co_name.startswith("<") else code.co_name)


def _builder_call(frame: types.FrameType, caller: Caller, lines: dict[str, int]) -> BuilderCall | None:
    """The arguments are saved now, since the program may change or drop them before it calls the agent."""
    from forkpoint.rebuilding import saving

    function, seen = function_named(frame.f_globals, caller.site.scope), program.Program(lines)
    if function is None or not seen.is_steady(frame.f_globals, caller.site.scope.partition(".")[0]):
        return None
    values, owner = frame.f_locals, None
    parameters = list(_parameters(function))
    given = {name: values[name] for name, default in parameters if name in values and values[name] is not default}
    if caller.site.is_method:
        with suppress(TypeError):
            owner = weakref.ref(given[parameters[0][0]])
    try:
        return BuilderCall(caller, frame.f_code, saving.saved(given, seen), owner)
    except saving.NotSavedError:
        return None


def function_named(names: Names, dotted: str) -> Any:
    """The function as it was defined, without its decorators."""
    first, *rest = dotted.split(".")
    found = names.get(first)
    for name in rest:
        found = inspect.getattr_static(found, name, None)
    for _ in range(20):
        code = found.__code__ if type(found) is types.FunctionType else None
        if code and code.co_name == dotted.rpartition(".")[2] and found.__globals__ is names:
            return found
        inner = (getattr(found, name, None) for name in ("__wrapped__", "__func__", "fget", "func"))
        if (found := next((it for it in inner if it is not None), None)) is None:
            break
    return None


@functools.lru_cache(maxsize=512)
def _parameters(function: Any) -> list[tuple[str, Any]]:
    return [(it.name, it.default) for it in inspect.signature(function, follow_wrapped=False).parameters.values()]


def _settings_of(agent: Any) -> dict[str, Any]:
    """Of a smolagents agent, whose prompts are often changed once it is made."""
    if not agent_parts.is_smolagent(agent):
        return {}
    plain = {name: it for name, it in vars(agent).items() if name not in _STATE and type(it) in _PLAIN}
    return {**plain, "prompt_templates": {name: _copied(it) for name, it in agent.prompt_templates.items()}}


def _copied(value: Any) -> Any:
    return value.copy() if type(value) in (list, dict) else value
