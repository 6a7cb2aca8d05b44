"""Notes which function each of a run's nodes and tools is, as it is about to run."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable, Iterable
from typing import Any

from forkpoint.store.source import CodePlace
from forkpoint.values import tool_functions

MOST_PLACES, MOST_WRAPPERS = 2000, 20


class CodePlaces:
    def __init__(self) -> None:
        self.found: dict[CodePlace, None] = {}
        self.on_news: Callable[[], None] = lambda: None

    def note(self, role: str, scope: str, name: str, callees: Iterable[Any]) -> None:
        known = len(self.found)
        for function in filter(None, map(_function_of, callees)) if known < MOST_PLACES else ():
            code, module = function.__code__, function.__globals__.get("__name__")
            self.found[
                CodePlace(role, scope, name, f"{module}.{code.co_name}", code.co_filename, code.co_firstlineno)
            ] = None
        if len(self.found) > known:
            self.on_news()


def _function_of(callee: Any) -> types.FunctionType | None:
    """The one inside any wrappers. It runs none of the callee's code, so it asks no proxy for anything."""
    for _ in range(MOST_WRAPPERS):
        if (kind := type(callee := tool_functions.plain(callee))) is types.FunctionType:
            if (inner := callee.__dict__.get("__wrapped__") or _decorated_by_middleware(callee)) is None:
                return callee  # type: ignore[no-any-return]
            callee = inner
        elif kind is types.MethodType:
            callee = callee.__func__
        elif issubclass(kind, functools.partial):
            callee = callee.func
        elif (callee := next((vars(it)["__call__"] for it in kind.__mro__ if "__call__" in vars(it)), None)) is None:
            break
    return None


def _decorated_by_middleware(function: types.FunctionType) -> Any:
    """LangChain's decorators, such as `before_model`, keep the user's function in a closure."""
    if function.__closure__ and function.__globals__.get("__name__") == "langchain.agents.middleware.types":
        held = dict(zip(function.__code__.co_freevars, function.__closure__, strict=True))
        return held["func"].cell_contents if "func" in held else None
    return None
