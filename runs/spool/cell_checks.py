"""Checks that a cell is well formed, with all that it leads to. `forkpoint.values.cells` describes the form."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from forkpoint.errors import NotFoundError
from forkpoint.masking.masks import are_parts
from forkpoint.store.run_file.value_reader import DEEPEST
from forkpoint.values.cells import PAGE
from runs.models import Blob
from runs.queries import values

_DIGEST = re.compile(r"[0-9a-f]{32}")
_CLASS = re.compile(r"[^:]+:[^:]+")
_MISSING = "a value names a blob that was never sent"
_CELL, _ITEMS, _PAIRS, _BYTES = "cell", "items", "pairs", "bytes"


class Extent(NamedTuple):
    size: int  # about the characters of its JSON, with each blob counted as often as it is named
    depth: int = 0
    items: int = 0  # of a page


Checked = dict[tuple[str, str], Extent]  # by a blob's digest, and what it was named as


class CellChecker:
    """Raises ValueError with a clause that says what is wrong. Nothing that is in `checked` is read again."""

    def __init__(self, sent: Mapping[str, bytes], checked: Checked, largest: int) -> None:
        self._sent, self._checked, self._largest = sent, checked, largest

    def check(self, text: str) -> None:
        text.encode()
        self._cell(_parsed(text), 0)

    def _cell(self, cell: Any, level: int) -> Extent:
        if type(cell) is str:
            return Extent(len(cell) + 2)
        if type(cell) not in (list, dict):
            return Extent(4)
        if level > DEEPEST:
            raise ValueError("a value is nested too deep")
        level += 1
        match cell:
            case {"#": str(digest)} if len(cell) == 1:
                return self._around([self._blob(digest, _CELL, level)])
            case ["list" | "tuple", items]:
                return self._items(items, _ITEMS, level)
            case ["dict", items]:
                return self._items(items, _PAIRS, level)
            case ["object", str(name), items, extra] if _CLASS.fullmatch(name):
                return self._around([self._items(items, _PAIRS, level), self._cell(extra, level)], len(name))
            case ["shown", str(name), items]:
                return self._around([self._items(items, _PAIRS, level)], len(name))
            case ["built", str(), argument, view]:
                return self._around([self._cell(argument, level), self._cell(view, level)])
            case ["pickle", list(chunks), list(buffers), *inside, view] if len(inside) < 2:
                for digests in (chunks, *buffers, *inside):
                    self.have(digests)
                return self._around([self._cell(view, level)])
            case ["held", inner]:
                return self._around([self._cell(inner, level)])
            case ["secret", list(parts)] if are_parts(parts):
                return Extent(len(str(parts)))
            case ["lost", str(name)]:
                return Extent(len(name))
        raise ValueError("a value is of no known form")

    def _items(self, items: Any, role: str, level: int) -> Extent:
        match items:
            case list() if len(items) <= PAGE and role == _ITEMS:
                return self._around([self._cell(it, level) for it in items], count=len(items))
            case list() if len(items) <= PAGE and all(type(it) is list and len(it) == 2 for it in items):
                if all(type(key) is str for key, _ in items):
                    inner = [self._cell(it, level) for _, it in items]
                    return self._around(inner, sum(len(key) for key, _ in items), len(items))
            case {"count": int(count), "pages": list(digests)} if len(items) == 2 and PAGE < count <= self._largest:
                span = PAGE
                while span * PAGE < count:
                    span *= PAGE
                if len(digests) == -(-count // span) and level <= DEEPEST:
                    pages = [self._blob(it, role, level + 1) for it in digests]
                    if [it.items for it in pages] == [min(span, count - at) for at in range(0, count, span)]:
                        return self._around(pages, count=count)
        raise ValueError("the items of a value are not as Forkpoint writes them")

    def _around(self, parts: list[Extent], more: int = 0, count: int = 0) -> Extent:
        size, depth = more + 2 + sum(it.size for it in parts), max((it.depth for it in parts), default=0) + 1
        if size > self._largest:
            raise ValueError(f"a value stands for more than {self._largest >> 20} MB")
        if depth > DEEPEST:
            raise ValueError("a value is nested too deep")
        return Extent(size, depth, count)

    def _blob(self, digest: Any, role: str, level: int) -> Extent:
        if type(digest) is not str:
            raise ValueError(_MISSING)
        if (found := self._checked.get((digest, role))) is None:
            data = self._sent[digest] if digest in self._sent else _stored(digest)
            if data[:1].isspace() or data[-1:].isspace():
                raise ValueError("a value is not spelt as Forkpoint spells it")
            part = _parsed(data.decode())
            found = self._cell(part, level) if role == _CELL else self._items(part, role, level)
            self._checked[digest, role] = found
        return found

    def have(self, digests: Any) -> None:
        if type(digests) is not list or not all(type(it) is str and _DIGEST.fullmatch(it) for it in digests):
            raise ValueError(_MISSING)
        earlier = {it for it in digests if it not in self._sent and (it, _BYTES) not in self._checked}
        if earlier and Blob.objects.filter(pk__in=earlier).count() < len(earlier):
            raise ValueError(_MISSING)
        self._checked.update({(it, _BYTES): Extent(0) for it in digests})


def _stored(digest: str) -> bytes:
    try:
        if _DIGEST.fullmatch(digest):
            return values.blobs_of([digest])[digest]
    except NotFoundError:
        pass
    raise ValueError(_MISSING)


def _finite(digits: str) -> float:
    if not math.isfinite(number := float(digits)):
        raise ValueError("a number is not finite")
    return number


_parsed = json.JSONDecoder(parse_float=_finite, parse_constant=_finite).decode
