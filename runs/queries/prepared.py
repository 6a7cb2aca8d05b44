"""Prepared statements, for what a live page asks at every step.

Building such a query in the ORM, and planning it in the database, each take several times as long as running it.
"""

from __future__ import annotations

from typing import Any, TypeVar

import psycopg
from django.db import connection, models

M = TypeVar("M", bound=models.Model)


def rows(query: str, params: Any = (), is_kept: bool = True) -> list[Any]:
    connection.ensure_connection()
    with connection.wrap_database_errors:
        return psycopg.Cursor(connection.connection).execute(query.encode(), params, prepare=is_kept).fetchall()


def objects(model: type[M], query: str, params: Any, is_kept: bool = True) -> list[M]:
    """`{columns}` in the query stands for the model's, in a table called `row`."""
    fields = model._meta.concrete_fields
    found = rows(query.format(columns=", ".join(f'row."{field.column}"' for field in fields)), params, is_kept)
    names, readers = [field.attname for field in fields], [getattr(field, "from_db_value", None) for field in fields]
    parsed = (
        [read(it, None, connection) if read else it for it, read in zip(row, readers, strict=True)] for row in found
    )
    return [model.from_db(connection.alias, names, values) for values in parsed]
