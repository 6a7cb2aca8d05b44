"""An agent process's one connection, and the values that go through it."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg import sql
from psycopg.rows import dict_row

from ..values.blobs import Blobs
from ..values.cells import Cells
from ..values.decoding import Decoder
from ..values.encoding import Encoder
from ..values.pickles import Dialect
from ..values.reading import Value

Row = dict[str, Any]


class Database:
    def __init__(self, address: str) -> None:
        self.address = address
        self.connection = psycopg.connect(address, autocommit=True, row_factory=dict_row)
        self.lock = threading.RLock()
        self.blobs = Blobs(self.connection, self.lock)

    def rows(self, query: Any, *params: Any) -> list[Row]:
        with self.lock:
            cursor = self.connection.execute(query, params)
            return cursor.fetchall() if cursor.description is not None else []

    def insert(self, table: str, **values: Any) -> Any:
        """Returns the new row's id."""
        query = sql.SQL("insert into {} ({}) values ({}) returning id").format(
            sql.Identifier(table), _list(map(sql.Identifier, values)), _list([sql.Placeholder()] * len(values))
        )
        return self.rows(query, *values.values())[0]["id"]

    def update(self, table: str, key: Any, **values: Any) -> None:
        changes = _list(sql.SQL("{} = %s").format(sql.Identifier(name)) for name in values)
        query = sql.SQL("update {} set {} where id = %s").format(sql.Identifier(table), changes)
        self.rows(query, *values.values(), key)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.lock, self.connection.transaction():
            yield
            self.blobs.flush()

    def encoder(self, dialect: Dialect | None = None) -> Encoder:
        return Encoder(self.blobs, dialect)

    def decode(self, text: str, dialect: Dialect | None = None) -> Any:
        return Decoder(self.blobs, dialect).decode(text)

    def read(self, text: str) -> Value:
        return Value.parse(text, Cells(self.blobs.fetch))

    def look(self, value: Any, dialect: Dialect | None = None) -> Any:
        """A live value as a page would show it. It stores nothing."""
        scratch = Blobs(self.connection, self.lock)
        return Value.parse(Encoder(scratch, dialect).view(value), Cells(scratch.fetch)).json()


def _list(parts: Iterator[sql.Composable] | Sequence[sql.Composable]) -> sql.Composed:
    return sql.SQL(", ").join(parts)
