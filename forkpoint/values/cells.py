"""The stored form of a value, format 3, and the reading of it that needs no user code.

A cell is JSON: null, a boolean, a number, a string, {"#": digest} for the cell in that blob, or a
list that starts with a tag.

    ["list" | "tuple", items]
    ["dict", items]                    items are [key, cell] pairs, with string keys
    ["object", class, items, extra]    a Pydantic model or a dataclass; class is "module:name"
    ["built", recipe, argument, view]  bytes, a date, a set and the like: see built_values
    ["pickle", chunks, buffers, view]  anything else: its exact bytes, and a cell to show; if those bytes
                                       name more blobs, their digests are listed before `view`
    ["shown", type, items]             only inside a view: the fields of an object
    ["secret", parts]                  a string that held secrets: see masking.masks
    ["lost", type]                     a value that could not be saved
    ["held", cell]                     a cell that the smolagents driver decodes for itself

`items` is a list of at most 32, or {"count": N, "pages": [digest, ...]} whose blobs hold `items`
again. Appending to a long list so stores one page at each level and shares all the others.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from forkpoint.values.blobs import Fetch

FORMAT = 3  # format 2 has no "built", and format 1 also refers to secrets in another way
WRAPPERS = ("held", "built", "pickle")  # the tags of the cells that end with the cell to show
PAGE = 32
INLINE = 120
LONG = 1 << 16  # characters of a text that is worth a shortcut

Cell = Any
_COMPACT = json.JSONEncoder(separators=(",", ":"))
_WORDS = {None: "null", True: "true", False: "false"}
_quote = json.encoder.encode_basestring_ascii


class TextStart(str):
    """The start of a long text, which stands for it where only that is shown."""

    digest: str
    size: int  # of the whole, in bytes


class Cells:
    """Follows the references between cells, a level at a time."""

    def __init__(self, fetch: Fetch) -> None:
        self.fetch = fetch
        self._parsed: dict[str, Cell] = {}

    def load(self, keys: Iterable[str]) -> None:
        if missing := [key for key in dict.fromkeys(keys) if key not in self._parsed]:
            self._parsed.update((key, parsed(data)) for key, data in self.fetch(missing).items())

    def resolve(self, cell: Cell) -> Cell:
        while isinstance(cell, dict):
            cell = self.page(cell["#"])
        return cell

    def page(self, digest: str) -> Any:
        if digest not in self._parsed:
            self.load([digest])
        return self._parsed[digest]

    def items(self, items: Any, start: int = 0, stop: int | None = None) -> list[Cell]:
        if isinstance(items, list):
            return items[start:stop]
        stop = items["count"] if stop is None else min(stop, items["count"])
        if start >= stop:
            return []
        span = PAGE
        while span * PAGE < items["count"]:
            span *= PAGE
        wanted = range(start // span, (stop + span - 1) // span)
        self.load(items["pages"][page] for page in wanted)
        return [
            item
            for page in wanted
            for item in self.items(self._parsed[items["pages"][page]], max(0, start - page * span), stop - page * span)
        ]

    def leaves(self, items: Any) -> list[str]:
        """The digest of each page of PAGE items, in order. A short list has none."""
        if isinstance(items, list):
            return []
        if items["count"] <= PAGE * PAGE:
            return list(items["pages"])
        self.load(items["pages"])
        return [leaf for page in items["pages"] for leaf in self.leaves(self._parsed[page]) or [page]]

    def load_all(self, cell: Cell) -> None:
        """Fetches everything under a cell with one query for each level."""
        level, seen = [cell], set[str]()
        while keys := {key for item in level for key in references(item)} - seen:
            seen |= keys
            self.load(keys)
            level = [self._parsed[key] for key in keys]


def parsed(data: bytes) -> Cell:
    """A blob's cell. A long text with no escape in it needs no parser."""
    if len(data) >= LONG and data.startswith(b'"') and data.find(b'"', 1) == len(data) - 1 and b"\\" not in data:
        return str(memoryview(data)[1:-1], "utf-8", "surrogatepass")
    return json.loads(data)


def compact(cell: Cell) -> str:
    """Its JSON. The commonest cells are spelt here, since `json` sets up a new encoder for each."""
    if (kind := type(cell)) is str:
        return _quote(cell)
    if kind is int:
        return repr(cell)
    if kind is bool or cell is None:
        return _WORDS[cell]
    if kind is dict and len(cell) == 1 and type(digest := cell.get("#")) is str:
        return f'{{"#":{_quote(digest)}}}'
    return _COMPACT.encode(cell)


def count(items: Any) -> int:
    return len(items) if isinstance(items, list) else int(items["count"])


def references(part: Any) -> list[str]:
    """The blobs that a cell, or a page of items, names."""
    found, waiting = list[str](), [part]
    for item in waiting:
        if type(item) is list:
            waiting += item
        elif type(item) is dict:
            found += [item["#"]] if "#" in item else item["pages"]
    return found
