"""What Forkpoint supplies when it opens an agent: ids, the Store's items, and the checkpoints so far."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from langgraph.store.memory import InMemoryStore

from forkpoint.integrations.langgraph import factory_store, store_log
from forkpoint.integrations.langgraph.memory_store import MemoryStore
from forkpoint.store import store_views
from forkpoint.store.postgres.connection import Database

if TYPE_CHECKING:
    from forkpoint.recording.session import Session
    from forkpoint.store.postgres.writer import RunRow


@dataclass(frozen=True)
class RunResources:
    thread: str
    run_id: str  # empty if there is no run
    fill: Callable[[InMemoryStore], object]  # prepares the Store that a factory gets
    session: Session | None = None


def without_run(address: str, agent: str) -> RunResources:
    """For describing an agent or importing its threads. A factory sees the Store that a new run would."""

    def load(memory: MemoryStore) -> None:
        database = Database(address)
        with database.connection:
            factory_store.load_view(
                memory, database, [[store_views.owner_of(agent, None, False), store_views.EVERYTHING]]
            )

    return RunResources("", "", lambda given: factory_store.show(given, load))


def for_check(database: Database, run: RunRow, checkpoint: int) -> RunResources:
    """For checking a fork from the timeline's row with this id."""

    def load(memory: MemoryStore) -> None:
        row = database.rows("select run_id, number from runs_checkpoint where id = %s", checkpoint)[0]
        start = factory_store.turn_start(database, str(row["run_id"]), row["number"])
        factory_store.load_view(memory, database, factory_store.view_before(database, start))

    return RunResources(run.family, run.id, lambda given: factory_store.show(given, load))


def for_run(session: Session) -> RunResources:
    run, database, head = session.run, session.database, session.saver.head
    if head is None and run.parent:  # a strict replay starts again from the parent's input
        start = factory_store.turn_start(database, run.parent, 0)
    elif head is None or session.pending_input():
        run_id = _turn_id(run, 0 if head is None else head + 1)
        return RunResources(run.family, run_id, lambda given: store_log.attach(session, given), session)
    else:
        start = factory_store.turn_start(database, run.id, head)

    def load(memory: MemoryStore) -> None:
        factory_store.load_view(memory, database, factory_store.view_before(database, start))

    run_id = _turn_id(run, start["number"] if start else 0)
    return RunResources(run.family, run_id, lambda given: factory_store.show(given, load), session)


def _turn_id(run: RunRow, start: int) -> str:
    """The run's own id. A later turn gets another, as on LangGraph's server. A replay stands for the recorded run."""
    own = run.parent if run.replay.is_test and run.parent else run.id
    return own if start <= (run.forked_at or 0) else str(uuid.uuid5(uuid.UUID(own), str(start)))
