"""Collects the rows of many recordings, so that a few statements store them all."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from forkpoint.store.postgres import notify_channels
from runs import notify
from runs.actions import value_store
from runs.models import Approval, Call, Checkpoint, FileChange, Log, Recording, Run, SentBlobs, StoreWrite
from runs.queries import prepared
from runs.run_files import rows
from runs.spool import endings

_STREAMED = """
update runs_call set partial = it.text from unnest(%s::bigint[], %s::text[]) as it(id, text)
where runs_call.id = it.id and status = 'running' returning 1
"""
_CALL_COLUMNS = [it.attname for it in Call._meta.concrete_fields if it.name not in ("id", "run")]
_RECORDING_COLUMNS = [it.attname for it in Recording._meta.concrete_fields if not it.primary_key]
_DECISION = ["status", "decision", "answer", "reason", "decided_by", "decided_at", "delivered"]


@dataclass
class PendingRows:
    """Each recording adds to it once, so none has to read what waits here."""

    blobs: dict[str, bytes] = field(default_factory=dict)
    new_runs: list[Run] = field(default_factory=list)
    changed_runs: list[dict[str, Any]] = field(default_factory=list)  # the id, and the columns that changed
    recordings: list[Recording] = field(default_factory=list)
    sent_blobs: list[SentBlobs] = field(default_factory=list)
    steps: list[Checkpoint] = field(default_factory=list)
    checkpoints: list[tuple[Any, ...]] = field(default_factory=list)
    writes: list[tuple[Any, ...]] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    streamed: dict[int, str] = field(default_factory=dict)
    approvals: list[Approval] = field(default_factory=list)
    logs: list[Log] = field(default_factory=list)
    store_writes: list[StoreWrite] = field(default_factory=list)
    files: list[FileChange] = field(default_factory=list)
    ended: list[Run] = field(default_factory=list)
    pages: set[str] = field(default_factory=set)  # the groups to wake
    agents: dict[str, str] = field(default_factory=dict)  # the name that each origin has been given
    _call_ids: list[int] = field(default_factory=list)

    def new_call_ids(self) -> Iterator[int]:
        """In rising order. Each draw is larger than the last, and what is left over is never used."""
        while True:
            if not self._call_ids:
                self._call_ids = [*rows.new_ids("runs_call", [*range(len(self.calls) + 8)]).values()][::-1]
            yield self._call_ids.pop()

    def wake(self, run: Run, is_news: bool, has_new_steps: bool) -> None:
        """`is_news` is for more than a step or a call: its status, or a question."""
        if not run._state.adding:
            self.pages |= {notify_channels.run_group(run.id), *[notify_channels.family_group(run.family)] * is_news}
        if is_news or has_new_steps:
            self.pages.add(notify_channels.RUNS)

    def store(self) -> None:
        value_store.store_blobs(self.blobs)
        rows.insert(self.new_runs)
        rows.update(Run, self.changed_runs)
        rows.insert(self.recordings, _RECORDING_COLUMNS)
        rows.insert(self.sent_blobs)
        rows.insert(self.steps)
        rows.add_checkpoints(self.checkpoints)
        rows.add_writes(self.writes)
        rows.insert(self.calls, _CALL_COLUMNS)
        if self.streamed:
            prepared.rows(_STREAMED, [list(self.streamed), list(self.streamed.values())], is_kept=False)
        rows.insert(self.approvals, _DECISION)
        rows.insert(self.logs)
        rows.insert(self.store_writes)
        rows.insert(self.files)
        endings.tidy_up(self.ended)
        notify.pages_changed([*self.pages, *[notify_channels.APPROVALS] * bool(self.approvals)])
