"""Limits what `copy` edits add. Each copy of a value into itself doubles it."""

from __future__ import annotations

import copy
import sys
from typing import Any

from forkpoint.edits.part_access import InapplicableEditError
from forkpoint.values import shapes

MOST_VALUES = 200_000
MOST_BYTES = 64 << 20


class CopyLimit:
    def __init__(self) -> None:
        self._values = self._bytes = 0

    def make(self, value: Any) -> Any:
        self._count(value, set())
        return copy.deepcopy(value)

    def _count(self, value: Any, around: set[int]) -> None:
        """A part counts as often as it occurs, since it is stored that often."""
        if id(value) in around:
            return
        self._values, self._bytes = self._values + 1, self._bytes + sys.getsizeof(value)
        if self._values > MOST_VALUES or self._bytes > MOST_BYTES:
            raise InapplicableEditError(
                f"the copies of one fork may add at most {MOST_VALUES:,} values and {MOST_BYTES >> 20} MB."
            )
        around.add(id(value))
        for part in _parts(value):
            self._count(part, around)
        around.discard(id(value))


def _parts(value: Any) -> list[Any]:
    if shapes.is_scalar(value):
        return []
    if isinstance(value, (*shapes.SEQUENCES, *shapes.SETS)):
        return list(value)
    if isinstance(value, dict):
        return [*value, *value.values()]
    shape = shapes.shape(value)
    return list(shape.parts.values()) if shape.role in ("fields", "attributes") else []
