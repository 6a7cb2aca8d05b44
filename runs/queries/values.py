from __future__ import annotations

from collections.abc import Sequence

import psycopg
from django.db import connection

from runs.engine.values import blobs
from runs.engine.values.cells import Cells
from runs.engine.values.reading import Value


def _fetch(keys: Sequence[str]) -> dict[str, bytes]:
    """In binary, which is half the size of what Django would ask for, and needs no decoding."""
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        cursor.execute("select digest, data from runs_blob where digest = any(%s)", [list(keys)], binary=True)
        return blobs.complete(dict(cursor.fetchall()), keys)


def reader() -> Cells:
    """Share one between values that have parts in common."""
    return Cells(_fetch)


def read(cell: str, cells: Cells | None = None) -> Value:
    return Value.parse(cell, cells or reader())
