"""Turns live values into cells and back, over one store's blobs."""

from __future__ import annotations

import re
from typing import Any

from forkpoint.masking import SECRETS, Secrets
from forkpoint.values import shapes
from forkpoint.values.blobs import Blobs, Load
from forkpoint.values.cells import Cells
from forkpoint.values.decoder import Decoder
from forkpoint.values.encoder import DEEPEST, LONGEST_TEXT, Encoder
from forkpoint.values.large_values import Moment
from forkpoint.values.pickles import Dialect
from forkpoint.values.stored_value import Value

_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")  # JSON would read it as one character


class ValueCodec:
    def __init__(self, load: Load) -> None:
        self._load, self.blobs = load, Blobs(load)
        self.decoded: dict[str, Any] = {}  # by cell: untouched values that a fork's check leaves for its run

    def encoder(self, dialect: Dialect | None = None, moment: Moment | None = None) -> Encoder:
        """Encoders that look at one state together may share a `moment`."""
        return Encoder(self.blobs, dialect, moment)

    def decode(self, cell: str, dialect: Dialect | None = None) -> Any:
        """The live value. This may unpickle."""
        return self.decoded.pop(cell) if cell in self.decoded else Decoder(self.blobs, dialect).decode(cell)

    def read(self, cell: str) -> Value:
        """The value as a page would show it. This never unpickles."""
        return Value.parse(cell, Cells(self.blobs.fetch))

    def look(self, value: Any, dialect: Dialect | None = None) -> Any:
        """A live value as the JSON that a page would show. It stores nothing."""
        try:
            return _as_json(value, "", 0, SECRETS.own())
        except _NotPlain:
            pass
        scratch = Blobs(self._load)
        return Value.parse(Encoder(scratch, dialect).view(value), Cells(scratch.fetch)).json()


class Looked(list[Any]):
    """Items that `look` gave, which it need not go through again."""


class _NotPlain(Exception):
    pass


def _as_json(value: Any, key: object, depth: int, secrets: Secrets) -> Any:
    """A shortcut for what is JSON already and has no secret, as most prompts are."""
    kind, plain = type(value), secrets.plain
    if kind is str:
        is_spelt_as_is = len(value) < LONGEST_TEXT // 12 and (value.isascii() or _PAIR.search(value) is None)
        if is_spelt_as_is and not secrets.find(value, key):
            return value
    elif depth < DEEPEST and (kind is list or kind is tuple):
        items = list(value)
        for at, item in enumerate(items):
            if not (item is None or (type(item) is str and item in plain and item.isascii())):
                items[at] = _as_json(item, "", depth + 1, secrets)
        return items
    elif depth < DEEPEST and kind is dict:
        fields = dict(value)
        for name, item in fields.items():
            if not (type(name) is str and name.isascii()) or (name not in plain and secrets.find(name, "", False)):
                raise _NotPlain
            if not (item is None or (type(item) is str and item in plain and item.isascii())):
                fields[name] = _as_json(item, name, depth + 1, secrets)
        return fields
    elif kind is Looked or shapes.is_scalar(value):
        return value
    raise _NotPlain
