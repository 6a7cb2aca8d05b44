"""An agent process's one connection, and the values that go through it."""

from __future__ import annotations

import functools
import itertools
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.rows import dict_row

from forkpoint.values.blobs import STORE, Blobs
from forkpoint.values.cells import Cells
from forkpoint.values.decoder import Decoder
from forkpoint.values.encoder import Encoder
from forkpoint.values.pickles import Dialect
from forkpoint.values.stored_value import Value

Row = dict[str, Any]


class Database:
    def __init__(self, address: str) -> None:
        self.address = address
        self.connection = psycopg.connect(address, autocommit=True, row_factory=dict_row)
        self.lock = threading.RLock()
        self.blobs = Blobs(self.connection, self.lock)
        self._later: list[tuple[str, tuple[Any, ...]]] = []
        self._depth = 0
        self.decoded: dict[str, Any] = {}  # by cell: untouched values that a fork's check leaves for its run

    def rows(self, query: Any, *params: Any) -> list[Row]:
        with self.lock:
            self._send_later()
            cursor = self.connection.execute(query, params)
            return cursor.fetchall() if cursor.description is not None else []

    def later(self, query: str, *params: Any) -> None:
        """Saves a round trip: the write goes, in one statement with others, before this or the next transaction ends.

        Those writes do not see each other, so no two may change one row.
        """
        with self.lock:
            self._later.append((query, params))

    def insert(self, table: str, **values: Any) -> Any:
        """Returns the new row's id."""
        return self.rows(f"{insertion(table, tuple(values))} returning id", *values.values())[0]["id"]

    def update(self, table: str, key: Any, **values: Any) -> None:
        changes = ", ".join(f'"{name}" = %s' for name in values)
        self.rows(f'update "{table}" set {changes} where id = %s', *values.values(), key)

    @contextmanager
    def transaction(self, first: str = "") -> Iterator[list[Row]]:
        """One inside another is part of it. It yields the rows of `first`, a query that goes with the BEGIN."""
        with self.lock:
            is_outermost = self._depth == 0
            self._depth += 1
            try:
                yield self._begin(f"begin; {first}" if is_outermost else first)
                if is_outermost:
                    self._commit()
            except BaseException:
                if is_outermost:
                    self._later = []
                    with suppress(psycopg.Error):
                        self.connection.execute("rollback")
                raise
            finally:
                self._depth -= 1

    def _begin(self, statements: Any) -> list[Row]:
        if not statements:
            return []
        if self._depth > 1:
            self._send_later()
        cursor = self.connection.execute(statements, prepare=False)
        cursor.nextset()
        return cursor.fetchall() if cursor.description is not None else []

    def _commit(self) -> None:
        with self.blobs.storing() as parts:
            for at, part in enumerate(parts):
                if at:
                    self._send_later()
                self.later(STORE, list(part), list(part.values()))
            self._send_later()
            if self.connection.execute("commit").statusmessage != "COMMIT":
                raise psycopg.errors.InFailedSqlTransaction("An earlier statement of the transaction failed.")

    def _send_later(self) -> None:
        if self._later and self._depth:
            waiting, self._later = sorted(self._later, key=lambda it: it[0].startswith("select")), []
            statement: Any = _combined(tuple(query for query, _ in waiting))
            psycopg.RawCursor(self.connection).execute(statement, [param for _, params in waiting for param in params])

    def encoder(self, dialect: Dialect | None = None) -> Encoder:
        return Encoder(self.blobs, dialect)

    def decode(self, text: str, dialect: Dialect | None = None) -> Any:
        return self.decoded.pop(text) if text in self.decoded else Decoder(self.blobs, dialect).decode(text)

    def read(self, text: str) -> Value:
        return Value.parse(text, Cells(self.blobs.fetch))

    def look(self, value: Any, dialect: Dialect | None = None) -> Any:
        """A live value as a page would show it. It stores nothing."""
        scratch = Blobs(self.connection, self.lock)
        return Value.parse(Encoder(scratch, dialect).view(value), Cells(scratch.fetch)).json()


@functools.cache
def insertion(table: str, columns: tuple[str, ...]) -> str:
    """The names are ours, never a user's."""
    names = ", ".join(f'"{name}"' for name in columns)
    return f'insert into "{table}" ({names}) values ({", ".join(["%s"] * len(columns))})'


@functools.lru_cache(maxsize=256)
def _combined(queries: tuple[str, ...]) -> str:
    """A select in a WITH clause would not run, so those are the statement's own columns."""
    clauses = [query if query is STORE else f"w{at} as ({query})" for at, query in enumerate(queries)]
    writes = clauses[: sum(not query.startswith("select") for query in queries)]
    reads, numbers = [f"({query})" for query in queries[len(writes) :]], itertools.count(1)
    whole = f"{'with' if writes else ''} {', '.join(writes)} select {', '.join(reads)}"
    return re.sub("%s", lambda found: f"${next(numbers)}", whole)
