"""Collects one recording's records until they are taken as a batch. `protocols.Writer` says what each method does."""

from __future__ import annotations

import copy
import datetime
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NoReturn, cast

from forkpoint.store.cache_events import CacheEvent, CacheKey
from forkpoint.store.calls import CallEnd, CallKey, CallOutcome, CallStart
from forkpoint.store.checkpoints import StoredCheckpoint, TaskWrite
from forkpoint.store.files import FileSource, ObservedFiles
from forkpoint.store.plain_records import replace
from forkpoint.store.protocols import FailurePolicy, PagesToWake
from forkpoint.store.run_file.records import (
    Drawing,
    SavedCall,
    SavedCheckpoint,
    SavedRow,
    SavedRun,
    SavedStoreWrite,
    SavedWrites,
)
from forkpoint.store.runs import LogEntry, OutputBatch, RunControls, RunEnding, RunFacts, TimelineRow
from forkpoint.store.spool.batches import Batch, Gap, Origin, StreamedText
from forkpoint.store.store_views import StoreWrite
from forkpoint.values.codec import ValueCodec

MOST_WAITING = 100_000  # records, while the disk does not answer or a recording is held back
_TOO_MANY = f"More than {MOST_WAITING:,} records were waiting to be written."


def now() -> datetime.datetime:
    return datetime.datetime.now(datetime.timezone.utc)


def new_codec() -> ValueCodec:
    """A blob that has gone to the spool is not read again."""
    return ValueCodec(lambda digests, new: {})


class _NoOutages:
    """Adding a record touches only memory, so the program never meets a store that is away."""

    def protecting(self, call: CallKey | None = None) -> AbstractContextManager[None]:
        return nullcontext()

    def give_up_enclosing(self) -> None:
        pass

    def on_outage(self, error: BaseException) -> None:
        pass

    def stop(self) -> NoReturn:
        self.leave()

    def leave(self, error: str = "") -> NoReturn:
        raise RuntimeError(error)


