"""Bytes, stored once under their digest.

A process never sends a blob twice, so each one that it knows must outlast its database session. A blob that it
inserts names that session, and one that it finds already there gets a pin. `runs.space.sweeping` spares both.
"""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from forkpoint.errors import NotFoundError
from forkpoint.values.unchanged_items import UnchangedItems

if TYPE_CHECKING:
    from psycopg import Connection

Fetch = Callable[[Sequence[str]], dict[str, bytes]]

STATEMENT_BYTES = 32 << 20  # PostgreSQL takes no more than 1 GB at once
# WITH clauses for the statement that ends a transaction. They take the digests and the bytes.
STORE = (
    "sent as (select %s::text[] as digests),"
    " new_blobs as (insert into runs_blob (digest, data) select unnest(digests), unnest(%s::bytea[]) from sent"
    " on conflict do nothing returning 1),"
    " pin as (insert into runs_pin (digests) select digests from sent"
    " where cardinality(digests) > (select count(*) from new_blobs))"
)
_FETCH = (
    "with pin as (insert into runs_pin (digests) select %(new)s::text[] where cardinality(%(new)s::text[]) > 0)"
    " select digest, data from runs_blob where digest = any(%(all)s)"
)


def complete(found: dict[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    if not found.keys() >= set(keys):
        raise NotFoundError("This value is no longer stored. Its run may have been deleted.")
    return found


def digest(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


class Blobs:
    """New blobs wait in memory so that they commit with the row that refers to them."""

    def __init__(self, connection: Connection[Any], lock: threading.RLock) -> None:
        self._connection = connection
        self._connection_lock = lock
        self._lock = threading.Lock()
        self._stored: set[str] = set()
        self.members: dict[tuple[type, str], str] = {}  # the cells of enums' members
        self.unchanged = UnchangedItems()  # its cells name blobs that were put here
        self._waiting: dict[str, bytes] = {}

    def put(self, data: bytes | memoryview) -> str:
        key = digest(data)
        if key not in self._stored:
            with self._lock:
                self._waiting[key] = bytes(data)
        return key

    def fetch(self, keys: Sequence[str]) -> dict[str, bytes]:
        with self._connection_lock:
            with self._lock:
                found = {key: self._waiting[key] for key in keys if key in self._waiting}
            if missing := [key for key in keys if key not in found]:
                asked = {"all": missing, "new": [key for key in missing if key not in self._stored]}
                rows = self._connection.execute(_FETCH, asked, binary=True).fetchall()
                found.update((row["digest"], row["data"]) for row in rows)
                self._stored.update(row["digest"] for row in rows)
        return complete(found, keys)

    @contextmanager
    def storing(self) -> Iterator[list[dict[str, bytes]]]:
        """What the block is to commit, in a part for each statement. If it fails, they wait for the next one."""
        with self._lock:
            waiting = dict(self._waiting)
        keys = sorted(waiting)  # in one order for every run, or two that store the same values would deadlock
        parts: list[dict[str, bytes]] = []
        room = 0
        for key in keys:
            if room <= 0:
                parts.append({})
                room = STATEMENT_BYTES
            parts[-1][key] = waiting[key]
            room -= len(waiting[key])
        yield parts
        with self._lock:
            self._stored.update(keys)
            for key in keys:
                self._waiting.pop(key, None)
