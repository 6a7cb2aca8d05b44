"""A regression test never waits for a person: what people decided in the recording is decided again."""

from __future__ import annotations

import threading

from forkpoint.approvals.decisions import ApprovalRequest
from forkpoint.recording.activity import Task
from forkpoint.replay.departures import Departure
from forkpoint.replay.timeline_follower import TimelineFollower
from forkpoint.store.postgres.connection import Row
from forkpoint.store.postgres.writer import Recorder

_DECIDED = """
select * from runs_approval where run_id = %s and status = 'decided' order by created_at, position
"""
_COPIED = ("status", "decision", "answer", "reason", "decided_by", "decided_at")


class RecordedDecisions:
    def __init__(self, recorder: Recorder, follower: TimelineFollower) -> None:
        self._database, self._follower, self._lock = recorder.database, follower, threading.Lock()
        self._unused = self._database.rows(_DECIDED, recorder.run.parent)
        for row in self._database.rows(_DECIDED, recorder.run.id):  # in its earlier turns
            self._unused = [
                it for it in self._unused if (it["decided_at"], it["position"]) != (row["decided_at"], row["position"])
            ]

    def of(self, task: Task, ask: ApprovalRequest) -> Row:
        """The columns of the decision. If there is none, the test ends."""
        value = self._database.encoder().view(ask.value)
        with self._lock:
            named = [row for row in self._unused if (row["kind"], row["tool"]) == (ask.kind, ask.tool)]
            found = next((row for row in named if not self._follower.difference(row["value"], value)), None)
            if found:
                self._unused.remove(found)
                return {name: found[name] for name in _COPIED}
        change = self._follower.difference(named[0]["value"], value) if named else None
        what = f"for a decision on {ask.tool or 'its ' + ask.kind}" if ask.kind != "question" else "a question"
        self._follower.leave(task.scope.number, Departure(f"It asks {what} that the recording did not.", change))
        raise AssertionError
