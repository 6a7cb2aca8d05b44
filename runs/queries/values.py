from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

import psycopg
from django.db import connection

from forkpoint.values import blobs
from forkpoint.values.cells import Cells, TextStart, parsed
from forkpoint.values.stored_value import Value
from runs.models import Run

LONG_TEXT, START = 4 << 20, 1 << 16  # bytes. An image's thumbnail is shorter than the first

_STARTS = f"""
select digest, octet_length(data), case when octet_length(data) <= {{longest}} then data
    when substring(data for 1) = '"' then substring(data for {START}) else data end
from runs_blob where digest = any(%s)
"""
_WHOLE_CHARACTERS = re.compile(rb'"(?:[^\\]+|\\u.{4}|\\[^u])*')


def _rows(query: Any, keys: Sequence[str]) -> list[Any]:
    """In binary, which is half the size of what Django would ask for, and needs no decoding."""
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        return cursor.execute(query, [list(keys)], binary=True).fetchall()


def blobs_of(keys: Sequence[str]) -> dict[str, bytes]:
    return blobs.complete(dict(_rows("select digest, data from runs_blob where digest = any(%s)", keys)), keys)


class _Glance(Cells):
    def __init__(self, longest: int) -> None:
        super().__init__(blobs_of)
        self._query = _STARTS.format(longest=longest)

    def load(self, keys: Iterable[str]) -> None:
        if missing := [key for key in dict.fromkeys(keys) if key not in self._parsed]:
            found = {
                key: parsed(data) if len(data) == size else _start(key, size, data)
                for key, size, data in _rows(self._query, missing)
            }
            self._parsed.update(blobs.complete(found, missing))


def _start(digest: str, size: int, data: bytes) -> TextStart:
    start = TextStart(json.loads(_WHOLE_CHARACTERS.findall(data)[0] + b'"'))
    start.digest, start.size = digest, size
    return start


def reader() -> Cells:
    """Share one between values that have parts in common."""
    return Cells(blobs_of)


def glance(longest: int = LONG_TEXT) -> Cells:
    """A reader for folded trees and their differences only: it gives just the `Start` of a very long text."""
    return _Glance(longest)


def read(cell: str, cells: Cells | None = None) -> Value:
    return Value.parse(cell, cells or reader())


def json_of(cell: str | None) -> Any:
    return None if cell is None else read(cell).json()


def turns_of(run: Run) -> list[tuple[int, Value]]:
    """For each turn but the first, the checkpoint before it and its input, which is not read yet."""
    turns = read(run.turns)
    turns.preload(pairs := [pair for _, pair in turns.entries()])
    return [(after.scalar, given) for (_, after), (_, given) in map(Value.entries, pairs)]
