"""The values that a recording has in its hidden fields, and the texts that quote them."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, quote_plus

from forkpoint import pointers
from forkpoint.guest.options import ANY_DEPTH
from forkpoint.values.lost import HIDDEN_TEXT
from forkpoint.values.stored_value import Value

SHORTEST_TEXT, SHORTEST_NUMBER = 3, 4  # a shorter one is hidden only in its field, since any text may have it

Paths = frozenset[tuple[str, ...]]
_CUT = r"(?:…|\.\.\.)"


class HiddenValues:
    """Learn from every value first."""

    def __init__(self, paths: list[list[str]]) -> None:
        self._paths: Paths = frozenset(map(tuple, paths))
        self.keys = frozenset(it[-1] for it in paths) - {"*", ANY_DEPTH}  # the fields' own names
        self.fields: set[tuple[str, str]] = set()  # the key and the cell of each
        self._plain_fields: set[tuple[str, str]] = set()  # the same, with the value as JSON
        self._texts: set[str] = set()
        self._found: dict[tuple[str, Paths], list[list[str]]] = {}

    def learn(self, value: Value) -> None:
        self._search(value, self._paths)

    def places_in(self, value: Value) -> list[str]:
        return list(map(pointers.join, self._search(value, self._paths)))

    def _search(self, value: Value, paths: Paths) -> list[list[str]]:
        if (known := self._found.get(name := (value.text, paths))) is not None:
            return known
        found: list[list[str]] = []
        for key, part in value.entries():
            rest = frozenset(it for path in paths for it in _after(path, key))
            if () in rest:
                found += [[key]] if self._note(key, part) else []
            elif rest and part.size:
                found += [[key, *it] for it in self._search(part, rest)]
        self._found[name] = found
        return found

    def _note(self, key: str, value: Value) -> bool:
        """An empty field says nothing, and a fork needs it as it is."""
        if value.kind == "lost" or (data := value.json()) in (None, "", [], {}):
            return False
        self.fields.add((key, value.text))
        self._plain_fields.add((key, json.dumps(data, sort_keys=True)))
        self._texts.update(_texts_in(data))
        return True

    @functools.cached_property
    def pattern(self) -> re.Pattern[str]:
        """A short value is found only as a word of its own."""
        spellings = sorted({it for text in self._texts for it in _spellings(text)}, key=len, reverse=True)
        words = (r"\s+".join(map(re.escape, it.split())) for it in spellings)
        edge = r"(?:(?<![^\W_])|(?<=\\[nt])|(?<=%20)){}(?![^\W_])"
        either = [word if len(it) >= 8 else edge.format(word) for word, it in zip(words, spellings, strict=True)]
        return re.compile("|".join(either) or "(?!)", re.IGNORECASE)

    def out_of(self, text: str) -> str:
        """Also where the text spells out a short field, as in `age=42`."""
        return self._short_fields.sub(rf"\1{HIDDEN_TEXT}", self.pattern.sub(HIDDEN_TEXT, text))

    @functools.cached_property
    def _short_fields(self) -> re.Pattern[str]:
        short = {(key, data.strip('"')) for key, data in self._plain_fields if len(data) < 6 and not key.isdigit()}
        keys, values = ("|".join(map(re.escape, it)) or "(?!)" for it in ({k for k, _ in short}, {v for _, v in short}))
        return re.compile(rf"""(\b(?:{keys})\\?["']?\s*[:=]\s*\\?["']?)(?:{values})(?!\w)""", re.IGNORECASE)

    def out_of_summary(self, text: str) -> str:
        """It may have been cut in the middle of a value."""
        pieces = re.split(f"({_CUT})", self.out_of(text))
        for whole in (" ".join(it.split()) for it in self._texts) if len(pieces) > 1 else ():
            for at in range(1, len(pieces), 2):
                before, after, sizes = pieces[at - 1], pieces[at + 1], range(min(len(whole), len(text)), 1, -1)
                if size := next((it for it in sizes if before.endswith(whole[:it])), 0):
                    pieces[at - 1] = before[:-size] + HIDDEN_TEXT
                if size := next((it for it in sizes if after.startswith(whole[-it:])), 0):
                    pieces[at + 1] = HIDDEN_TEXT + after[size:]
        return "".join(pieces)

    def out_of_json(self, data: Any, key: str = "") -> Any:
        if (key, json.dumps(data, sort_keys=True)) in self._plain_fields:
            return HIDDEN_TEXT
        if isinstance(data, dict):
            return {self.pattern.sub(HIDDEN_TEXT, name): self.out_of_json(it, name) for name, it in data.items()}
        if isinstance(data, list):
            return [self.out_of_json(it, str(at)) for at, it in enumerate(data)]
        return self.out_of(data) if isinstance(data, str) else HIDDEN_TEXT if self.is_number(data) else data

    def is_within(self, data: bytes) -> bool:
        return any(it.encode(code, "surrogatepass") in data for it in self._texts for code in ("utf-8", "utf-32-le"))

    def is_number(self, data: Any) -> bool:
        return type(data) in (int, float) and str(data) in self._texts


def _after(path: tuple[str, ...], key: str) -> Iterator[tuple[str, ...]]:
    """What is left of a path inside the part with that key."""
    if path[:1] == (ANY_DEPTH,):
        yield path if path[1:] else ()
        yield from _after(path[1:], key)
    elif path[:1] in (("*",), (key,)):
        yield path[1:]


def _texts_in(data: Any) -> Iterator[str]:
    if isinstance(data, (dict, list)):
        parts = (
            [it for key, it in data.items() if key not in ("$type", "type", "role")] if isinstance(data, dict) else data
        )
        yield from (text for part in parts for text in _texts_in(part))
    elif isinstance(data, str) and len(data.strip()) >= SHORTEST_TEXT:
        yield data.strip()
    elif type(data) in (int, float) and len(str(data)) >= SHORTEST_NUMBER:
        yield str(data)


def _spellings(text: str) -> set[str]:
    """As in JSON, in Python's `repr`, and in a URL."""
    in_url = (spell(text, safe=safe, errors="replace") for spell in (quote, quote_plus) for safe in ("", "/@"))
    return {text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1], repr(text)[1:-1], *in_url}
