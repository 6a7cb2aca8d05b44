"""Turns live values into cells and back, over one store's blobs."""

from __future__ import annotations

from typing import Any

from forkpoint.values.blobs import Blobs, Load
from forkpoint.values.cells import Cells
from forkpoint.values.decoder import Decoder
from forkpoint.values.encoder import Encoder
from forkpoint.values.pickles import Dialect
from forkpoint.values.stored_value import Value


class ValueCodec:
    def __init__(self, load: Load) -> None:
        self._load, self.blobs = load, Blobs(load)
        self.decoded: dict[str, Any] = {}  # by cell: untouched values that a fork's check leaves for its run

    def encoder(self, dialect: Dialect | None = None) -> Encoder:
        return Encoder(self.blobs, dialect)

    def decode(self, cell: str, dialect: Dialect | None = None) -> Any:
        """The live value. This may unpickle."""
        return self.decoded.pop(cell) if cell in self.decoded else Decoder(self.blobs, dialect).decode(cell)

    def read(self, cell: str) -> Value:
        """The value as a page would show it. This never unpickles."""
        return Value.parse(cell, Cells(self.blobs.fetch))

    def look(self, value: Any, dialect: Dialect | None = None) -> Any:
        """A live value as the JSON that a page would show. It stores nothing."""
        scratch = Blobs(self._load)
        return Value.parse(Encoder(scratch, dialect).view(value), Cells(scratch.fetch)).json()
