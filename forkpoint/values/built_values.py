"""Values of common types that JSON lacks, each as a recipe and an argument, so that they need no pickle."""

from __future__ import annotations

import base64
import datetime
import decimal
import enum
import pathlib
import uuid
from collections.abc import Callable
from typing import Any

from forkpoint.values import pickles

MOST_PARTS = 500  # of a tree, which is slower to encode than to pickle
_SEND, _AGENT_TEXT = "langgraph.types:Send", "smolagents.agent_types:AgentText"
_AS_TEXT: dict[type, str] = {
    float: "float",
    decimal.Decimal: "decimal",
    uuid.UUID: "uuid",
    pathlib.PosixPath: "path",
    datetime.date: "date",
}


def recipe_of(value: Any) -> tuple[str, Any] | None:
    """None if only a pickle would be exact. The encoder takes bytes apart itself."""
    kind = type(value)
    if kind in _AS_TEXT:
        return _AS_TEXT[kind], str(value)
    if kind is datetime.datetime and not value.fold and (value.tzinfo is None or value.tzinfo is datetime.timezone.utc):
        return "datetime", value.isoformat()
    if kind is set or kind is frozenset:
        return kind.__name__, list(value)
    if kind is dict:
        return "pairs", list(map(list, value.items()))
    if (name := pickles.class_name(kind)) is None:
        return None
    if isinstance(value, enum.Enum) and type(value).__members__.get(value.name) is value:
        return "member", [name, value.name]
    if isinstance(value, tuple) and hasattr(value, "_make") and not hasattr(value, "__dict__"):
        return "named tuple", [name, list(value)]
    if name == _AGENT_TEXT and vars(value) == {"_value": str.__str__(value)}:
        return "agent text", value._value
    if name == _SEND:
        return "send", {slot: getattr(value, slot) for slot in value.__slots__}
    return None


def is_small_tree(value: Any) -> bool:
    """Whether it is made only of what JSON has, tuples and bytes, with no list or dict in two places."""
    parts, seen = [value], set()
    for part in parts:
        if type(part) in (list, tuple, dict):
            if (id(part) in seen and type(part) is not tuple) or len(parts) + len(part) > MOST_PARTS:
                return False
            seen.add(id(part))
            parts += [*part, *part.values()] if type(part) is dict else part
        elif type(part) not in (str, bytes, int, float, bool, type(None)):
            return False
    return True


def _class(name: str) -> Any:
    return pickles.find_class(*name.split(":"))


def _send(fields: dict[str, Any]) -> Any:
    """Releases of LangGraph differ in its other fields."""
    made = _class(_SEND)(fields["node"], fields["arg"])
    for slot in fields.keys() & made.__slots__:
        setattr(made, slot, fields[slot])
    return made


BUILDERS: dict[str, Callable[[Any], Any]] = {
    "plain": lambda given: given,
    "bytes": base64.b64decode,
    "float": float,
    "decimal": decimal.Decimal,
    "uuid": uuid.UUID,
    "path": pathlib.Path,
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
    "set": set,
    "frozenset": frozenset,
    "pairs": dict,
    "member": lambda given: _class(given[0])[given[1]],
    "named tuple": lambda given: tuple.__new__(_class(given[0]), given[1]),
    "send": _send,
    "agent text": lambda text: _class(_AGENT_TEXT)(text),
}
