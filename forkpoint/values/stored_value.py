"""A stored value as JSON, read a part at a time. It imports nothing and unpickles nothing."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from forkpoint import pointers
from forkpoint.cached_attribute import cached_property
from forkpoint.masking.masks import Parts, masked
from forkpoint.values.cells import WRAPPERS, Cell, Cells, compact, count

LOST = "$lost"


class Value:
    def __init__(self, cell: Cell, cells: Cells) -> None:
        self.cell = cell
        self._cells = cells

    @classmethod
    def parse(cls, text: str, cells: Cells) -> Value:
        return cls(json.loads(text), cells)

    @property
    def text(self) -> str:
        """The cell, spelt as the encoder spells it."""
        return compact(self.cell)

    @cached_property
    def _view(self) -> Cell:
        cell = self._unwrapped()
        return masked(cell[1]) if _has_secrets(cell) else cell

    def _unwrapped(self) -> Cell:
        cell = self._cells.resolve(self.cell)
        while isinstance(cell, list) and cell[0] in WRAPPERS:
            cell = self._cells.resolve(cell[-1])
        return cell

    def texts_with_secrets(self) -> Iterator[Parts]:
        if _has_secrets(cell := self._unwrapped()):
            yield cell[1]
        for _, value in self.entries():
            yield from value.texts_with_secrets()

    @cached_property
    def kind(self) -> str:
        """One of scalar, list, dict, object and lost."""
        if not isinstance(self._view, list):
            return "scalar"
        return {"tuple": "list", "shown": "object"}.get(self._view[0], str(self._view[0]))

    @property
    def type(self) -> str:
        """The class's name, for an object or a lost value."""
        return str(self._view[1]).split(":")[-1].split(".")[-1] if self.kind in ("object", "lost") else ""

    @property
    def scalar(self) -> Any:
        return self._view if self.kind == "scalar" else None

    @property
    def _items(self) -> Any:
        if self.kind in ("scalar", "lost"):
            return []
        return self._view[2 if self.kind == "object" else 1]

    @property
    def size(self) -> int:
        return count(self._items)

    def entries(self, start: int = 0, stop: int | None = None) -> list[tuple[str, Value]]:
        items = self._cells.items(self._items, start, stop)
        pairs = [(str(key), cell) for key, cell in enumerate(items, start)] if self.kind == "list" else items
        return [(key, Value(cell, self._cells)) for key, cell in pairs]

    def unshared_items(self, other: Value, start: int, stop: int) -> list[tuple[str, Value | None, Value | None]]:
        """Those of two lists side by side, less the ones that are the same blob."""
        mine, theirs = (side._cells.items(side._items, start, stop) for side in (self, other))
        return [
            (str(at), None if was is ... else Value(was, self._cells), None if now is ... else Value(now, other._cells))
            for at, (was, now) in enumerate(zip_longest(mine, theirs, fillvalue=...), start)
            if type(was) is not dict or was != now
        ]

    @cached_property
    def pages(self) -> list[str]:
        return self._cells.leaves(self._items)

    def preload(self, values: list[Value]) -> None:
        """Fetches the top of several values with one query."""
        self._cells.load(value.cell["#"] for value in values if isinstance(value.cell, dict))

    def preload_all(self, values: list[Value]) -> None:
        """Fetches the whole of several values with one query for each level."""
        self._cells.load_all([value.cell for value in values])

    def get(self, key: str) -> Value | None:
        if self.kind != "list":
            return dict(self.entries()).get(key)
        index = pointers.index(key)
        return self.entries(index, index + 1)[0][1] if index is not None and index < self.size else None

    def at(self, pointer: str) -> Value | None:
        value: Value | None = self
        for key in pointers.split(pointer):
            value = value.get(key) if value else None
        return value

    def json(self) -> Any:
        self._cells.load_all(self.cell)
        return self._json()

    def _json(self) -> Any:
        if self.kind == "scalar":
            return self._view
        if self.kind == "lost":
            return {"$type": self.type, LOST: True}
        if self.kind == "list":
            return [value._json() for _, value in self.entries()]
        fields = {key: value._json() for key, value in self.entries()}
        return {"$type": self.type, **fields} if self.kind == "object" else fields


def _has_secrets(cell: Cell) -> bool:
    return isinstance(cell, list) and cell[0] == "secret"


def same_json(left: Any, right: Any) -> bool:
    """Equality as JSON has it: true is not 1."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same_json(item, right[key]) for key, item in left.items())
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same_json, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)
