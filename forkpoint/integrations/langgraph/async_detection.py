"""Decides whether a graph must run under `ainvoke`, before any of it runs.

`invoke` is the first choice, since it leaves sync nodes on the thread that imported them.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
import types
from collections.abc import Iterator
from typing import Any

from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.pregel import Pregel

from forkpoint.integrations.langgraph.internals import runnables
from forkpoint.values import tool_functions

_WRAPPERS = ("wrap_model_call", "wrap_tool_call")
_LIBRARIES = ("langchain", "langgraph", "langsmith", "deepagents")


def needs_async(graph: Any) -> bool:
    parts = list(_parts(graph))
    if any(map(_is_async_only, parts)):
        return True
    # Such a tool fails only if it is called. Under `ainvoke`, sync-only middleware fails for certain.
    has_async_tool = any(isinstance(part, BaseTool) and _lacks_func(part, "coroutine") for part in parts)
    return has_async_tool and not any(_has_only(part, hook, f"a{hook}") for part in parts for hook in _WRAPPERS)


def _is_async_only(part: Any) -> bool:
    if runnables.is_task(part):
        return inspect.iscoroutinefunction(part.func)
    if isinstance(part, Pregel):
        return any(getattr(node, "timeout", None) for node in part.nodes.values())
    if isinstance(part, Runnable):
        return _lacks_func(part, "afunc") or runnables.is_async_generator(part)
    return any(_has_only(part, f"a{hook}", hook) for hook in _WRAPPERS)


def _lacks_func(runnable: Any, async_name: str) -> bool:
    fields = getattr(runnable, "__dict__", {})
    return fields.get(async_name) is not None and fields.get("func") is None


def _middleware_class() -> Any:
    return getattr(sys.modules.get("langchain.agents.middleware.types"), "AgentMiddleware", ())


def _has_only(part: Any, hook: str, twin: str) -> bool:
    """Whether it is middleware that defines a hook, and not its twin."""
    base = _middleware_class()
    return isinstance(part, base) and [
        getattr(type(part), name, None) is not getattr(base, name, None) for name in (hook, twin)
    ] == [True, False]


def _parts(graph: Any) -> Iterator[Any]:
    seen, waiting = {id(graph): graph}, [graph]
    while waiting:
        yield (part := waiting.pop())
        for inner in map(tool_functions.plain, _inside(part)):
            if id(inner) not in seen and _is_part(inner):
                seen[id(inner)] = inner
                waiting.append(inner)


def _is_part(value: Any) -> bool:
    """It goes by the type alone, since `isinstance` would wake a lazy object."""
    kinds = (Runnable, _middleware_class(), types.MethodType, types.FunctionType, functools.partial)
    return issubclass(type(value), kinds) or type(value) in (list, tuple, dict) or runnables.is_task(value)


def _inside(part: Any) -> list[Any]:
    """What `invoke` would reach through this part."""
    if isinstance(part, Pregel):
        branches = getattr(getattr(part, "builder", None), "branches", {})
        routers = [branch.path for named in branches.values() for branch in named.values()]
        return [*(node.bound for node in part.nodes.values()), *routers]
    if isinstance(part, (Runnable, _middleware_class())) or runnables.is_task(part):
        return list(getattr(part, "__dict__", {}).values())
    if isinstance(part, types.MethodType):
        return [part.__func__, part.__self__]
    if isinstance(part, functools.partial):
        return [part.func]
    if isinstance(part, types.FunctionType):
        return _used_by(part)
    return list(part.values() if isinstance(part, dict) else part)


def _used_by(function: types.FunctionType) -> list[Any]:
    """The libraries keep an agent's middleware and subagents in closures.

    The user's own function chooses how it calls a graph or a tool. Only a `@task` runs in its graph's way.
    """
    held = []
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # it has no value yet
            held.append(cell.cell_contents)
    if str(function.__globals__.get("__name__")).startswith(_LIBRARIES):
        return held
    if inspect.iscoroutinefunction(function):
        return []
    held += [function.__globals__.get(name) for name in _names_in(function.__code__)]
    return [
        it
        for it in held
        if runnables.is_task(it) or (type(it) is types.FunctionType and it.__globals__ is function.__globals__)
    ]


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)
