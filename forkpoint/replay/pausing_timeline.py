"""The timeline of a run that can pause at a checkpoint, and be compared with its parent's."""

from __future__ import annotations

from contextlib import suppress

from forkpoint.approvals.conditional_breakpoint import ConditionalBreakpoint
from forkpoint.approvals.pause_gate import COMPILED_BREAKPOINT, PauseGate, stop_due
from forkpoint.recording.output import OutputRecorder
from forkpoint.recording.timeline import NewCheckpoint, Snapshot, TimelineRecorder
from forkpoint.replay.timeline_follower import TimelineFollower
from forkpoint.store.protocols import PagesToWake, Writer
from forkpoint.text import storable


class PausingTimelineRecorder(TimelineRecorder):
    def __init__(self, writer: Writer, output: OutputRecorder, gate: PauseGate, follower: TimelineFollower) -> None:
        super().__init__(writer, output)
        self._gate, self._follower = gate, follower
        self._breakpoint, self._expression = ConditionalBreakpoint(writer), ""

    def add(self, new: NewCheckpoint) -> None:
        """Returns when the scope may take its next step."""
        snapshot, scope = new.snapshot, new.snapshot.scope
        goes_on, tried, turned = bool(snapshot.info.next or scope.task), None, None
        with suppress(
            Exception
        ):  # Tried before the run's row is locked. The commit tries again, and deals with errors.
            turned, tried = self._turned(snapshot, known := self._expression), known
        with self._writer.commit(PagesToWake.RUN_AND_LIST) as controls:
            if controls.break_when != tried:
                self._expression, turned = controls.break_when, self._turned(snapshot, controls.break_when)
            due = turned or stop_due(snapshot.info.next, controls)
            due = due or (COMPILED_BREAKPOINT if snapshot.is_breakpoint else stop_due([], controls))
            info = self._write(new, storable(due) if due is not None and goes_on else None)
            if info.number is not None:
                self._follower.reach(info.number)
        self._advance(new, info)
        self._follower.stop_if_due()
        if info.number is not None and goes_on:
            self._gate.reach(scope, controls, turned)

    def _turned(self, snapshot: Snapshot, expression: str) -> str | None:
        return self._breakpoint.stop_due(expression, snapshot.scope, snapshot.info) if snapshot.shown else None
