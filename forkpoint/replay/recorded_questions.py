"""The approvals of a recording that its regression test has not asked for yet."""

from __future__ import annotations

import threading

from forkpoint.cached_attribute import cached_property
from forkpoint.store.approvals import ApprovalRecord, awaited_in
from forkpoint.store.protocols import Reader
from forkpoint.store.runs import RunRecord


class RecordedQuestions:
    def __init__(self, reader: Reader, run: RunRecord) -> None:
        self._reader, self._run, self.lock = reader, run, threading.RLock()

    @cached_property
    def unused(self) -> list[ApprovalRecord]:
        """Those that were decided, and those that the recording ends by waiting for."""
        recorded, own = (self._reader.approvals(str(it)) for it in (self._run.parent, self._run.id))
        recorded = [it for it in recorded if it.head >= (self._run.forked_at or 0)]  # it may start at a later turn
        used = {(it.decided_at, it.position) for it in own if it.status == "decided"}  # in its earlier turns
        decided = [it for it in recorded if it.status == "decided" and (it.decided_at, it.position) not in used]
        return [*decided, *(awaited_in(recorded) if self._run.replay.until is None else ())]

    def awaited(self) -> list[ApprovalRecord]:
        with self.lock:
            return [it for it in self.unused if it.status == "pending"]

    def left_out(self, first: int, end: int, passed_over: list[str]) -> ApprovalRecord | None:
        """One of the agent's own between those checkpoints. What is inside a reused call is not asked again."""
        with self.lock:
            found = (it for it in self.unused if it.is_agents_own and not it.inside and first <= it.head < end)
            return next((it for it in found if not any(task in it.task for task in passed_over)), None)
