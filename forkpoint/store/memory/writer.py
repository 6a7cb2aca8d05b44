"""Adds one run's records to a file's contents. `protocols.Writer` and `Controls` say what each method does."""

from __future__ import annotations

import datetime
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from forkpoint.store.approvals import ApprovalRecord, GivenDecision, NewApproval
from forkpoint.store.cache_events import CacheEvent, CacheKey
from forkpoint.store.calls import CallEnd, CallOutcome, CallStart
from forkpoint.store.checkpoints import StoredCheckpoint, TaskWrite
from forkpoint.store.files import FileSource
from forkpoint.store.memory import checkpoints
from forkpoint.store.memory.reader import MemoryReader
from forkpoint.store.new_runs import NewFork
from forkpoint.store.plain_records import replace
from forkpoint.store.protocols import FailurePolicy, PagesToWake
from forkpoint.store.run_file.records import (
    Drawing,
    SavedApproval,
    SavedCacheEvent,
    SavedCall,
    SavedRow,
    SavedStoreWrite,
)
from forkpoint.store.runs import LogEntry, OutputBatch, RunControls, RunEnding, RunFacts, TimelineRow
from forkpoint.store.store_views import StoreWrite
from forkpoint.values.codec import ValueCodec

_UNDECIDED = GivenDecision("pending", None, None, "", "", None)


def now() -> datetime.datetime:
    return datetime.datetime.now(datetime.timezone.utc)


def add_fork(reader: MemoryReader, fork: NewFork) -> None:
    contents = reader.file.runs[fork.run.id]
    for checkpoint, writes in fork.checkpoints:
        checkpoints.add(contents, checkpoint, None)
        checkpoints.add_writes(contents, checkpoint.namespace, checkpoint.id, writes)
    contents.add(replace(SavedRow(**vars(fork.row)), created_at=now(), drawn=None))
    run = contents.run
    run.edit, run.journal, run.replay = fork.edit, fork.run.journal, fork.run.replay.stored()
    run.store_view = [(owner, last) for owner, last in fork.run.store_view or []]


def store_blobs(reader: MemoryReader) -> None:
    with reader.codec.blobs.storing() as parts:
        for part in parts:
            reader.file.blobs.update(part)


