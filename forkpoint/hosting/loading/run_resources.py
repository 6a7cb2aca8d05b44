"""What Forkpoint supplies when it opens an agent: ids, the Store's items, and the checkpoints so far."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from dataclasses import dataclass

from langgraph.store.memory import InMemoryStore

from forkpoint.integrations.langgraph import factory_store, store_log
from forkpoint.integrations.langgraph.graph_session import GraphSession
from forkpoint.integrations.langgraph.memory_store import MemoryStore
from forkpoint.store.protocols import Reader
from forkpoint.store.runs import RunRecord, TimelineRow
from forkpoint.values.codec import ValueCodec


@dataclass(frozen=True)
class Recorded:
    """Of a run whose family the user's own program recorded."""

    recipe: str  # a cell
    codec: ValueCodec
    is_test: bool
    has_recorded_code: bool


@dataclass(frozen=True)
class RunResources:
    thread: str
    run_id: str  # empty if there is no run
    fill: Callable[[InMemoryStore], object]  # prepares the Store that a factory gets
    session: GraphSession | None = None
    recorded: Recorded | None = None


def for_check(reader: Reader, run: RunRecord, row: TimelineRow) -> RunResources:
    """For checking a fork from this row."""

    def load(memory: MemoryStore) -> None:
        start = factory_store.turn_start(reader, row.run, row.number)
        factory_store.load_view(memory, reader, factory_store.view_before(reader, start))

    return RunResources(run.family, run.id, lambda given: factory_store.show(given, load), None, _recorded(reader, run))


def for_run(session: GraphSession) -> RunResources:
    run, reader, head = session.run, session.reader, session.timeline.head
    recorded = _recorded(reader, run)
    if head is None and run.parent:  # a strict replay starts again from the parent's input
        start = factory_store.turn_start(reader, run.parent, 0)
    elif head is None or reader.pending_input(run.id):
        run_id = _turn_id(run, 0 if head is None else head + 1)
        return RunResources(run.family, run_id, lambda given: store_log.attach(session, given), session, recorded)
    else:
        start = factory_store.turn_start(reader, run.id, head)

    def load(memory: MemoryStore) -> None:
        factory_store.load_view(memory, reader, factory_store.view_before(reader, start))

    run_id = _turn_id(run, start.number if start else 0)
    return RunResources(run.family, run_id, lambda given: factory_store.show(given, load), session, recorded)


def _recorded(reader: Reader, run: RunRecord) -> Recorded | None:
    return Recorded(run.recipe, reader.codec, run.replay.is_test, bool(run.recorded_code)) if run.recipe else None


def _turn_id(run: RunRecord, start: int) -> str:
    """The run's own id. A later turn gets another, as on LangGraph's server. A replay stands for the recorded run."""
    own = run.parent if run.replay.is_test and run.parent else run.id
    return own if start <= (run.forked_at or 0) else str(uuid.uuid5(uuid.UUID(own), str(start)))
