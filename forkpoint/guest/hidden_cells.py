"""Writes cells anew without hidden values. `forkpoint.values.cells` describes their form."""

from __future__ import annotations

import base64
import json
from collections.abc import Sequence
from typing import Any

from forkpoint.guest.hidden_values import HiddenValues
from forkpoint.store.calls import WIRE
from forkpoint.store.run_file import kinds
from forkpoint.values import blobs, json_cells
from forkpoint.values.cells import Cell, Cells, compact
from forkpoint.values.lost import HIDDEN_TEXT, HIDDEN_TYPE

_LOST = compact(["lost", HIDDEN_TYPE])
# Where a reply keeps the pieces that it streamed in. A value that is split between two would not be found there.
_PIECES = (WIRE, "forkpoint_chunks", "forkpoint_events", "_forkpoint_deltas")
_CONTAINERS = ("plain", "set", "frozenset", "pairs", "named tuple", "send", "agent text")


class CellRewriter:
    def __init__(self, stored: dict[str, bytes], hidden: HiddenValues) -> None:
        """New blobs are added to `stored`."""
        self._stored, self._hidden, self._cells = stored, hidden, Cells(self.fetch)
        self._done: dict[tuple[str, bool], str] = {}
        self._drops_pieces = False

    def fetch(self, digests: Sequence[str]) -> dict[str, bytes]:
        return {it: self._stored[it] for it in digests}

    def put(self, data: bytes) -> str:
        self._stored[digest := blobs.digest(data)] = data
        return digest

    def text(self, cell: str, key: str = "", drops_pieces: bool = False) -> str:
        self._drops_pieces = drops_pieces
        return self._field(key, json.loads(cell))

    def _field(self, key: str, cell: Cell) -> str:
        if (key, compact(cell)) in self._hidden.fields:
            return _LOST
        return compact(cell) if key in ("type", "role") and isinstance(cell, str) else self._any(cell)

    def _any(self, cell: Cell) -> str:
        if not isinstance(cell, dict):
            return json_cells.keep(self._inline(cell), self.put)
        if (name := (cell["#"], self._drops_pieces)) not in self._done:
            self._done[name] = json_cells.keep(self._inline(self._cells.resolve(cell)), self.put)
        return self._done[name]

    def _inline(self, cell: Cell) -> str:
        match cell:
            case str():
                return compact(self._hidden.out_of(cell))
            case ["list" | "tuple" as tag, items]:
                parts = [self._field(str(at), it) for at, it in enumerate(self._cells.items(items))]
                return f'["{tag}",{json_cells.paged(parts, self.put)}]'
            case ["dict", items]:
                return f'["dict",{self._pairs(items)}]'
            case ["shown", name, items]:
                return f'["shown",{compact(name)},{self._pairs(items)}]'
            case ["object", name, items, extra]:
                return f'["object",{compact(name)},{self._pairs(items)},{self._any(extra)}]'
            case ["held", inner]:
                return f'["held",{self._any(inner)}]'
            case ["secret", parts]:
                return compact(["secret", [it if at % 2 else self._hidden.out_of(it) for at, it in enumerate(parts)]])
            case ["built", "bytes", argument, _]:
                return self._bytes(base64.b64decode(self._cells.resolve(argument)))
            case ["built", recipe, argument, view]:
                parts = [self._any(argument), self._any(view)]
                is_usable = recipe in _CONTAINERS or parts == [compact(argument), compact(view)]
                return f'["built","{recipe}",{",".join(parts)}]' if is_usable else _LOST
            case ["pickle", chunks, buffers, *inside, view]:
                is_clean = self._any(view) == compact(view) and not any(map(self._has_one, (chunks, *buffers, *inside)))
                return compact(cell) if is_clean else _LOST
        return compact(HIDDEN_TEXT if self._hidden.is_number(cell) else cell)

    def _pairs(self, items: Any) -> str:
        pairs = [(key, it) for key, it in self._cells.items(items) if not (self._drops_pieces and key in _PIECES)]
        return json_cells.paged([f"[{compact(self._key(key))},{self._field(key, it)}]" for key, it in pairs], self.put)

    def _key(self, key: str) -> str:
        """Among what a tool read, the key of a search in the Store is a cell."""
        if (asked := kinds.store_read(key)) is not None:
            return json.dumps(["store", self._any(json.loads(asked))])
        return self._hidden.pattern.sub(HIDDEN_TEXT, key)

    def _bytes(self, data: bytes) -> str:
        clean = self._hidden.out_of(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        argument = json_cells.keep(compact(base64.b64encode(clean).decode()), self.put)
        view = json_cells.keep(f'["shown","bytes",[["base64",{argument}]]]', self.put)
        return f'["built","bytes",{argument},{view}]'

    def _has_one(self, chunks: list[str]) -> bool:
        """A text in a pickle follows its length, which may look like a letter, so words have no edges here."""
        return self._hidden.is_within(b"".join(self._stored[it] for it in chunks))
