"""An agent process's one connection to PostgreSQL, and the blobs that go through it.

A process never sends a blob twice, so each one that it knows must outlast its database session. A blob that it
inserts names that session, and one that it finds already there gets a pin. `runs.cleanup.unused_blobs` spares both.
"""

from __future__ import annotations

import functools
import itertools
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.rows import dict_row

from forkpoint.values.codec import ValueCodec

Row = dict[str, Any]

# WITH clauses for the statement that ends a transaction. They take the digests and the bytes.
_STORE_BLOBS = (
    "sent as (select %s::text[] as digests),"
    " new_blobs as (insert into runs_blob (digest, data) select unnest(digests), unnest(%s::bytea[]) from sent"
    " on conflict do nothing returning 1),"
    " pin as (insert into runs_pin (digests) select digests from sent"
    " where cardinality(digests) > (select count(*) from new_blobs))"
)
_LOAD_BLOBS = (
    "with pin as (insert into runs_pin (digests) select %(new)s::text[] where cardinality(%(new)s::text[]) > 0)"
    " select digest, data from runs_blob where digest = any(%(all)s)"
)
# A new session reads the catalog for each table that it meets.
_TABLES = ("runs_run", "runs_checkpoint", "runs_call", "runs_blob", "runs_approval", "checkpoints", "checkpoint_writes")


class Database:
    def __init__(self, address: str) -> None:
        self.address = address
        self.connection = psycopg.connect(address, autocommit=True, row_factory=dict_row)
        self.lock = threading.RLock()
        self.codec = ValueCodec(self.load_blobs)
        self._later: list[tuple[str, tuple[Any, ...]]] = []
        self._depth = 0
        self.after_error: Callable[[], None] = lambda: None  # for a statement that fails outside a transaction

    def rows(self, query: Any, *params: Any) -> list[Row]:
        with self._using():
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
        self.rows(change(table, tuple(values)), *values.values(), key)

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

    def warm_up(self) -> None:
        self.connection.execute("; ".join(f"select from {table} limit 0" for table in _TABLES).encode())

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self.lock:
                yield
        except psycopg.Error:
            if not self.lock._is_owned():  # type: ignore[attr-defined]  # else whoever took the lock deals with it
                self.after_error()
            raise

    def load_blobs(self, digests: list[str], new: list[str]) -> dict[str, bytes]:
        """Reads blobs, and pins those that are `new`."""
        with self._using():
            rows = self.connection.execute(_LOAD_BLOBS, {"all": digests, "new": new}, binary=True).fetchall()
        return {row["digest"]: row["data"] for row in rows}

    def _begin(self, statements: Any) -> list[Row]:
        if not statements:
            return []
        if self._depth > 1:
            self._send_later()
        cursor = self.connection.execute(statements, prepare=False)
        cursor.nextset()
        return cursor.fetchall() if cursor.description is not None else []

    def _commit(self) -> None:
        with self.codec.blobs.storing() as parts:
            for at, part in enumerate(parts):
                if at:
                    self._send_later()
                self.later(_STORE_BLOBS, list(part), list(part.values()))
            self._send_later()
            if self.connection.execute("commit").statusmessage != "COMMIT":
                raise psycopg.errors.InFailedSqlTransaction("An earlier statement of the transaction failed.")

    def _send_later(self) -> None:
        if self._later and self._depth:
            waiting, self._later = sorted(self._later, key=lambda it: it[0].startswith("select")), []
            statement: Any = _combined(tuple(query for query, _ in waiting))
            psycopg.RawCursor(self.connection).execute(statement, [param for _, params in waiting for param in params])


@functools.cache
def insertion(table: str, columns: tuple[str, ...]) -> str:
    """The names are ours, never a user's."""
    names = ", ".join(f'"{name}"' for name in columns)
    return f'insert into "{table}" ({names}) values ({", ".join(["%s"] * len(columns))})'


@functools.lru_cache(maxsize=256)
def _combined(queries: tuple[str, ...]) -> str:
    """A select in a WITH clause would not run, so those are the statement's own columns."""
    clauses = [query if query is _STORE_BLOBS else f"w{at} as ({query})" for at, query in enumerate(queries)]
    writes = clauses[: sum(not query.startswith("select") for query in queries)]
    reads, numbers = [f"({query})" for query in queries[len(writes) :]], itertools.count(1)
    whole = f"{'with' if writes else ''} {', '.join(writes)} select {', '.join(reads)}"
    return re.sub("%s", lambda found: f"${next(numbers)}", whole)


@functools.cache
def change(table: str, columns: tuple[str, ...]) -> str:
    """An update of one row, whose id is the last parameter."""
    settings = ", ".join(f'"{name}" = %s' for name in columns)
    return f'update "{table}" set {settings} where id = %s'
