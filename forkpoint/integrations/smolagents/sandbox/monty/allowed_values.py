"""Which values may enter the sandbox: plain data, which arrives as it left. Nothing that can be called does."""

from __future__ import annotations

import datetime
import decimal
from typing import Any

from smolagents.agent_types import AgentText

from forkpoint.values.lost import Lost

DEEPEST = 200
PLAIN = "Only plain data crosses: numbers, text, bytes, dates, lists, tuples, sets and dicts."
_LEAVES = (type(None), bool, int, float, complex, bytes, decimal.Decimal)
_TIMES = (datetime.date, datetime.timedelta, datetime.timezone)


def is_leaf(value: Any) -> bool:
    kind = type(value)
    if kind is datetime.datetime or kind is datetime.time:
        return value.tzinfo is None or type(value.tzinfo) is datetime.timezone  # a zone would lose its rules
    if kind is str or kind is AgentText:
        return bool(value.isascii() or value.encode(errors="replace").decode() == value)
    return kind in _LEAVES or kind in _TIMES


def obstacle(value: Any) -> str | None:
    """The type of the first part that cannot enter."""
    done: set[int] = set()

    def visit(part: Any, depth: int) -> str | None:
        if is_leaf(part) or id(part) in done:
            return None
        kind = type(part)
        if kind not in (list, tuple, set, frozenset, dict):
            return str(part.lost_type if kind is Lost else kind.__name__)
        if depth > DEEPEST:
            return f"{kind.__name__} that contains itself, or is nested too deep"
        for item in [*part, *part.values()] if kind is dict else part:
            if found := visit(item, depth + 1):
                return found
        done.add(id(part))
        return None

    return visit(value, 0)
