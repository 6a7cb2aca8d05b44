"""The Store as a factory first saw it, for when the factory is called again.

A fork or a restart must get the graph that the turn began with. So the factory reads what it read then, and its
writes, which the log already has, stay in memory.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from langgraph.store.base import Op
from langgraph.store.memory import InMemoryStore

from forkpoint.errors import NotFoundError
from forkpoint.integrations.langgraph.memory_store import MemoryStore
from forkpoint.integrations.langgraph.store_log import FACTORY
from forkpoint.store import store_views
from forkpoint.store.protocols import Reader
from forkpoint.store.runs import Span, TimelineRow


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


def load_view(memory: MemoryStore, reader: Reader, view: store_views.View) -> None:
    memory.restore_rows(reader.codec, reader.store_items(view))


def turn_start(reader: Reader, run: str, number: int) -> TimelineRow | None:
    """The input checkpoint of the turn that this checkpoint is in."""
    return reader.last_top_row(reader.run(run).spans(number), is_input=True)


def view_before(reader: Reader, start: TimelineRow | None) -> store_views.View:
    """The Store as it was before the factory was called for that turn."""
    try:
        run = reader.run(start.recorded_by) if start else None
    except NotFoundError:
        run = None
    if start is None or run is None:
        return []
    last, before = start.store_mark or 0, reader.timeline([Span(run.id, start.number - 1, start.number - 1)])
    writes = reader.store_writes(run.id, before[0].store_mark or 0 if before else 0, last, FACTORY)
    first = next((write.id for write in writes if write.task == FACTORY), None)
    return [*(run.store_view or []), [run.store_owner, first - 1 if first else last]]
