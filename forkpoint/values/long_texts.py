"""Shortcuts for texts of megabytes, such as images in base64, which a chat's every turn reads and sends again."""

from __future__ import annotations

import hashlib
import json
import secrets
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from forkpoint.values.cells import LONG, Cells

if TYPE_CHECKING:
    from forkpoint.values.blobs import Fetch

_ESCAPED = bytes(not 32 <= code < 127 or code in b'"\\' for code in range(256))
_PLACE = secrets.token_hex(16)


class SharingCells(Cells):
    """Takes long texts from `texts`, by digest, in place of reading them. `found` is told which it took."""

    def __init__(self, fetch: Fetch, texts: dict[str, str], found: Callable[[list[str]], None] | None = None) -> None:
        super().__init__(fetch)
        self._texts, self._found = texts, found

    def load(self, keys: Iterable[str]) -> None:
        missing = [key for key in keys if key not in self._parsed]
        if known := {key: text for key in missing if (text := self._texts.get(key))}:
            if self._found:
                self._found(list(known))
            self._parsed.update(known)
        super().load(missing)

    def share(self) -> None:
        """Adds those that it has read."""
        self._texts.update((key, it) for key, it in self._parsed.items() if type(it) is str and len(it) >= LONG)


class Verbatim:
    """A long text that JSON spells as it is."""

    def __init__(self, text: str) -> None:
        self.text = text


def with_verbatim(data: Any) -> Any:
    """The same JSON, for `json_digest` only."""
    if type(data) is list:
        return list(map(with_verbatim, data))
    if type(data) is dict:
        return {key: with_verbatim(item) for key, item in data.items()}
    is_long = type(data) is str and len(data) >= LONG and data.isascii()
    return Verbatim(data) if is_long and 1 not in data.encode().translate(_ESCAPED) else data


def json_digest(data: Any) -> str:
    """The digest of some JSON with sorted keys. No `Verbatim` text is spelt out, or copied into one long string."""
    texts: list[str] = []

    def keep_place(item: Verbatim) -> str:
        texts.append(item.text)
        return _PLACE

    spelt, hashed = json.dumps(data, sort_keys=True, default=keep_place), hashlib.sha256()
    for around, text in zip(spelt.split(_PLACE) if texts else [spelt], [*texts, ""], strict=True):
        hashed.update(around.encode())
        hashed.update(text.encode())
    return hashed.hexdigest()[:32]
