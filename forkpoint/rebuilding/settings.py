"""A call's config and context as JSON that can be shown and edited, and from that back to the objects."""

from __future__ import annotations

import copy
import dataclasses
from typing import Any

from forkpoint.errors import InvalidError
from forkpoint.values import shapes

MARKER = "$recorded"  # the key of what stands for an object, with the name of its type
DEEPEST = 20
MOST_PARTS = 1000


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


def resolved(given: Any, recorded: Any, path: str) -> Any:
    """`given` is the JSON, perhaps edited, and `recorded` the value that it was made of."""
    if isinstance(given, list):
        known = list(recorded) if type(recorded) in (list, tuple) else []
        items = [resolved(it, known[at] if at < len(known) else None, f"{path}.{at}") for at, it in enumerate(given)]
        return tuple(items) if type(recorded) is tuple else items
    if not isinstance(given, dict):
        return given
    if set(given) == {MARKER}:
        if recorded is None:
            raise InvalidError(f"{path} stands for a {given[MARKER]} that the recording does not have. Give a value.")
        return recorded
    before = _fields(recorded)
    fields = {key: resolved(item, (before or {}).get(key), f"{path}.{key}") for key, item in given.items()}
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
