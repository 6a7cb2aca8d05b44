"""The export's table of values. Each part is in it once, so a state that grows costs only what it gained."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from forkpoint.values.stored_value import LOST, Value

PAGE = 16
PIECE = 2048
INLINE = 40


class Table:
    """Packs values for an export. A packed value is a JSON scalar, or [N] for the entry at N."""

    def __init__(self, mask: Callable[[str], str]) -> None:
        self.entries: list[Any] = []
        self._mask = mask
        self._places: dict[str, list[int]] = {}
        self._packed: dict[str, Any] = {}
        self._pages: dict[Any, tuple[Any, Any]] = {}

    def pack(self, value: Value) -> Any:
        if (text := value.text) not in self._packed:
            self._packed[text] = self._new(value)
        return self._packed[text]

    def _new(self, value: Value) -> Any:
        if value.kind == "scalar":
            return self._text(self._mask(value.scalar)) if isinstance(value.scalar, str) else value.scalar
        kind, entries = "list" if value.kind == "list" else "dict", value.entries()
        head: list[Any] = [["$type", value.type]] if value.type else []
        head += [[LOST, True]] if value.kind == "lost" else []
        if len(entries) <= PAGE:
            return self._add({kind: head + self._items(kind, entries)})
        pages = [self._page(kind, entries[at : at + PAGE]) for at in range(0, len(entries), PAGE)]
        return self._joined([self._add({kind: head}), *pages] if head else pages)

    def _page(self, kind: str, entries: list[tuple[str, Value]]) -> Any:
        """The reader gives the same objects for the same stored page. They are kept, so that their ids stay theirs."""
        cells = [value.cell for _, value in entries]
        key = (tuple(map(id, cells)), kind == "dict" and tuple(name for name, _ in entries))
        if key not in self._pages:
            self._pages[key] = self._add({kind: self._items(kind, entries)}), cells
        return self._pages[key][0]

    def _items(self, kind: str, entries: list[tuple[str, Value]]) -> list[Any]:
        return [self.pack(value) if kind == "list" else [self._mask(key), self.pack(value)] for key, value in entries]

    def _text(self, text: str) -> Any:
        if len(text) <= INLINE:
            return text
        return self._joined([self._add(text[at : at + PIECE]) for at in range(0, len(text), PIECE)])

    def _joined(self, parts: list[Any]) -> Any:
        while len(parts) > 1:
            parts = [self._add({"join": parts[at : at + PAGE]}) for at in range(0, len(parts), PAGE)]
        return parts[0]

    def _add(self, entry: Any) -> list[int]:
        if (text := json.dumps(entry)) not in self._places:
            self._places[text] = [len(self.entries)]
            self.entries.append(entry)
        return self._places[text]
