"""Reads a value only if all of it is small. A list has many runs, and their values can be huge."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from forkpoint.values import blobs
from forkpoint.values.cells import Cell, Cells, references
from forkpoint.values.stored_value import Value
from runs.queries import prepared

_IF_SMALL = """
select digest, octet_length(data), case when sum(octet_length(data)) over () <= %s then data end
from runs_blob where digest = any(%s)
"""


class TooLargeToReadError(Exception):
    pass


def json_of(cell: str, most_bytes: int) -> Any:
    """The bytes are those of its stored form, with each part counted as often as it occurs."""
    sizes: dict[str, int] = {}
    expanded: dict[str, int] = {}

    def fetch(keys: Sequence[str]) -> dict[str, bytes]:
        rows = prepared.rows(_IF_SMALL, [most_bytes - sum(sizes.values()), list(keys)])
        if any(data is None for _, _, data in rows):
            raise TooLargeToReadError
        sizes.update((key, size) for key, size, _ in rows)
        return blobs.complete({key: data for key, _, data in rows}, keys)

    def size_under(part: Cell) -> int:
        named = references(part)
        for key in named:
            if key not in expanded:
                expanded[key] = sizes[key] + size_under(cells.page(key))
        return sum(expanded[key] for key in named)

    cells, top = Cells(fetch), json.loads(cell)
    cells.load_all(top)
    if size_under(top) > most_bytes:
        raise TooLargeToReadError
    return Value(top, cells).json()
