"""Gives a regression test the decisions that people made in the recording, so that it never waits."""

from __future__ import annotations

from dataclasses import replace

from forkpoint.approvals.decisions import ApprovalRequest
from forkpoint.recording.steps import Task
from forkpoint.replay.departures import Departure
from forkpoint.replay.timeline_follower import TimelineFollower
from forkpoint.store.approvals import ApprovalRecord, GivenDecision
from forkpoint.text import storable
from forkpoint.values.codec import ValueCodec
from forkpoint.values.diff import ValueChange


class RecordedDecisions:
    def __init__(self, codec: ValueCodec, follower: TimelineFollower) -> None:
        self._codec, self._follower, self._recorded = codec, follower, follower.questions

    def of(self, task: Task, ask: ApprovalRequest, is_agents_own: bool) -> GivenDecision:
        """The same approval in the recording. The test ends if there is none, or with the last that is awaited."""
        with self._recorded.lock:
            named = [row for row in self._recorded.unused if (row.kind, row.tool) == (ask.kind, ask.tool)]
            found = next((row for row in named if not self._difference(row, ask)), None)
            if found:
                self._recorded.unused.remove(found)
        if found is None:
            what = f"for a decision on {ask.tool or 'its ' + ask.kind}" if ask.kind != "question" else "a question"
            change = self._difference(named[0], ask) if named else None
            self._follower.leave(task.scope.number, Departure(f"It asks {what} that the recording did not.", change))
            raise AssertionError
        if found.status == "decided":
            return GivenDecision.like(found)
        self._follower.reach_awaited()
        return replace(GivenDecision.like(found), status="withdrawn")  # so that nobody is told of it

    def _difference(self, recorded: ApprovalRecord, ask: ApprovalRequest) -> ValueChange | None:
        """Of the agent's own question, also in what a person is told and may decide."""
        view = self._codec.encoder().view
        change = self._follower.difference(recorded.value, view(ask.value))
        if change or not (ask.tool and recorded.is_agents_own):
            return change
        then = {"allowed decisions": sorted(recorded.allows), "description": recorded.description}
        now = {"allowed decisions": sorted(ask.allows), "description": storable(ask.description)}
        return self._follower.difference(view(then), view(now))