class MemoryWriter:
    def __init__(self, reader: MemoryReader, run: str, policy: FailurePolicy) -> None:
        self.run, self.codec, self.policy, self.lock = reader.run(run), reader.codec, policy, reader.lock
        self._reader, self._file, self._contents = reader, reader.file, reader.file.runs[run]
        self._saved, self._depth, self._is_over, self._time = self._contents.run, 0, False, now()
        self._last_call, self._last_write = (
            max(reader.calls, default=0),
            max([0, *(it.id for it in self._file.store_writes())]),
        )
        self._last_change = max((it.id for run in self._file.runs.values() for it in run.file_changes), default=0)
        self._files: FileSource | None = None

    @contextmanager
    def commit(self, wakes: PagesToWake = PagesToWake.RUN, durable: bool = True) -> Iterator[RunControls]:
        with self.lock:
            if not self._depth:
                if self._is_over:
                    self.policy.leave()
                self._time = now()
            self._depth += 1
            try:
                yield RunControls(head=self._saved.head)
            finally:
                self._depth -= 1

    def confirm(self, asked_at: float) -> None:
        pass

    def add_checkpoint(self, checkpoint: StoredCheckpoint, parent: str | None, takes_input: bool) -> None:
        checkpoints.add(self._contents, checkpoint, parent)
        if takes_input:
            self._contents.pending = None

    def add_row(self, row: TimelineRow, store_owner: str | None, drawn: list[int] | None, stop: str | None) -> None:
        self._add_files(is_checkpoint=True)
        own = self._contents.store_writes if store_owner else []
        self._contents.add(
            SavedRow(**{**vars(row), "store_mark": own[-1].id if own else row.store_mark}, drawn=drawn or None)
        )
        self._saved.head = row.number
        self.add_seconds(0 if row.enclosing else row.seconds or 0)

    def add_writes_later(self, namespace: str, checkpoint: str, writes: list[TaskWrite]) -> None:
        with self.lock:
            checkpoints.add_writes(self._contents, namespace, checkpoint, writes)

    def begin_call(self, start: CallStart, head: int, outcome: CallOutcome) -> int:
        self._add_files(is_checkpoint=False)
        key = self._last_call = self._last_call + 1
        fields = {**vars(start), **vars(outcome), "original": outcome.original or key}
        self._put(SavedCall(**fields, id=key, run=self.run.id, head=head, created_at=now()))
        return key

    def end_call(
        self, call: int, end: Callable[[ValueCodec], CallEnd], raised: Exception | None, durable: bool
    ) -> None:
        if self._files:
            self._files.settle(call)
        with self.commit():
            self._take_files()
            ended = end(self.codec)
            fields = {**vars(ended.outcome), "original": call, "seconds": ended.seconds, "partial": ended.partial}
            self._put(replace(self._reader.calls[call], **fields, tokens=ended.tokens))

    def take_files_from(self, source: FileSource) -> None:
        self._files = source

    def commit_files(self) -> None:
        with self.lock:
            self._take_files()

    def stop_calls(self) -> None:
        for call in [it for it in self._contents.calls.values() if it.status == "running"]:
            self._put(replace(call, status="stopped", seconds=0))

    def add_log(self, entry: LogEntry) -> None:
        self._contents.add(entry)

    def add_output(self, batch: OutputBatch) -> None:
        self._contents.logs += [replace(entry, kind="output") for entry in batch.printed]

    def add_output_alone(self, take: Callable[[], OutputBatch]) -> None:
        with self.lock:
            self.add_output(take())

    def add_store_writes(self, owner: str, writes: list[StoreWrite]) -> list[int]:
        first, self._last_write = self._last_write + 1, self._last_write + len(writes)
        for key, write in enumerate(writes, first):
            self._contents.add(SavedStoreWrite(**{**vars(write), "id": key, "created_at": now()}))
        return list(range(first, self._last_write + 1))

    def add_cache_event(self, key: CacheKey, event: CacheEvent) -> None:
        fields = {name: it for name, it in vars(event).items() if name != "run"}
        self._contents.add(SavedCacheEvent(key=str(key), **fields))

    def add_facts(self, facts: RunFacts) -> None:
        for name in ("departure", "executor", "store_seed", "kept_answers"):
            if getattr(facts, name) is not None:
                setattr(self._saved, name, getattr(facts, name))
        if facts.graphs is not None:
            self._saved.graphs = {scope: Drawing(**it) for scope, it in facts.graphs.items()}

    def add_warning(self, text: str) -> None:
        self._saved.warnings = list(dict.fromkeys([*self._saved.warnings, text]))

    def add_seconds(self, seconds: float) -> None:
        self._saved.seconds += seconds

    def reseal(self, seal: Callable[[Any], Any], mask: Callable[[str], str]) -> None:
        """What was typed came from a file, which has no secrets."""

    def end(self, ending: RunEnding) -> None:
        self._add_files(is_checkpoint=True)
        self.stop_calls()
        self.withdraw(list(self._contents.approvals))
        for name in ("status", "output", "outcome", "error"):
            setattr(self._saved, name, getattr(ending, name))
        self._is_over = True

    def request_pause(self) -> None:
        """Nobody is there to resume it."""

    def rest(self, status: Any, note: str = "", lets_go: bool = False) -> None:
        self._saved.status, self._saved.error, self._is_over = status, note if lets_go else None, lets_go

    def add_approval(self, approval: NewApproval, given: GivenDecision | None) -> None:
        decision = vars(given or _UNDECIDED)
        self._contents.add(SavedApproval(**vars(approval), **decision, id=str(uuid.uuid4()), created_at=self._time))

    def withdraw(self, approvals: list[str]) -> None:
        self._change([it for it in approvals if self._contents.approvals[it].status == "pending"], status="withdrawn")

    def mark_under_way(self, approvals: list[str], is_under_way: bool) -> None:
        self._change(approvals, is_under_way=is_under_way)

    def take_answers(self) -> list[ApprovalRecord]:
        found = [
            it for it in self._contents.approvals.values() if it.status == "decided" and not (it.delivered or it.blocks)
        ]
        self._change([it.id for it in found], delivered=True)
        return list(found)

    def _change(self, approvals: list[str], **fields: Any) -> None:
        for key in approvals:
            self._contents.add(replace(self._contents.approvals[key], **fields))

    def _put(self, call: SavedCall) -> None:
        self._reader.calls[call.id] = self._contents.calls[call.id] = call

    def _add_files(self, is_checkpoint: bool) -> None:
        if self._files:
            self._files.settle(is_checkpoint=is_checkpoint)
            self._take_files()

    def _take_files(self) -> None:
        number = 0 if self._saved.head is None else self._saved.head + 1
        for change in self._files.take_changes() if self._files else ():
            self._file.blobs.update(change.blobs)
            self._last_change += 1
            self._contents.add(replace(change, id=self._last_change, run=self.run.id, number=number, blobs={}))
