"""The calls that a task had made before it had to start again from its top.

LangGraph reruns a node after an interrupt, and an enclosing node after a fork, a restart or a crash. Calls that
the node had finished are answered from here, with their result or their error, so that none is made twice.
"""

from __future__ import annotations

import datetime
import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

from forkpoint.recording import volatile_values
from forkpoint.recording.activity import Task
from forkpoint.store.checkpoints import SubgraphCall
from forkpoint.store.postgres.connection import Row
from forkpoint.store.postgres.writer import Recorder

# A call's own process always stores how long it took, so one that stopped with no time was cut short.
_EARLIER_CALLS = """
select *,
       (id = any(%s) or run_id = %s) and coalesce(result, raised) is not null as answers,
       run_id = %s and kind = 'tool' and status = 'stopped' and seconds is null as was_cut
from runs_call as call
where (run_id, step) in (select run_id, step from runs_call where id = any(%s))
   or run_id = %s and not exists (
        select from runs_checkpoint as done
        where done.run_id = call.run_id and done.step = call.step and done.recorded_by = call.run_id)
order by id
"""


@dataclass(frozen=True)
class CallRecord:
    id: int
    key: str
    gist: str
    status: str
    request: str
    result: str | None
    raised: str | None
    changed: str | None
    error: str
    source: str
    original: int
    match: str
    code: str
    given: str | None
    stored: str | None
    is_whole: bool
    reads: str | None
    writes: str | None
    ran_graph: bool | None
    only_delegated: bool
    run_id: Any
    checkpoint: int
    created_at: datetime.datetime

    @classmethod
    def of(cls, row: Row) -> CallRecord:
        row = {**row, "original": row["original"] or row["id"]}
        return cls(*(row[field.name] for field in fields(cls)))


def name_in(key: str) -> str:
    """A call's key is its name, a digest of what it asks, and how often that had been asked."""
    return key.rsplit(" ", 2)[0]


class Journal:
    def __init__(self, recorder: Recorder, slots_of: Callable[[str], list[SubgraphCall]]) -> None:
        self._recorder, self._database, self._slots_of = recorder, recorder.database, slots_of
        self._lock = threading.Lock()
        self._finished: dict[str, dict[str, CallRecord]] = {}
        self._cut: dict[str, list[CallRecord]] = {}
        self._known: set[tuple[str, str]] = set()
        self._used: set[tuple[str, str]] = set()
        self._follows_an_answer = False

    def read(self, follows_an_answer: bool) -> None:
        run = self._recorder.run
        with self._recorder.commit(""):  # these only enclosed what a dropped process was waiting for
            query = "update runs_call set status = 'stopped', seconds = 0 where run_id = %s and status = 'running'"
            self._database.rows(query, run.id)
        rows = self._database.rows(_EARLIER_CALLS, run.journal, run.id, run.id, run.journal, run.id)
        self._finished, self._cut = defaultdict(dict), defaultdict(list)
        self._known, self._used = {(row["task"], row["key"]) for row in rows}, set()
        self._follows_an_answer = follows_an_answer
        for row in rows:
            recorded = CallRecord.of(row)
            if row["answers"]:
                self._finished[row["task"]].setdefault(recorded.key, recorded)
            elif row["was_cut"]:
                self._cut[row["task"]].append(recorded)

    def answers(self, task: str, key: str) -> bool:
        return key in self._finished.get(task, {})

    def knows(self, task: Task, key: str) -> bool:
        """Whether that call had begun."""
        return (task.place, key) in self._known

    def take(self, task: Task, key: str, content: Any, is_exact: bool) -> CallRecord | None:
        """The same call, or the one that was made in its place.

        A clock or a uuid in its arguments comes out differently, but the call has still happened. On the way
        back to a subgraph so has any other. A call that `is_exact` is the same each time, and has no stand-in.
        """
        with self._lock:
            found = self._finished.get(task.place, {}).get(key)
            if found is None and not is_exact and (others := self._unused(task, key, self._answers_of(task))):
                now = self._database.look(content)
                alike = (
                    it
                    for it in others
                    if volatile_values.VolatileMatcher(it.created_at).is_alike(
                        self._database.read(it.request).json(), now
                    )
                )
                found = next(alike, None) or (others[0] if self.slots_ahead(task) else None)
            if found:
                self._used.add((task.place, found.key))
        return found

    def doubts(self, task: Task, key: str, is_exact: bool) -> list[CallRecord]:
        """The earlier tool calls that this one may repeat: those cut short, or one with other arguments."""
        cut = self._cut.get(task.place, [])
        with self._lock:
            found = [it for it in cut if it.key == key]
            if not found and not is_exact:
                finished = [] if self._follows_an_answer else self._answers_of(task)
                found = self._unused(task, key, sorted([*cut, *finished], key=lambda it: it.id))[:1]
            self._used.update((task.place, it.key) for it in found)
        return found

    def _answers_of(self, task: Task) -> list[CallRecord]:
        return list(self._finished.get(task.place, {}).values())

    def _unused(self, task: Task, key: str, calls: list[CallRecord]) -> list[CallRecord]:
        """For a call that is new to the task, those of its name that have not been asked for again."""
        if (task.place, key) in self._known:
            return []
        return [it for it in calls if name_in(it.key) == name_in(key) and (task.place, it.key) not in self._used]

    def slots_ahead(self, task: Task) -> list[SubgraphCall]:
        """The graphs that the task had called, and is on its way back into."""
        slots = [] if task.scope.is_new else self._slots_of(task.namespace)
        return [slot for slot in slots if slot.index not in task.claimed]
