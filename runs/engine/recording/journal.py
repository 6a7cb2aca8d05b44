"""The calls that a task had finished before it had to start again from its top.

LangGraph reruns a node after an interrupt, and an enclosing node after a fork or a restart. Calls
that the node had made are answered from here, with their result or their error,
so that none is made twice.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, fields

from .activity import Task
from .marks import Slot
from .recorder import Recorder

_EARLIER_CALLS = """
select task, key, gist, status, result, raised, changed, error,
       (id = any(%s) or run_id = %s) and coalesce(result, raised) is not null as answers
from runs_call as call
where (run_id, step) in (select run_id, step from runs_call where id = any(%s))
   or run_id = %s and not exists (
        select from runs_checkpoint as done
        where done.run_id = call.run_id and done.step = call.step and done.recorded_by = call.run_id)
order by id
"""


@dataclass(frozen=True)
class Recorded:
    key: str
    gist: str
    status: str
    result: str | None
    raised: str | None
    changed: str | None
    error: str


def name_in(key: str) -> str:
    """A call's key is its name, a digest of what it asks, and how often that had been asked."""
    return key.rsplit(" ", 2)[0]


class Journal:
    def __init__(self, recorder: Recorder, slots_of: Callable[[str], list[Slot]]) -> None:
        self._recorder, self._slots_of = recorder, slots_of
        self._lock = threading.Lock()
        self._finished: dict[str, dict[str, Recorded]] = {}
        self._known: set[tuple[str, str]] = set()
        self._used: set[tuple[str, str]] = set()

    def read(self) -> None:
        run = self._recorder.run
        rows = self._recorder.database.rows(_EARLIER_CALLS, run.journal, run.id, run.journal, run.id)
        self._finished, self._known, self._used = {}, {(row["task"], row["key"]) for row in rows}, set()
        for row in rows:
            if row["answers"]:
                recorded = Recorded(*(row[field.name] for field in fields(Recorded)))
                self._finished.setdefault(row["task"], {}).setdefault(recorded.key, recorded)

    def answers(self, task: str, key: str) -> bool:
        return key in self._finished.get(task, {})

    def take(self, task: Task, key: str) -> Recorded | None:
        """The same call or, on the way back to a subgraph, the one that was made in its place.

        A clock or a uuid in its arguments comes out differently, but the call has still happened.
        """
        finished = self._finished.get(task.namespace, {})
        with self._lock:
            found = finished.get(key)
            if found is None and (task.namespace, key) not in self._known:
                unused = (it for it in finished.values() if (task.namespace, it.key) not in self._used)
                found = next((it for it in unused if name_in(it.key) == name_in(key)), None)
                found = found if found and self._is_catching_up(task) else None
            if found:
                self._used.add((task.namespace, found.key))
        return found

    def _is_catching_up(self, task: Task) -> bool:
        return any(slot.index not in task.claimed for slot in self._slots_of(task.namespace))
