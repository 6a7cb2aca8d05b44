"""Gives a regression test the decisions that people made in the recording, so that it never waits."""

from __future__ import annotations

import threading

from forkpoint.approvals.decisions import ApprovalRequest
from forkpoint.recording.steps import Task
from forkpoint.replay.departures import Departure
from forkpoint.replay.timeline_follower import TimelineFollower
from forkpoint.store.approvals import ApprovalRecord
from forkpoint.store.protocols import Reader
from forkpoint.store.runs import RunRecord


class RecordedDecisions:
    def __init__(self, reader: Reader, run: RunRecord, follower: TimelineFollower) -> None:
        self._codec, self._follower, self._lock = reader.codec, follower, threading.Lock()
        recorded, own = (reader.approvals(str(it), status="decided") for it in (run.parent, run.id))
        used = {(it.decided_at, it.position) for it in own}  # in its earlier turns
        self._unused = [it for it in recorded if (it.decided_at, it.position) not in used]

    def of(self, task: Task, ask: ApprovalRequest) -> ApprovalRecord:
        """The same approval in the recording. If there is none, the test ends."""
        value = self._codec.encoder().view(ask.value)
        with self._lock:
            named = [row for row in self._unused if (row.kind, row.tool) == (ask.kind, ask.tool)]
            found = next((row for row in named if not self._follower.difference(row.value, value)), None)
            if found:
                self._unused.remove(found)
                return found
        change = self._follower.difference(named[0].value, value) if named else None
        what = f"for a decision on {ask.tool or 'its ' + ask.kind}" if ask.kind != "question" else "a question"
        self._follower.leave(task.scope.number, Departure(f"It asks {what} that the recording did not.", change))
        raise AssertionError
