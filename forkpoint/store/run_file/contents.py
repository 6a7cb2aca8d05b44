"""All that a file holds, in memory."""

from __future__ import annotations

import bisect
import datetime
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from forkpoint.store.files import FileChange
from forkpoint.store.run_file.records import (
    AgentPlace,
    Header,
    SavedApproval,
    SavedCacheEvent,
    SavedCall,
    SavedCheckpoint,
    SavedNote,
    SavedRow,
    SavedRun,
    SavedStoreWrite,
    SavedWrites,
    TestPlan,
)
from forkpoint.store.runs import LogEntry
from forkpoint.values import blobs
from forkpoint.values.cells import Cells
from forkpoint.values.stored_value import Value

_INHERITED = ["agent", "kind", "title", "input", "family", "approve", "required", "executor"]
_INHERITED += ["stream_tokens", "store_seed", "graphs", "label", "overrides", "sandbox_kind", "given_paths"]
_INHERITED += ["sees_direct_calls"]


class Turn(NamedTuple):
    """One after a run's first."""

    run: str
    after: int  # the checkpoint before it
    given: Value


@dataclass
class RunContents:
    run: SavedRun
    rows: dict[int, SavedRow] = field(default_factory=dict)  # by number
    checkpoints: dict[tuple[str, str], SavedCheckpoint] = field(default_factory=dict)  # by namespace and id
    writes: dict[tuple[str, str], dict[str, SavedWrites]] = field(default_factory=dict)  # the same, and then by task
    calls: dict[int, SavedCall] = field(default_factory=dict)
    approvals: dict[str, SavedApproval] = field(default_factory=dict)
    logs: list[LogEntry] = field(default_factory=list)
    notes: dict[int, SavedNote] = field(default_factory=dict)
    store_writes: list[SavedStoreWrite] = field(default_factory=list)
    cache_events: list[SavedCacheEvent] = field(default_factory=list)
    file_changes: list[FileChange] = field(default_factory=list)
    pending: str | None = None  # while it runs: a turn's input, until its first checkpoint

    def add(self, record: object) -> None:
        """It takes the place of an earlier record of the same thing."""
        match record:
            case SavedRow():
                self.rows[record.number] = record
            case SavedCheckpoint():
                self.checkpoints[record.namespace, record.id] = record
            case SavedWrites():
                self.writes.setdefault((record.namespace, record.checkpoint), {})[record.task] = record
            case SavedCall():
                self.calls[record.id] = record
            case SavedApproval():
                self.approvals[record.id] = record
            case SavedNote():
                self.notes[record.number] = record
            case LogEntry():
                self.logs.append(record)
            case SavedStoreWrite():
                self.store_writes.append(record)
            case SavedCacheEvent():
                self.cache_events.append(record)
            case FileChange():
                self.file_changes.append(record)


@dataclass
class RunFile:
    header: Header
    agent: AgentPlace
    test: TestPlan | None = None
    runs: dict[str, RunContents] = field(default_factory=dict)  # a parent before its forks
    blobs: dict[str, bytes] = field(default_factory=dict)

    @property
    def main(self) -> RunContents:
        return self.runs[self.header.run]

    def fetch(self, digests: Sequence[str]) -> dict[str, bytes]:
        return blobs.complete({it: self.blobs[it] for it in digests if it in self.blobs}, digests)

    def put(self, data: bytes) -> str:
        self.blobs[digest := blobs.digest(data)] = data
        return digest

    def read(self, cell: str) -> Value:
        return Value.parse(cell, Cells(self.fetch))

    def line(self, run: str) -> list[RunContents]:
        """The run, its parent, and so on."""
        found = [self.runs[run]]
        while parent := found[-1].run.parent:
            found.append(self.runs[parent])
        return found

    def timeline(self, run: str) -> list[SavedRow]:
        saved = self.runs[run].run
        spans = saved.record().spans(-1 if saved.head is None else saved.head)
        return [self.runs[holder].rows[at] for holder, first, last in spans for at in range(first, last + 1)]

    def turns(self, run: str) -> list[Turn]:
        """Its own, but for the first."""
        pairs = (pair.entries() for _, pair in self.read(self.runs[run].run.turns).entries())
        return [Turn(run, after.scalar, given) for (_, after), (_, given) in pairs]

    def new_fork(self, parent: str, number: int, id: str, created_at: datetime.datetime) -> RunContents:
        """Adds a run with no records of its own yet."""
        old = self.runs[parent].run
        row = self.timeline(parent)[number]
        spans = old.record().spans(number - 1)
        fresh: dict[str, Any] = {name: getattr(old, name) for name in _INHERITED}
        self.runs[id] = RunContents(
            SavedRun(
                **fresh,
                **old.settings_at(number),
                id=id,
                parent=parent,
                forked_at=number,
                head=number,
                status="running",
                inherits=[(run, first, last) for run, first, last in spans if first < number],
                store_view=[*self.runs[row.run].run.store_view, (row.run, row.store_mark or 0)],
                sandbox_from=None if old.sandbox_from is None else min(old.sandbox_from, number),
                created_at=created_at,
            )
        )
        return self.runs[id]

    def calls(self) -> list[SavedCall]:
        return sorted((call for it in self.runs.values() for call in it.calls.values()), key=lambda call: call.id)

    def store_writes(self) -> list[SavedStoreWrite]:
        return sorted((write for it in self.runs.values() for write in it.store_writes), key=lambda write: write.id)

    def renumber(self, calls: dict[int, int], store_writes: dict[int, int]) -> None:
        """Gives each call and each write to the Store a new id. The writes must keep their order."""
        known = sorted(store_writes)

        def mark(old: int) -> int:
            return store_writes[known[at - 1]] if (at := bisect.bisect(known, old)) else 0

        for it in self.runs.values():
            _renumber_calls(it, calls)
            it.store_writes = [replace(write, id=store_writes[write.id]) for write in it.store_writes]
            it.run.store_view = [(owner, mark(last)) for owner, last in it.run.store_view]
            it.rows = {
                at: replace(row, store_mark=row.store_mark and mark(row.store_mark)) for at, row in it.rows.items()
            }

    def number_from_one(self) -> None:
        calls = {it.id: at for at, it in enumerate(self.calls(), 1)}
        self.renumber(calls, {it.id: at for at, it in enumerate(self.store_writes(), 1)})


def _renumber_calls(contents: RunContents, new: dict[int, int]) -> None:
    def each(ids: list[int]) -> list[int]:
        return [new[it] for it in ids if it in new]

    run, calls = contents.run, contents.calls.values()
    contents.calls = {
        new[it.id]: replace(
            it, id=new[it.id], original=new.get(it.original, new[it.id]), within=new.get(it.within or 0)
        )
        for it in calls
    }
    contents.approvals = {key: replace(it, nearest=new.get(it.nearest or 0)) for key, it in contents.approvals.items()}
    contents.file_changes = [replace(it, calls=each(it.calls)) for it in contents.file_changes]
    run.journal = each(run.journal)
    if answer := run.replay.get("answer"):
        run.replay = {**run.replay, "answer": {**answer, **{it: new.get(answer[it], 0) for it in ("call", "original")}}}
