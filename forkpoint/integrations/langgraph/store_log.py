"""Keeps the graph's Store in the database as a log of writes, so that it can be rewound.

The user's own `InMemoryStore` object still answers every read, so its index and search work as ever.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from langgraph.store.base import BaseStore, GetOp, Op, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from forkpoint.integrations.langgraph import store_uses
from forkpoint.integrations.langgraph.graph_session import GraphSession
from forkpoint.integrations.langgraph.memory_store import MemoryStore, place_of, put_at
from forkpoint.recording.context import left_alone
from forkpoint.recording.outside_effects import MOST_NOTES
from forkpoint.store import store_views
from forkpoint.store.protocols import PagesToWake
from forkpoint.store.runs import RunFacts

FACTORY = "factory"  # the task of a write that was made before the graph started
_MAY_LACK = "A fork has only the items that the program read or wrote in this run. The real Store may have more."


def is_rewound(store: BaseStore | None) -> bool:
    """A Store with a database of its own is left as it is."""
    return store is None or isinstance(store, InMemoryStore)


def attach(session: GraphSession, own: BaseStore | None) -> BaseStore | None:
    """Makes this Store the run's: it has what the log has, and its writes are logged."""
    if not is_rewound(own) or isinstance(getattr(own, "served_by", None), _Logged):
        return own
    store: Any = own or InMemoryStore()
    logged = _Logged(session, MemoryStore(store))
    logged.memory.serve_through(logged)
    session.timeline.store_owner, session.timeline.store_mark = logged.log.marking()
    session.calls.write_again, session.calls.read_again = logged.write_again, logged.read_again
    return store  # type: ignore[no-any-return]


class _Logged:
    """Answers the operations on a run's Store."""

    def __init__(self, session: GraphSession, memory: MemoryStore) -> None:
        self._session, self.memory, self.log = session, memory, _Log(session, memory)

    def batch(self, ops: list[Op]) -> list[Any]:
        return self._batch(ops, self.memory.batch)

    async def abatch(self, ops: list[Op]) -> list[Any]:
        use = _Use(self._session, ops)
        if use.recorded is not None:
            return use.recorded
        self.log.catch_up()
        return use.kept(self.log.recorded(ops, await self.memory.abatch(ops)))

    def write_again(self, writes: list[list[Any]]) -> None:
        """Makes the writes of a call whose result is reused."""
        self._batch([put_at(*write) for write in writes], self.memory.restore)

    def read_again(self, asked: str) -> list[Any]:
        """What a recorded call would find now. `asked` is the cell of its operation."""
        op = self._session.codec.decode(asked)
        with self.log.lock, left_alone():
            self.log.catch_up()
            (result,) = self.memory.batch([op])
        store_uses.note_reads(self._session.codec, [op], [result])
        return [store_uses.found_in(result)]

    def _batch(self, ops: list[Any], apply: Callable[[list[Any]], list[Any]]) -> list[Any]:
        use = _Use(self._session, ops)
        if use.recorded is not None:
            return use.recorded
        with self.log.lock:
            self.log.catch_up()
            return use.kept(self.log.recorded(ops, apply(ops)))


class _Use:
    """One batch of operations by a task.

    A task that runs again to get back into a subgraph finds its own writes already made. So it reads
    what it read then, and writes nothing twice.
    """

    def __init__(self, session: GraphSession, ops: list[Op]) -> None:
        self._session, self._codec, self._task, self.ops = session, session.codec, session.activity.task(), ops
        self.recorded: list[Any] | None = None
        if not (task := self._task):
            return
        self._key = store_uses.next_key(session, task, ops)
        if task.recorded_store_uses is None:
            is_rerun = not task.scope.cells and not session.was_interrupted  # after an answer, LangGraph's rule holds
            task.recorded_store_uses = session.reader.store_uses(session.run.id, task.namespace) if is_rerun else {}
        if cell := task.recorded_store_uses.get(self._key):
            task.store_uses[self._key], self.recorded = cell, self._codec.decode(cell)

    def kept(self, results: list[Any]) -> list[Any]:
        store_uses.note_reads(self._codec, self.ops, results)
        if self._task:
            self._task.store_uses[self._key] = self._codec.encoder().exact(results)
        if self._task and self._session.run.recipe is not None:
            noted = self._task.noted_effects.setdefault(("note", "the Store"), set())
            for doubt in map(_doubt, self.ops, results):
                if doubt and doubt not in noted and len(noted) < MOST_NOTES:
                    noted.add(doubt)
                    self._session.output.log("note", f"The step {doubt}. {_MAY_LACK}")
        return results


def _doubt(op: Op, result: Any) -> str | None:
    """What a fork of a recorded program did, if the program's own Store might have answered otherwise."""
    if isinstance(op, GetOp):
        return None if result else f"found nothing at {'/'.join(map(str, (*op.namespace, op.key)))}"
    if isinstance(op, SearchOp):
        return f"searched {'/'.join(map(str, op.namespace_prefix)) or 'the whole Store'}"
    return None if isinstance(op, PutOp) else "listed the namespaces"


class _Log:
    def __init__(self, session: GraphSession, memory: MemoryStore) -> None:
        self._session, self._codec, self._memory, run = session, session.codec, memory, session.run
        self.lock = threading.RLock()
        self._owner = run.store_owner
        self._view = [*(run.store_view or []), [self._owner, store_views.EVERYTHING]]
        self._seen, self._own = 0, set[int]()
        self._has_past = any(last for _, last in run.store_view or [])
        self._reset = self._seed()

    def _seed(self) -> list[PutOp]:
        """What the code puts in its Store as it loads is recorded once. A fork gets that, not today's."""
        now = {place_of(item.namespace, item.key): item.value for item in self._memory.items()}
        writer, encoder = self._session.writer, self._codec.encoder()
        cell = self._session.reader.run(writer.run.id).store_seed
        if self._session.timeline.head is None and now:
            cell = encoder.exact(now)
            with writer.commit(PagesToWake.NOBODY):
                writer.add_facts(RunFacts(store_seed=cell))
        self._has_past |= cell is not None
        then = self._codec.decode(cell) if cell else {}
        changed = [
            place for place in {**now, **then} if encoder.exact(now.get(place)) != encoder.exact(then.get(place))
        ]
        return [put_at(place, then.get(place)) for place in changed]

    def marking(self) -> tuple[str, int | None]:
        return self._owner, 0 if self._has_past else None

    def catch_up(self) -> None:
        """Applies what earlier runs, and those going on beside this one, have written since the last look."""
        with self.lock:
            rows = self._session.reader.store_items(self._view, self._seen)
            self._seen = max([self._seen, *(row.id for row in rows)])
            reset, self._reset = self._reset, []
            self._memory.restore(reset)
            for problem in self._memory.restore_rows(self._codec, [it for it in rows if it.id not in self._own]):
                self._session.output.log("note", problem)

    def recorded(self, ops: list[Op], results: list[Any]) -> list[Any]:
        puts, writer = [op for op in ops if isinstance(op, PutOp)], self._session.writer
        if puts:
            task = self._session.activity.task()
            origin = task.namespace if task else "" if self._session.activity.root else FACTORY
            writes = store_uses.noted_writes(self._codec, puts, origin)
            with writer.commit(PagesToWake.NOBODY):
                self._own.update(writer.add_store_writes(self._owner, writes))
        return results
