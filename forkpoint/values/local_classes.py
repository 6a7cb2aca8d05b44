"""Classes that were defined inside a function. A pickle holds a copy of each, which `isinstance` takes for another."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

IN_USE: dict[tuple[str, str], type] = {}  # by module and name: those that stand for their stored copies


def in_place_of(function: Any) -> Callable[..., Any] | None:
    """For cloudpickle's functions that make such a copy."""

    def make_class(constructor: Any, name: str, bases: Any, members: Any, *rest: Any) -> Any:
        return IN_USE.get((members.get("__module__"), name)) or function(constructor, name, bases, members, *rest)

    def make_enum(bases: Any, name: str, qualname: str, members: Any, module: str, *rest: Any) -> Any:
        return IN_USE.get((module, name)) or function(bases, name, qualname, members, module, *rest)

    def fill(kind: type, state: Any) -> Any:
        return kind if any(kind is it for it in IN_USE.values()) else function(kind, state)

    ours: dict[str, Any] = {"_make_skeleton_class": make_class, "_make_skeleton_enum": make_enum}
    return (ours | {"_class_setstate": fill}).get(function.__name__)


def existing() -> dict[int, type]:
    """All of this process, by their ids."""
    found: dict[int, type] = {}
    waiting: list[type] = [object]
    for kind in waiting:
        below: list[type] = type.__subclasses__(kind)
        new = {id(it): it for it in below if id(it) not in found}
        found |= new
        waiting += new.values()
    return found
