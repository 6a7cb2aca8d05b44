"""The parts of stored values that an expression names. The rest is never read."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from ..values.reading import Value
from .source import Need


def preload(values: Sequence[Value], need: Need) -> None:
    """Fetches the named parts, with queries for each key and not for each value."""
    if values and need.is_whole:
        values[0].preload_all(list(values))
    elif values:
        values[0].preload(list(values))
    for key, inner in () if need.is_whole else need.keys.items():
        preload([part for value in values if (part := value.get(key))], inner)


def fingerprint(value: Any, need: Need) -> Hashable:
    """Equal for two values that the expression cannot tell apart."""
    if not isinstance(value, Value):
        return "plain", repr(value)
    if not _has_named_keys(value, need):
        return value.text
    return value.type, *((key, fingerprint(part, need.keys[key])) for key, part in _named(value, need))


def named_json(value: Any, need: Need) -> Any:
    if not isinstance(value, Value):
        return value
    if _has_named_keys(value, need):
        parts = {key: named_json(part, need.keys[key]) for key, part in _named(value, need)}
        return {"$type": value.type, **parts} if value.type else parts
    return [0] * value.size if value.kind == "list" and not need.is_whole else value.json()


def _has_named_keys(value: Value, need: Need) -> bool:
    """Null lacks every key, which is no mistake: most keys of a state are null at first."""
    is_null = value.kind == "scalar" and value.scalar is None
    return not need.is_whole and not need.is_counted and (is_null or value.kind in ("dict", "object"))


def _named(value: Value, need: Need) -> list[tuple[str, Value]]:
    return [(key, part) for key, part in value.entries() if key in need.keys]
