"""Notes where and how a graph or an agent is built, from the stack at that moment. It keeps no frame."""

from __future__ import annotations

import functools
import inspect
import sys
import threading
import types
import weakref
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from forkpoint.rebuilding import agent_parts, call_sites, constructions, program, saving, sources, watched
from forkpoint.rebuilding.call_sites import CallSite
from forkpoint.rebuilding.constructions import ARGUMENTS, Arguments, BuilderCall, Caller, Construction
from forkpoint.rebuilding.sources import Names

MOST_BUILDERS = 3


def note(constructor: str, made: Any, args: tuple[Any, ...], kwargs: dict[str, Any], hook: types.FrameType) -> None:
    if constructor in watched.CLASSES:
        made, args = args[0], args[1:]
    frames = list(stack(hook.f_back))
    first = next((at for at, it in enumerate(frames) if sources.file_of(it.f_globals) is not None), len(frames))
    if any(it.f_code is hook.f_code for it in frames[:first]):
        return  # it is a part of what another constructor makes
    if constructor not in (watched.COMPILE, watched.ENTRYPOINT):
        vars(getattr(made, "builder", made))[ARGUMENTS] = Arguments(args, kwargs, made)
    found = Construction(
        constructor,
        agent_parts.config_of(made),
        agent_parts.size_of(made),
        is_direct=first == 0,
        lines=top_lines(frames),
    )
    constructions.keep(made, found)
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
    found: Any = names.get(first)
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
