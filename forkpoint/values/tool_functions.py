"""What the agent's code gets for `tool.func` or `tool.forward`: a stand-in whose calls can be recorded and held.

The tool and its class keep the function itself, so their schemas, copies, pickles and source stay as they are.
"""

from __future__ import annotations

import copy
import operator
import sys
import types
from collections.abc import Callable
from typing import Any

Route = Callable[[Any, str, Any], Any]  # takes the tool, the attribute's name and the function, and gives what to call

_OWN = frozenset({"__call__", "__copy__", "__deepcopy__", "__reduce_ex__"})


class ToolFunction:
    """Equals its function, and has that function's attributes and `__class__`."""

    __slots__ = ("__weakref__", "_parts")

    def __init__(self, function: Any, tool: Any, name: str, route: Route) -> None:
        object.__setattr__(self, "_parts", (function, tool, name, route))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        function, tool, name, route = parts_of(self)
        return route(tool, name, function)(*args, **kwargs)

    def __getattribute__(self, name: str) -> Any:
        return object.__getattribute__(self, name) if name in _OWN else getattr(parts_of(self)[0], name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(parts_of(self)[0], name, value)

    def __delattr__(self, name: str) -> None:
        delattr(parts_of(self)[0], name)

    def __eq__(self, other: object) -> bool:
        return bool(plain(self) == plain(other))

    def __hash__(self) -> int:
        return hash(plain(self))

    def __repr__(self) -> str:
        return repr(plain(self))

    def __copy__(self) -> Any:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        function, tool, name, route = parts_of(self)
        return self if (copied := copy.deepcopy(function, memo)) is function else stand_in(copied, tool, name, route)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """The agent's own pickle loads as the function, also where there is no Forkpoint."""
        return operator.getitem, ((plain(self),), 0)


class _BindingToolFunction(ToolFunction):
    """As a class's attribute, a plain function becomes a method."""

    __slots__ = ()

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)


def stand_in(function: Any, tool: Any, name: str, route: Route) -> ToolFunction:
    """Pickles name this function, and the route."""
    kind = _BindingToolFunction if type(plain(function)) is types.FunctionType else ToolFunction
    return kind(function, tool, name, route)


def is_stand_in(value: Any) -> bool:
    return issubclass(type(value), ToolFunction)


def parts_of(value: ToolFunction) -> tuple[Any, Any, str, Route]:
    return object.__getattribute__(value, "_parts")  # type: ignore[no-any-return]


def plain(value: Any) -> Any:
    """The function that a stand-in is for. Any other value is given back."""
    while is_stand_in(value):
        value = parts_of(value)[0]
    return value


def attribute_reader(original: Any, names: frozenset[str], route: Route, libraries: tuple[str, ...]) -> Any:
    """A `__getattribute__` for a class of tools. Forkpoint and the modules in `libraries` get the function itself."""
    exempt = ("forkpoint.", *libraries)

    def __getattribute__(tool: Any, name: str) -> Any:
        if name not in names:
            return original(tool, name)
        found, reader = original(tool, name), sys._getframe().f_back
        if not callable(found) or (reader and str(reader.f_globals.get("__name__")).startswith(exempt)):
            return found
        return stand_in(found, tool, name, route)

    return __getattribute__
