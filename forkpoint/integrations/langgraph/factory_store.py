"""The Store as a factory first saw it, for when the factory is called again.

A fork or a restart must get the graph that the turn began with. So the factory reads what it read then, and its
writes, which the log already has, stay in memory.
"""

from __future__ import annotations

import json
import threading
from collections.abc import Callable
from typing import Any

from langgraph.store.base import Op
from langgraph.store.memory import InMemoryStore

from forkpoint.integrations.langgraph.memory_store import MemoryStore
from forkpoint.integrations.langgraph.store_log import FACTORY
from forkpoint.store import store_views
from forkpoint.store.postgres.connection import Database, Row

_TURN_START = """
select number, store_mark, recorded_by from runs_checkpoint
join unnest(%s::uuid[], %s::int[], %s::int[]) as span(run, first, last)
  on run_id = span.run and number between span.first and span.last
where namespace = '' and step = '' order by number desc limit 1
"""
_FIRST_WRITE = """
select min(id) as id from runs_storewrite where run = %s and task = %s and id <= %s and id > coalesce(
  (select store_mark from runs_checkpoint where run_id = %s and number = %s), 0)
"""


class _Shown:
    def __init__(self, memory: MemoryStore, load: Callable[[MemoryStore], None]) -> None:
        self._memory, self._lock = memory, threading.Lock()
        self._load: Callable[[MemoryStore], None] | None = load

    def batch(self, ops: list[Op]) -> list[Any]:
        return self._loaded().batch(ops)

    async def abatch(self, ops: list[Op]) -> list[Any]:
        return await self._loaded().abatch(ops)

    def _loaded(self) -> MemoryStore:
        with self._lock:
            if self._load:
                self._load(self._memory)
                self._load = None
        return self._memory


def show(store: InMemoryStore, load: Callable[[MemoryStore], None]) -> None:
    """Has `load` fill the Store at its first use. Nothing that is written to it is logged."""
    memory = MemoryStore(store)
    memory.serve_through(_Shown(memory, load))


def load_view(memory: MemoryStore, database: Database, view: store_views.View) -> None:
    memory.restore_rows(database, database.rows(store_views.LATEST, *store_views.arguments(view)))


def turn_start(database: Database, run: str, number: int) -> Row | None:
    """The input checkpoint of the turn that this checkpoint is in."""
    row = database.rows("select inherits, forked_at from runs_run where id = %s", run)[0]
    spans = [*json.loads(row["inherits"]), [run, row["forked_at"] or 0, number]]
    runs, firsts, lasts = zip(*spans, strict=True)
    found = database.rows(_TURN_START, list(runs), list(firsts), [min(last, number) for last in lasts])
    return found[0] if found else None


def view_before(database: Database, start: Row | None) -> store_views.View:
    """The Store as it was before the factory was called for that turn."""
    found = start and database.rows("select * from runs_run where id = %s", start["recorded_by"])
    if not start or not found:
        return []
    run, mark = found[0], start["store_mark"] or 0
    first = database.rows(_FIRST_WRITE, run["id"], FACTORY, mark, run["id"], start["number"] - 1)[0]["id"]
    owner = store_views.owner_of(run["agent"], run["id"], run["forked_at"] is not None)
    return [*(json.loads(run["store_view"]) or []), [owner, first - 1 if first else mark]]
