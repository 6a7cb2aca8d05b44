"""The parts of stored values that an expression names. The rest is never read."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Sequence
from fractions import Fraction
from typing import Any

from forkpoint.expressions.source import ITEM, NeededParts
from forkpoint.values.stored_value import Value

# Numbers that JSON cannot hold, and that are stored as text.
_NUMBERS: dict[str, Callable[[str], float]] = {
    "Decimal": float,
    "float": float,
    "Fraction": lambda text: float(Fraction(text)),
}


def preload(values: Sequence[Value], need: NeededParts) -> None:
    """Fetches the named parts, with queries for each key and not for each value."""
    if values and need.is_whole:
        values[0].preload_all(list(values))
    elif values:
        values[0].preload(list(values))
    for key, inner in () if need.is_whole else need.keys.items():
        preload([part for value in values if (part := value.get(key))], inner)


def fingerprint(value: Any, need: NeededParts) -> Hashable:
    """Equal for two values that the expression cannot tell apart."""
    if not isinstance(value, Value):
        return "plain", repr(value)
    if not _has_named_keys(value, need):
        return value.text
    return value.type, *((key, fingerprint(part, need.keys[key])) for key, part in _named(value, need))


def named_json(value: Any, need: NeededParts, name: str, opened: frozenset[str]) -> Any:
    """`name` is the variable or the key that holds the value, and `opened` is from `source.opened`."""
    if not isinstance(value, Value):
        return value
    if _has_named_keys(value, need):
        parts = {key: named_json(part, need.keys[key], key, opened) for key, part in _named(value, need)}
        return {"$type": value.type, **parts} if value.type else parts
    return [0] * value.size if value.kind == "list" and not need.is_whole else _as_shown(value.json(), name, opened)


def keys_beside(value: Value, need: NeededParts) -> list[str]:
    """The keys among which the expression names one, the deepest first."""
    entries = value.entries(0, 500) if need.keys and value.kind != "list" else []
    inner = [key for name, part in entries if name in need.keys for key in keys_beside(part, need.keys[name])]
    return [*inner, *(name for name, _ in entries)]


def _as_shown(data: Any, name: str, opened: frozenset[str]) -> Any:
    """State shows an object that has only a `value`, such as an enum, a date or a Decimal, as that value."""
    if isinstance(data, list):
        return [_as_shown(item, name + ITEM, opened) for item in data]
    if not isinstance(data, dict):
        return data
    if data.keys() != {"$type", "value"} or name in opened or (name.endswith(ITEM) and ITEM in opened):
        return {key: _as_shown(item, key, opened) for key, item in data.items()}
    if isinstance(data["value"], str) and (read := _NUMBERS.get(str(data["$type"]))):
        with contextlib.suppress(ValueError, ArithmeticError):
            return read(data["value"])
    return _as_shown(data["value"], name, opened)


def _has_named_keys(value: Value, need: NeededParts) -> bool:
    """Null lacks every key, which is no mistake: most keys of a state are null at first."""
    is_null = value.kind == "scalar" and value.scalar is None
    return not need.is_whole and not need.is_counted and (is_null or value.kind in ("dict", "object"))


def _named(value: Value, need: NeededParts) -> list[tuple[str, Value]]:
    return [(key, part) for key, part in value.entries() if key in need.keys]
