"""Where a text occurs in stored values. Each blob is read once, however many values share it."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from forkpoint.masking import masked
from forkpoint.values.cells import WRAPPERS, Cell, Cells

_NOT_TEXT = ("png", "base64", "digest")


class Occurrences(NamedTuple):
    """How many keys and scalars hold the text, and a sum that changes when one of them does."""

    holders: int = 0
    checksum: int = 0

    def adds_to(self, earlier: Occurrences) -> bool:
        return self != earlier and self.holders >= earlier.holders


class OccurrenceFinder:
    def __init__(self, text: str, cells: Cells) -> None:
        self.cells, self._text = cells, text.casefold()
        self._known: dict[tuple[str, bool], Occurrences] = {}

    def in_cell(self, cell: Cell) -> Occurrences:
        if isinstance(cell, dict):
            if (key := (cell["#"], False)) not in self._known:
                self._known[key] = self.in_cell(self.cells.resolve(cell))
            return self._known[key]
        if not isinstance(cell, list):
            return self.in_text(cell if isinstance(cell, str) else json.dumps(cell))
        if cell[0] in WRAPPERS:
            return self.in_cell(cell[-1])
        if cell[0] in ("secret", "lost"):
            return self.in_text(masked(cell[1]) if cell[0] == "secret" else "")
        return self._in_items(cell[2 if cell[0] in ("object", "shown") else 1], cell[0] not in ("list", "tuple"))

    def in_text(self, text: str) -> Occurrences:
        return Occurrences(1, hash(text)) if self._text in text.casefold() else Occurrences()

    def _in_items(self, items: Any, has_keys: bool) -> Occurrences:
        if isinstance(items, dict):
            return _total(self._in_page(page, has_keys) for page in items["pages"])
        parts = [part for pair in items if pair[0] not in _NOT_TEXT for part in pair] if has_keys else items
        return _total(map(self.in_cell, parts))

    def _in_page(self, digest: str, has_keys: bool) -> Occurrences:
        if (key := (f"page {digest}", has_keys)) not in self._known:
            self._known[key] = self._in_items(self.cells.page(digest), has_keys)
        return self._known[key]


def _total(parts: Iterable[Occurrences]) -> Occurrences:
    return Occurrences(*map(sum, zip(*(part for part in parts if part.holders), strict=True)))