class SpoolWriter:
    def __init__(self, origin: Origin, saved: SavedRun, codec: ValueCodec) -> None:
        self.run, self.codec, self.lock = saved.record(), codec, threading.RLock()
        self.policy: FailurePolicy = _NoOutages()
        self.origin, self.saved, self.is_over = origin, saved, False
        self._files: ObservedFiles | None = None
        self._records: list[Any] = [origin, copy.copy(saved)]
        self._running: dict[int, SavedCall] = {}
        self._sequence = self._last_call = self._last_write = 0
        self._is_changed = False

    def take(self) -> Batch | None:
        """What has been added since the last batch, if anything."""
        with self.lock:
            self.commit_files()
            self._add_run_if_changed()
            if not self._records:
                return None
            batch = Batch(self.run.id, self._sequence, self._records)
            self._records, self._sequence = [], self._sequence + 1
            with self.codec.blobs.storing() as parts:
                batch.blobs = {key: data for part in parts for key, data in part.items()}
            return batch

    def add(self, record: object) -> None:
        with self.lock:
            if not self.is_over:
                self._records.append(record)
                if len(self._records) > MOST_WAITING:
                    self.give_up(_TOO_MANY)

    def give_up(self, reason: str) -> None:
        """Marks a gap. Nothing is added after it."""
        with self.lock:
            if not self.is_over:
                self.commit_files()
                self._add_run_if_changed()
                self._records.append(Gap(reason))
                self.is_over, self._files = True, None

    @contextmanager
    def commit(self, wakes: PagesToWake = PagesToWake.RUN, durable: bool = True) -> Iterator[RunControls]:
        with self.lock:
            yield RunControls(head=self.saved.head)

    def confirm(self, asked_at: float) -> None:
        pass

    def add_checkpoint(self, checkpoint: StoredCheckpoint, parent: str | None, takes_input: bool) -> None:
        """The caller gives up the checkpoint's dicts, so they are not copied."""
        rest = {name: it for name, it in checkpoint.checkpoint.items() if name not in ("id", "channel_values")}
        self.add(
            SavedCheckpoint(
                id=checkpoint.id,
                namespace=checkpoint.namespace,
                parent=parent,
                checkpoint=rest,
                values=checkpoint.cells,
                metadata=checkpoint.metadata,
                info=checkpoint.info,
            )
        )

    def add_row(self, row: TimelineRow, store_owner: str | None, drawn: list[int] | None, stop: str | None) -> None:
        self._add_files(is_checkpoint=True)
        self.add(SavedRow(**{**vars(row), "store_mark": self._last_write or None}))
        self.saved.head = row.number
        self.add_seconds(0 if row.enclosing else row.seconds or 0)

    def add_writes_later(self, namespace: str, checkpoint: str, writes: list[TaskWrite]) -> None:
        """Of one task."""
        task, path, values = writes[0].task_id, writes[0].task_path, [(it.idx, it.channel, it.cell) for it in writes]
        self.add(SavedWrites(namespace=namespace, checkpoint=checkpoint, task=task, path=path, values=values))

    def begin_call(self, start: CallStart, head: int, outcome: CallOutcome) -> int:
        self._add_files()
        key = self._last_call = self._last_call + 1
        fields = {**vars(start), **vars(outcome), "original": key}
        call = self._running[key] = SavedCall(**fields, id=key, run=self.run.id, head=head, created_at=now())
        self.add(call)
        return key

    def end_call(
        self, call: int, end: Callable[[ValueCodec], CallEnd], raised: Exception | None, durable: bool
    ) -> None:
        ended = end(self.codec)
        fields = {**vars(ended.outcome), "original": call, "seconds": ended.seconds, "partial": ended.partial}
        if files := self._files:
            files.settle(call)
        with self.lock:
            self.commit_files()
            if begun := self._running.pop(call, None):
                if self._records and self._records[-1] is begun:
                    self._records.pop()
                self.add(replace(begun, **fields, tokens=ended.tokens))

    def take_files_from(self, source: FileSource) -> None:
        self._files = cast(ObservedFiles, source)

    def commit_files(self) -> None:
        with self.lock:
            for change in self._files.take_changes() if self._files else ():
                for data in change.blobs.values():
                    self.codec.blobs.put(data)
                self.add(replace(change, blobs={}, number=0 if self.saved.head is None else self.saved.head + 1))

    def _add_files(self, is_checkpoint: bool = False) -> None:
        if files := self._files:
            files.settle(is_checkpoint=is_checkpoint)
            self.commit_files()

    def stop_calls(self) -> None:
        while self._running:
            self.add(replace(self._running.popitem()[1], status="stopped", seconds=0))

    def add_log(self, entry: LogEntry) -> None:
        self.add(entry)

    def add_output(self, batch: OutputBatch) -> None:
        for record in (*batch.printed, *(StreamedText(*it) for it in batch.streamed.items())):
            self.add(record)

    def add_output_alone(self, take: Callable[[], OutputBatch]) -> None:
        with self.lock:
            self.add_output(take())

    def add_store_writes(self, owner: str, writes: list[StoreWrite]) -> list[int]:
        return [self.add_store_item(it, True) for it in writes]

    def add_store_item(self, item: StoreWrite, is_own: bool) -> int:
        """One that is not its own is what the program found in its Store."""
        self._last_write += 1
        self.add(
            SavedStoreWrite(
                **{**vars(item), "id": self._last_write, "created_at": item.created_at or now()}, is_own=is_own
            )
        )
        return self._last_write

    def add_cache_event(self, key: CacheKey, event: CacheEvent) -> None:
        """A program's caches are not followed."""

    def add_facts(self, facts: RunFacts) -> None:
        """Its drawings add to the earlier ones."""
        drawn = {scope: Drawing(**it) for scope, it in (facts.graphs or {}).items()}
        self.saved.graphs, self.saved.executor = self.saved.graphs | drawn, facts.executor or self.saved.executor
        self._is_changed = True

    def add_warning(self, text: str) -> None:
        if text not in self.saved.warnings:
            self.saved.warnings, self._is_changed = [*self.saved.warnings, text], True

    def add_seconds(self, seconds: float) -> None:
        self.saved.seconds += seconds

    def reseal(self, seal: Callable[[Any], Any], mask: Callable[[str], str]) -> None:
        """Nobody types anything for a program's run."""

    def end(self, ending: RunEnding) -> None:
        if files := self._files:
            files.settle(is_checkpoint=True)
            files.close()
            self.commit_files()
            self._files = None
        self.stop_calls()
        for name in ("status", "output", "outcome", "error"):
            setattr(self.saved, name, getattr(ending, name))
        self._is_changed = True
        self._add_run_if_changed()
        self.is_over = True

    def _add_run_if_changed(self) -> None:
        if self._is_changed:
            self._is_changed = False
            self.add(copy.copy(self.saved))
