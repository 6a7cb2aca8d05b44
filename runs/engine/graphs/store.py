"""Keeps the graph's Store in the database as a log of writes, so that it can be rewound.

The user's own `InMemoryStore` object still answers every read, so its index and search work as ever.
"""

from __future__ import annotations

import itertools
import json
import threading
from collections.abc import Iterable
from typing import Any

from langgraph.store.base import BaseStore, GetOp, Op, PutOp
from langgraph.store.memory import InMemoryStore

from .. import store_views
from ..errors import RestoreError
from ..masking import SECRETS
from ..recording.activity import CALLS, INSIDE
from ..recording.database import Row
from ..recording.session import Session
from ..values.blobs import digest


def is_rewound(store: BaseStore | None) -> bool:
    """A Store with a database of its own is left as it is."""
    return store is None or isinstance(store, InMemoryStore)


def attach(session: Session, own: BaseStore | None) -> BaseStore | None:
    if not is_rewound(own):
        return own
    store = own or InMemoryStore()
    log = _Log(session, store)
    session.saver.store = log.marking()
    plain: Any = type(store)

    def batch(self: Any, ops: Iterable[Op]) -> list[Any]:
        use = _Use(session, list(ops))
        if use.recorded is not None:
            return use.recorded
        with log.lock:
            plain.batch(self, log.news())
            log.restore_times(plain.batch)
            return use.kept(log.recorded(use.ops, plain.batch(self, use.ops)))

    async def abatch(self: Any, ops: Iterable[Op]) -> list[Any]:
        use = _Use(session, list(ops))
        if use.recorded is not None:
            return use.recorded
        await plain.abatch(self, log.news())
        log.restore_times(plain.batch)
        return use.kept(log.recorded(use.ops, await plain.abatch(self, use.ops)))

    # The same object, since nodes may use it by its name in their module.
    store.__class__ = type(plain.__name__, (plain,), {"__slots__": (), "batch": batch, "abatch": abatch})
    session.calls.write_again = lambda writes: _write_again(store, writes)
    return store


def _write_again(store: BaseStore, writes: list[list[Any]]) -> None:
    store.batch([_put(*write) for write in writes])


class _Use:
    """One batch of operations by a task.

    A task that runs again to get back into a subgraph finds its own writes already made. So it reads
    what it read then, and writes nothing twice.
    """

    def __init__(self, session: Session, ops: list[Op]) -> None:
        self._database, self._task, self.ops = session.database, session.activity.task(), ops
        self.recorded: list[Any] | None = None
        if not (task := self._task):
            return
        asked = [op.namespace if isinstance(op, PutOp) else op for op in ops]  # a put's key may be a new uuid
        name = digest(ascii([CALLS.get(), asked]).encode())
        with session.activity.lock:
            self._key = next(key for count in itertools.count() if (key := f"{name} {count}") not in task.store_uses)
            task.store_uses[self._key] = ""
        if task.recorded_store_uses is None:
            is_rerun = not task.scope.cells and not session.was_interrupted  # after an answer, LangGraph's rule holds
            task.recorded_store_uses = session.saver.store_uses_of(task.namespace) if is_rerun else {}
        if cell := task.recorded_store_uses.get(self._key):
            task.store_uses[self._key], self.recorded = cell, self._database.decode(cell)

    def kept(self, results: list[Any]) -> list[Any]:
        if self._task:
            self._task.store_uses[self._key] = self._database.encoder().exact(results)
        return results


class _Log:
    def __init__(self, session: Session, store: BaseStore) -> None:
        self._session, self._database, self._store, run = session, session.database, store, session.run
        self.lock = threading.RLock()
        self._owner = store_views.owner_of(run.agent, run.id, run.forked_at is not None)
        self._view = [*(run.store_view or []), [self._owner, store_views.EVERYTHING]]
        self._seen, self._own = 0, set[int]()
        self._applied: list[tuple[PutOp, Row]] = []
        self._has_past = any(last for _, last in run.store_view or [])
        self._reset = self._seed()

    def _seed(self) -> list[PutOp]:
        """What the code puts in its Store as it loads is recorded once. A fork gets that, not today's."""
        now = {_place(item.namespace, item.key): item.value for item in _items(self._store)}
        recorder, encoder = self._session.recorder, self._database.encoder()
        cell = self._database.rows("select store_seed from runs_run where id = %s", recorder.run.id)[0]["store_seed"]
        if self._session.saver.head is None and now:
            cell = encoder.exact(now)
            with recorder.commit(""):
                recorder.set(store_seed=cell)
        self._has_past |= cell is not None
        then = self._database.decode(cell) if cell else {}
        changed = [
            place for place in {**now, **then} if encoder.exact(now.get(place)) != encoder.exact(then.get(place))
        ]
        return [_put(place, then.get(place)) for place in changed]

    def marking(self) -> tuple[str, int | None]:
        return self._owner, 0 if self._has_past else None

    def news(self) -> list[PutOp]:
        """What earlier runs, and those going on beside this one, have written since the last look."""
        with self.lock:
            rows = self._database.rows(store_views.LATEST, *store_views.arguments(self._view, self._seen))
            self._seen = max([self._seen, *(row["id"] for row in rows)])
            others = [row for row in rows if row["id"] not in self._own]
            self._applied = [(op, row) for row in others if (op := self._restored(row))]
            reset, self._reset = self._reset, []
            return [*reset, *(op for op, _ in self._applied)]

    def restore_times(self, batch: Any) -> None:
        applied, self._applied = self._applied, []
        for item, (_, row) in zip(
            batch(self._store, [GetOp(op.namespace, op.key) for op, _ in applied]), applied, strict=True
        ):
            if item:
                item.created_at = item.updated_at = row["created_at"]

    def recorded(self, ops: list[Op], results: list[Any]) -> list[Any]:
        puts, recorder = [op for op in ops if isinstance(op, PutOp)], self._session.recorder
        if puts:
            cells = [None if op.value is None else self._database.encoder().exact(dict(op.value)) for op in puts]
            task = self._session.activity.task()
            for call in INSIDE.get():
                call.stored += [
                    [_place(op.namespace, op.key), cell and self._database.decode(cell), op.index]
                    for op, cell in zip(puts, cells, strict=True)
                ]
            with recorder.commit(""):
                # One writer at a time, so ids commit in order and a mark never gains a write later.
                self._database.rows("select pg_advisory_xact_lock(hashtextextended(%s, 0))", self._owner)
                for op, cell in zip(puts, cells, strict=True):
                    row = {"place": _place(op.namespace, op.key), "value": cell, "index": json.dumps(op.index)}
                    origin = {"owner": self._owner, "run": recorder.run.id, "task": task.namespace if task else ""}
                    self._own.add(self._database.insert("runs_storewrite", **row, **origin))
        return results

    def _restored(self, row: Row) -> PutOp | None:
        """All of an agent's runs share the Store, so one item must not stop them."""
        try:
            return _put(row["place"], row["value"] and self._database.decode(row["value"]), json.loads(row["index"]))
        except RestoreError as error:
            self._session.output.log("note", f"The Store's item {row['place']} is left out. {error}")
            return None


def _items(store: BaseStore) -> list[Any]:
    return store.search((), limit=1 << 60)


def _place(namespace: tuple[str, ...], key: str) -> str:
    return json.dumps([SECRETS.split(part) or part for part in (*namespace, key)])


def _put(place: str, value: Any, index: Any = None) -> PutOp:
    *namespace, key = (part if isinstance(part, str) else SECRETS.join(part) for part in json.loads(place))
    return PutOp(tuple(namespace), key, value, index)
