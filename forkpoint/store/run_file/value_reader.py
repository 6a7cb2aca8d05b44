"""From a file's plain JSON to cells. Whatever the file says, the cells are well formed, and nothing is unpickled."""

from __future__ import annotations

import base64
import math
import re
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from forkpoint.masking.masks import are_parts
from forkpoint.store.run_file.kinds import NULL
from forkpoint.values import json_cells
from forkpoint.values.cells import PAGE, compact

DEEPEST = 200
LARGEST_VALUE = 1 << 30  # characters, with each name counted as what it stands for


@dataclass(slots=True)
class _Part:
    text: str  # its cell, before that is put in a blob
    size: int
    depth: int = 0
    tag: str = ""  # "list" or "dict", if it is a plain one and so can be a page of another
    items: str = ""
    count: int = 0
    cell: str | None = None


_EMPTY = {
    kind: _Part(text := f'["{kind.__name__}",[]]', len(text), 1, kind.__name__, "[]", cell=text)
    for kind in (list, dict)
}


class ValueReader:
    """Raises ValueError with a clause that says what is wrong."""

    def __init__(self, put: json_cells.Put, blobs: Container[str]) -> None:
        self._put, self._blobs = put, blobs
        self._named: dict[str, _Part] = {}

    def cell(self, data: Any) -> str:
        return self._kept(self._part(data))

    def define(self, name: str, data: Any) -> None:
        self._named[name] = self._part(data)

    def add_blob(self, record: Any) -> None:
        match record:
            case {"digest": str(digest), "text": {"$lines": list(lines)}}:
                data = _joined(lines).encode()
            case {"digest": str(digest), "base64": str(text)}:
                data = base64.urlsafe_b64decode(text)
            case _:
                raise ValueError("a blob has a digest, and text or base64")
        if self._put(data) != digest:
            raise ValueError("this blob's content does not fit its digest")

    def digests(self, data: Any) -> Any:
        if not isinstance(data, (list, tuple)) or not all(type(it) is str and it in self._blobs for it in data):
            raise ValueError("it names a blob that no earlier record has")
        return data

    def _kept(self, part: _Part) -> str:
        if part.cell is None:
            part.cell = json_cells.keep(part.text, self._put)
        return part.cell

    def _part(self, data: Any) -> _Part:
        if type(data) is str:
            if data[:1] == "@" and data[1:2] != "@":
                if data not in self._named:
                    raise ValueError(f"no earlier record defines {data[:60]}")
                return self._named[data]
            return _Part(text := compact(data.removeprefix("@")), len(text))
        if type(data) in _EMPTY and not data:  # as most of a message's fields are
            return _EMPTY[type(data)]
        if type(data) is list:
            parts = list(map(self._part, data))
            return self._container("list", list(map(self._kept, parts)), parts)
        if type(data) is not dict:
            if type(data) is float and not math.isfinite(data):
                raise ValueError("a number is not finite")
            return _Part(text := compact(data), len(text), cell=text)
        if any(key[:1] == "$" and key[1:2] != "$" for key in data):
            return self._special(data)
        parts = list(map(self._part, data.values()))
        pairs = [f"[{compact(key.removeprefix('$'))},{self._kept(it)}]" for key, it in zip(data, parts, strict=True)]
        return self._container("dict", pairs, parts)

    def _special(self, data: dict[str, Any]) -> _Part:
        match data:
            case {"$object": str(name), **fields} if re.fullmatch(r"[^:]+:[^:]+", name):
                hidden = self._part(fields.pop("$hidden", None))
                inner = self._plain(fields, "dict")
                return _around(f'["object",{compact(name)},{inner.items},{self._kept(hidden)}]', [inner, hidden])
            case {"$shown": str(name), **fields}:
                return _around(f'["shown",{compact(name)},{(inner := self._plain(fields, "dict")).items}]', [inner])
            case {"$lines": list(lines), **rest} if not rest:
                return _Part(text := compact(_joined(lines)), len(text))
            case {"$tuple": items, **rest} if not rest:
                return _around(f'["tuple",{(inner := self._plain(items, "list")).items}]', [inner])
            case {"$pages": [_, _, *_] as pages, **rest} if not rest:
                return self._paged(list(map(self._part, pages)))
            case {"$built": str(recipe), "from": argument, "shown": view}:
                parts = [self._part(argument), self._part(view)]
                return _around(f'["built",{compact(recipe)},{",".join(map(self._kept, parts))}]', parts)
            case {"$pickle": chunks, "shown": view, **rest} if type(rest.get("buffers", [])) is list:
                named = [self.digests(chunks), list(map(self.digests, rest.get("buffers", [])))]
                named += [self.digests(rest["inside"])] if "inside" in rest else []
                inner = self._part(view)
                return _around(f'["pickle",{",".join(map(compact, named))},{self._kept(inner)}]', [inner])
            case {"$held": value}:
                held = _around(f'["held",{self._kept(inner := self._part(value))}]', [inner])
                held.cell = held.text  # the encoder gives it no blob of its own
                return held
            case {"$secret": list(parts)} if are_parts(parts):
                return _Part(text := compact(["secret", parts]), len(text))
            case {"$lost": str(name)}:
                return _Part(text := compact(["lost", name]), len(text), cell=text)
        if data == NULL:
            return self._part(None)
        raise ValueError(f"a value with the keys {', '.join(list(data)[:4])[:80]} is of no known form")

    def _plain(self, data: Any, tag: str) -> _Part:
        if (part := self._part(data)).tag != tag:
            raise ValueError(f"a {tag} was expected")
        return part

    def _container(self, tag: str, cells: list[str], parts: list[_Part]) -> _Part:
        return _with_items(tag, json_cells.paged(cells, self._put), len(cells), parts)

    def _paged(self, pages: list[_Part]) -> _Part:
        tag, count, span = pages[0].tag, sum(it.count for it in pages), PAGE
        while span * PAGE < count:
            span *= PAGE
        if (
            any(it.tag != tag for it in pages)
            or {it.count for it in pages[:-1]} != {span}
            or not 0 < pages[-1].count <= span
        ):
            raise ValueError(f"each of $pages but the last must have {span} items")
        items = compact({"count": count, "pages": [self._put(it.items.encode()) for it in pages]})
        return _with_items(tag, items, count, pages)


def _with_items(tag: str, items: str, count: int, parts: list[_Part]) -> _Part:
    part = _around(f'["{tag}",{items}]', parts)
    part.tag, part.items, part.count = tag, items, count
    return part


def _around(text: str, parts: list[_Part]) -> _Part:
    size, depth = len(text), 1
    for part in parts:
        size += part.size
        if part.depth >= depth:
            depth = part.depth + 1
    if size > LARGEST_VALUE or depth > DEEPEST:
        raise ValueError("a value is nested too deep" if depth > DEEPEST else "a value stands for more than 1 GB")
    return _Part(text, size, depth)


def _joined(lines: list[Any]) -> str:
    if not all(type(it) is str for it in lines):
        raise ValueError("each of $lines is a text")
    return "\n".join(lines)
