"""From cells to the plain JSON that a file has. A part that occurs twice is written once, under a name."""

from __future__ import annotations

import base64
import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from forkpoint.store.run_file import portable_text
from forkpoint.values import blobs
from forkpoint.values.cells import INLINE, Cell, Cells, references

_PLAIN_TEXT = re.compile(r"[^\x00-\x08\x0b\x0c\x0e-\x1f]*")


@dataclass(frozen=True)
class LateSecrets:
    """Takes out what was stored before it was known to be a secret."""

    mask: Callable[[str], str] = str
    summary: Callable[[str], str] = str  # for a text that may have been cut in the middle of one
    values: Sequence[str] = ()


class ValueWriter:
    """Count every cell first, and then write them. `emit` gets the word and the JSON of each record that one needs."""

    def __init__(self, fetch: blobs.Fetch, emit: Callable[[str, Any], None], late: LateSecrets) -> None:
        self._fetch, self._cells, self._emit, self._late = fetch, Cells(fetch), emit, late
        self._uses, self._named = Counter[str](), Counter[str]()
        self._names: dict[str, str] = {}
        self._written: dict[str, str] = {}  # a blob's digest in the file, by that in the store

    def count(self, cell: str) -> str:
        level = references(json.loads(cell))
        while level:
            new = [key for key in dict.fromkeys(level) if key not in self._uses]
            self._uses.update(level)
            self._cells.load(new)
            level = [inner for key in new for inner in references(self._cells.page(key))]
        return cell

    def write(self, cell: Cell) -> Any:
        if isinstance(cell, dict):
            return self._shared(cell["#"], self.write)
        if isinstance(cell, str):
            return self._text(cell)
        if not isinstance(cell, list):
            return cell
        match cell:
            case ["list" | "dict" as tag, items]:
                return self._items(items, tag == "dict")
            case ["tuple", items]:
                return {"$tuple": self._items(items, False)}
            case ["object" | "shown" as tag, name, items, *hidden]:
                fields = self._items(items, True)
                rest = {"$hidden": self.write(hidden[0])} if hidden and hidden[0] is not None else {}
                return {f"${tag}": name, **fields, **rest}
            case ["built", recipe, argument, view]:
                return {"$built": recipe, "from": self.write(argument), "shown": self.write(view)}
            case ["pickle", chunks, buffers, *inside, view]:
                named: dict[str, Any] = {"inside": self.blobs(inside[0])} if inside else {}
                named |= {"buffers": list(map(self.blobs, buffers))} if buffers else {}
                return {"$pickle": self.blobs(chunks, inside[0] if inside else []), **named, "shown": self.write(view)}
            case ["held", inner]:
                return {"$held": self.write(inner)}
            case ["secret", parts]:
                return {"$secret": [it if at % 2 else self._late.mask(it) for at, it in enumerate(parts)]}
        return {"$lost": cell[1]}

    def blobs(self, chunks: list[str], inside: Sequence[str] = ()) -> list[str]:
        """Writes the chunks of one pickle, buffer or file, and gives their digests in the file.

        Those change where a secret's proof is taken out, and then so do the pickles that name them.
        """
        if all(key in self._written for key in chunks):
            return [self._written[key] for key in chunks]
        found = self._fetch(chunks)
        data = portable_text.without_proofs(b"".join(found[key] for key in chunks))
        for value in (it.encode(errors="surrogatepass") for it in self._late.values):
            data = data.replace(value, b"*" * len(value))
        for key in inside:
            data = data.replace(key.encode(), self._written[key].encode())
        start = 0
        for key in chunks:
            chunk, start = data[start : start + len(found[key])], start + len(found[key])
            if key not in self._written:
                self._written[key] = blobs.digest(chunk)
                self._emit("blob", {"digest": self._written[key], **_content(chunk)})
        return [self._written[key] for key in chunks]

    def _text(self, text: str) -> Any:
        text = self._late.mask(text)
        if len(text) > INLINE and "\n" in text:
            return {"$lines": text.split("\n")}
        return f"@{text}" if text.startswith("@") else text

    def _items(self, items: Any, has_keys: bool) -> Any:
        if isinstance(items, dict):
            return {"$pages": [self._shared(it, lambda page: self._items(page, has_keys)) for it in items["pages"]]}
        if not has_keys:
            return list(map(self.write, items))
        return {f"${key}" if key.startswith("$") else self._late.mask(key): self.write(item) for key, item in items}

    def _shared(self, digest: str, write: Callable[[Any], Any]) -> Any:
        if digest not in self._names:
            data = write(self._cells.page(digest))
            if self._uses[digest] < 2:
                return data
            self._named[word := _word_for(data)] += 1
            self._names[digest] = f"@{word}-{self._named[word]}"
            self._emit(self._names[digest], data)
        return self._names[digest]


def _word_for(data: Any) -> str:
    if isinstance(data, list):
        return "list"
    if not isinstance(data, dict) or "$lines" in data:
        return "text"
    name = data.get("$object") or data.get("$shown") or data.get("$built") or "value"
    return re.sub(r"\W", "", re.split("[:.]", name)[-1], flags=re.ASCII)[:40] or "value"


def _content(data: bytes) -> dict[str, Any]:
    """A text file is legible, unless it has something that reading or writing would take for a path or a mark."""
    text = data.decode(errors="replace")
    if (
        text.encode() == data
        and _PLAIN_TEXT.fullmatch(text)
        and not re.search(r"(?<!\w)/\w|<forkpoint:|\.0{8}\.", text)
    ):
        return {"text": {"$lines": text.split("\n")}}
    return {"base64": base64.urlsafe_b64encode(data).decode()}
