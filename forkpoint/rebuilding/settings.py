"""A call's config and context as JSON that can be shown and edited, and from that back to the objects."""

from __future__ import annotations

import copy
import dataclasses
import re
from typing import Any

from forkpoint.errors import InvalidError
from forkpoint.values import shapes
from forkpoint.values.lost import HIDDEN_TEXT, HIDDEN_TYPE, Lost

MARKER = "$recorded"  # the key of what stands for an object, with the name of its type
DEEPEST = 20
MOST_PARTS = 1000
_ONLY_A_LABEL = re.compile(r"config\.(\w+\.thread_id|run_name|tags\.\d+)")  # LangGraph needs text there


class Shown:
    """A value as JSON. `is_exact` says that nothing was left out of it or changed its type."""

    def __init__(self, value: Any) -> None:
        self.is_exact, self._room = True, MOST_PARTS
        self.json = self._of(value, ())

    def _of(self, value: Any, around: tuple[int, ...]) -> Any:
        if shapes.is_scalar(value):
            return value
        self._room -= 1
        self.is_exact &= type(value) in (list, dict)
        inside = (*around, id(value))
        if self._room > 0 and len(around) < DEEPEST and id(value) not in around:
            if type(value) in (list, tuple):
                return [self._of(item, inside) for item in value]
            if (fields := _fields(value)) is not None:
                return {key: self._of(item, inside) for key, item in fields.items()}
        self.is_exact = False
        return {MARKER: type(value).__name__}


def resolved(given: Any, recorded: Any, path: str, hidden: list[str]) -> Any:
    """`given` is the JSON, perhaps edited, and `recorded` the value that it was made of.

    A field that the program hid becomes a lost value, and its path goes to `hidden`.
    """
    if type(given) is str and given == HIDDEN_TEXT and not _ONLY_A_LABEL.fullmatch(path):
        hidden.append(path)
        return Lost(HIDDEN_TYPE)
    if isinstance(given, list):
        known = list(recorded) if type(recorded) in (list, tuple) else []
        known += [None] * (len(given) - len(known))
        items = [resolved(it, known[at], f"{path}.{at}", hidden) for at, it in enumerate(given)]
        return tuple(items) if type(recorded) is tuple else items
    if not isinstance(given, dict):
        return given
    if set(given) == {MARKER}:
        if recorded is None:
            raise InvalidError(f"{path} stands for a {given[MARKER]} that the recording does not have. Give a value.")
        return recorded
    before = _fields(recorded)
    fields = {key: resolved(item, (before or {}).get(key), f"{path}.{key}", hidden) for key, item in given.items()}
    if before is None or type(recorded) is dict:
        return fields
    changed = copy.copy(recorded)
    for name, item in fields.items():
        object.__setattr__(changed, name, item)
    return changed


def _fields(value: Any) -> dict[str, Any] | None:
    kind = type(value)
    if kind is dict:
        return dict(value) if all(type(key) is str for key in value) else None
    is_declared = dataclasses.is_dataclass(kind) or hasattr(kind, "__pydantic_fields__")
    is_described = not str(kind.__module__).startswith(("langchain", "langgraph", "smolagents"))
    return shapes.fields_of(value) if is_declared and is_described else None
