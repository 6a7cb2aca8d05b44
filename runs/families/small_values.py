"""Reads only the small parts of stored values, since a list shows many runs and their values can be huge."""

from __future__ import annotations

import json
from collections.abc import Iterable

from forkpoint.values import blobs
from forkpoint.values.cells import Cell, Cells, TextStart
from forkpoint.values.stored_value import Value
from runs.queries import prepared, values

LARGEST = 32 << 10  # bytes of one blob
MOST_BLOBS, MOST_QUERIES = 400, 60  # for one question

_SMALL = f"""
select digest, octet_length(data), case when octet_length(data) <= {LARGEST} then data else substring(data for 9) end
from runs_blob where digest = any(%s)
"""
_TEXTS = (b'"', b'["secret"')
_OPAQUE = ("pickle", "secret")


class TooMuchToReadError(Exception):
    """The question cannot be answered from small parts."""


class SmallValues(Cells):
    """A long text stands as its digest, so it can be compared and not shown."""

    def __init__(self) -> None:
        super().__init__(values.blobs_of)
        self.begin()

    def begin(self) -> None:
        """Starts a new question. What has been read is kept."""
        self._blobs_left, self._queries_left = MOST_BLOBS, MOST_QUERIES
        self.met_opaque = False  # a value of which only a part shows, so two that look alike may differ

    def read(self, cell: str) -> Value:
        return Value.parse(cell, self)

    def resolve(self, cell: Cell) -> Cell:
        found = super().resolve(cell)
        self.met_opaque |= isinstance(found, list) and found[0] in _OPAQUE
        return found

    def load(self, keys: Iterable[str]) -> None:
        if missing := [key for key in dict.fromkeys(keys) if key not in self._parsed]:
            self._blobs_left -= len(missing)
            self._queries_left -= 1
            if min(self._blobs_left, self._queries_left) < 0:
                raise TooMuchToReadError
            found = {row[0]: _parsed(*row) for row in prepared.rows(_SMALL, [missing])}
            self._parsed.update(blobs.complete(found, missing))


def _parsed(digest: str, size: int, data: bytes) -> Cell:
    if len(data) == size:
        return json.loads(data)
    if not data.startswith(_TEXTS):
        raise TooMuchToReadError
    text = TextStart(digest)
    text.digest, text.size = digest, size
    return text
