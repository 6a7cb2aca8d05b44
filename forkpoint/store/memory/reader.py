"""Reads the runs of a file. `protocols.Reader` says what each method gives."""

from __future__ import annotations

import datetime
import threading
from collections.abc import Iterable, Sequence
from typing import Any

from forkpoint.errors import NotFoundError
from forkpoint.store import effect_notes, store_views
from forkpoint.store.approvals import ApprovalRecord
from forkpoint.store.cache_events import CacheEvent, CacheKey
from forkpoint.store.calls import CallKind, CallRecord, CallSummary
from forkpoint.store.checkpoints import StoredCheckpoint, SubgraphCall, TaskWrite
from forkpoint.store.files import FileChange
from forkpoint.store.memory import checkpoints
from forkpoint.store.memory.checkpoints import MemorySaver
from forkpoint.store.run_file.contents import RunFile
from forkpoint.store.run_file.records import SavedCall, SavedStoreWrite
from forkpoint.store.runs import ForkPoint, LogEntry, RunRecord, Span, TimelineRow
from forkpoint.store.store_views import StoreWrite
from forkpoint.values.codec import ValueCodec

_ENDED = ("finished", "failed")


class MemoryReader:
    """Other threads add records meanwhile, so it goes through a copy of each dict."""

    def __init__(self, file: RunFile, beside: Sequence[str] = ()) -> None:
        """The runs `beside` count as further ancestors of a fork from the input, so that their calls can answer its."""
        self.file, self._runs, self._beside, self.lock = file, file.runs, beside, threading.RLock()
        self.calls = {call.id: call for call in file.calls()}
        self.codec = ValueCodec(lambda digests, new: {it: file.blobs[it] for it in digests if it in file.blobs})

    def run(self, run: str) -> RunRecord:
        if run not in self._runs:
            raise NotFoundError(f"The run {run} is not in this file.")
        return self._runs[run].run.record()

    def pending_input(self, run: str) -> list[Any]:
        if not (cell := self._runs[run].pending):
            return []
        return [self.codec.decode(cell) if self._runs[run].run.recipe else self.codec.read(cell).json()]

    def lineage(self, run: str) -> list[ForkPoint]:
        own, *above = (it.run for it in self.file.line(run))
        line = [ForkPoint(it.id, it.forked_at or 0, it.created_at) for it in (own, *above)]
        return [*line, *(ForkPoint(it, 0, own.created_at) for it in self._beside if it not in {up.id for up in above})]

    def timeline(self, spans: list[Span]) -> list[TimelineRow]:
        numbers = ((self._runs[run].rows, at) for run, first, last in spans for at in range(first, last + 1))
        return [rows[at] for rows, at in numbers if at in rows]

    def last_top_row(self, spans: list[Span], is_input: bool = False) -> TimelineRow | None:
        rows = (self._runs[run].rows.get(at) for run, first, last in spans[::-1] for at in range(last, first - 1, -1))
        return next((it for it in rows if it and not it.namespace and not (is_input and it.step)), None)

    def first_time(self, run: str, number: int) -> datetime.datetime | None:
        return min((row.created_at for at, row in list(self._runs[run].rows.items()) if at >= number), default=None)

    def drawn_uuids(self, runs: list[str]) -> set[int]:
        return {it for run in runs for row in list(self._runs[run].rows.values()) for it in row.drawn or ()}

    def call(self, id: int) -> CallRecord:
        return self.calls[id]

    def calls_after(self, runs: list[str], after: int, also: list[int]) -> list[CallSummary]:
        runs = [run for run in runs if also or max(self._runs[run].calls, default=0) > after]
        found = (it for run in runs for it in self._of(run) if it.id > after or it.id in also)
        return list(map(_summary, sorted(found, key=lambda it: it.id)))

    def calls_in_steps(self, run: RunRecord, steps: list[str]) -> list[tuple[CallSummary, bool]]:
        found = [*(self.calls[it] for it in sorted(run.journal)), *self._of(run.id)]
        ended = (it for it in found if it.status in _ENDED and it.step in steps)
        return [(_summary(it), bool(self._asked_inside(it))) for it in ended]

    def unfinished_steps_calls(self, run: RunRecord) -> list[CallRecord]:
        around = {(self.calls[it].run, self.calls[it].step) for it in run.journal}
        done = {row.step for row in list(self._runs[run.id].rows.values()) if row.recorded_by == run.id}
        found = self._all()
        return [it for it in found if (it.run, it.step) in around or (it.run == run.id and it.step not in done)]

    def reused_calls(self, run: str) -> list[CallSummary]:
        return [_summary(it) for it in self._of(run) if it.original != it.id]

    def matches_around(self, call: int | None) -> list[str]:
        return [self.calls[call].match, *self.matches_around(self.calls[call].within)] if call else []

    def has_inner_steps(self, call: int) -> bool:
        outer = self.calls[call]
        return any(it.within == call and it.step != outer.step for it in self._of(outer.run))

    def times_made(self, run: str, match: str) -> int:
        return sum(it.match == match and (it.status != "stopped" or it.seconds is None) for it in self._of(run))

    def first_prompt(self, family: str) -> str | None:
        return next((it.request for it in self._all() if it.kind is CallKind.MODEL), None)

    def called_tools(self, family: str) -> list[str]:
        return list({it.name for it in self._all() if it.kind is CallKind.TOOL})

    def is_imported_call(self, family: str, key: str) -> bool:
        return family in self._runs and key in (self._runs[family].run.imported or {}).get("made", ())

    def is_allowed(self, agent: str, names: list[str]) -> bool:
        """A file cannot make a tool live."""
        return False

    def sees_world(self, run: str) -> bool:
        return self._runs[run].run.sees_world

    def live_requests(self, run: str) -> list[str]:
        return list({it.name for it in self._of(run) if it.kind is CallKind.HTTP and it.source == "live"})

    def node_writes(self, runs: list[str]) -> list[tuple[str, str]]:
        found = {(it.node, it.text) for run in runs for it in self._runs[run].logs if it.kind == effect_notes.WRITE}
        return sorted(found, key=lambda it: it[1])

    def unfinished_steps_writes(self, run: str) -> list[LogEntry]:
        done = {row.step for row in list(self._runs[run].rows.values()) if row.recorded_by == run}
        logs = list(self._runs[run].logs)
        start = max((at for at, it in enumerate(logs) if it.text == effect_notes.INTERRUPTED), default=0)
        found = (it for it in logs[start:] if it.kind in effect_notes.WRITES and it.step not in done)
        return [LogEntry(it.step, it.node, it.kind, it.text) for it in found]

    def approvals(
        self, run: str, task: str | None = None, prefix: str = "", tool: str | None = None, status: str | None = None
    ) -> list[ApprovalRecord]:
        found = (it for it in list(self._runs[run].approvals.values()) if it.key.startswith(prefix))
        chosen = (
            it for it in found if task in (None, it.task) and tool in (None, it.tool) and status in (None, it.status)
        )
        return sorted(chosen, key=lambda it: (it.created_at, it.position))

    def approved_before_fork(self, fork: RunRecord, task: str, prefix: str) -> list[ApprovalRecord]:
        own, *line = self.file.line(fork.id)
        number = fork.forked_at or 0
        rows = [it.rows[number] for it in line if number in it.rows and number in own.rows]
        times = [it.created_at for it in rows if it.checkpoint_id == own.rows[number].checkpoint_id]
        found = (it for above in line for it in self.approvals(above.run.id, task, prefix) if it.head < number)
        let_go = [it for it in found if it.decision in ("approve", "edit") and times and _decided(it) < min(times)]
        return sorted(let_go, key=_decided)[-1:]

    def decided_inside(self, call: int) -> list[ApprovalRecord]:
        found = (it for it in self._asked_inside(self.calls[call]) if it.status == "decided")
        return sorted(found, key=lambda it: (_decided(it), it.position))

    def saver(self) -> MemorySaver:
        return MemorySaver(self._runs, self.codec, self.lock)

    def checkpoint(self, run: str, namespace: str, id: str) -> StoredCheckpoint:
        return checkpoints.stored(run, self._runs[run].checkpoints[namespace, id])

    def checkpoint_before(self, run: str, namespace: str, id: str) -> StoredCheckpoint | None:
        earlier = [key for space, key in list(self._runs[run].checkpoints) if space == namespace and key < id]
        return self.checkpoint(run, namespace, max(earlier)) if earlier else None

    def subgraph_heads(self, run: str, under: str) -> list[StoredCheckpoint]:
        inner = (it for it in self._checkpoints(run) if it.namespace)
        found = (
            it for it in inner if ":" not in it.namespace or [link.checkpoint for link in it.info.links[:1]] == [under]
        )
        return [it for _, it in sorted({(it.namespace, it.info.born): it for it in found}.items())]

    def agent_heads(self, spans: list[Span]) -> list[StoredCheckpoint]:
        found = {
            it.info.number: it
            for run, first, last in spans
            for it in self._checkpoints(run)
            if it.info.slot.identity and it.info.number is not None and first <= it.info.number <= last
        }
        newest = {it.info.slot.identity: number for number, it in sorted(found.items())}
        return [found[number] for number in sorted(newest.values())]

    def writes(self, run: str, namespace: str, checkpoint: str) -> list[TaskWrite]:
        return checkpoints.writes_after(self._runs[run], namespace, checkpoint)

    def subgraph_calls(self, run: str, task: str) -> list[SubgraphCall]:
        infos = (it.info for it in list(self._runs[run].checkpoints.values()) if it.info and it.info.links)
        found = {repr(it.slot): it.slot for it in infos if it.links[-1].task == task}
        return sorted(found.values(), key=lambda slot: slot.index)

    def store_uses(self, run: str, task: str) -> dict[str, str]:
        links = (link for it in list(self._runs[run].checkpoints.values()) if it.info for link in it.info.links)
        return {key: cell for link in links if link.task == task for key, cell in link.store.items()}

    def store_items(self, view: store_views.View, after: int = 0) -> list[StoreWrite]:
        single = {last for owner, last in view if owner is None}
        ends = {run: max((last for owner, last in view if owner == run), default=0) for run in self._runs}
        found = (
            it for run, end in ends.items() for it in self._runs[run].store_writes if it.id <= end or it.id in single
        )
        latest: dict[str, SavedStoreWrite] = {}
        for write in sorted((it for it in found if it.id > after), key=lambda it: it.id):
            if write.place in latest and latest[write.place].value is None:
                del latest[write.place]  # it is made anew
            latest[write.place] = write
        return _store_writes(latest.values())

    def store_writes(self, run: str, after: int = 0, until: int | None = None, task: str = "") -> list[StoreWrite]:
        last = store_views.EVERYTHING if until is None else until
        return _store_writes(
            it for it in self._runs[run].store_writes if it.is_own and after < it.id <= last and task in it.task
        )

    def cache_events(self, runs: list[str], keys: list[CacheKey]) -> list[CacheEvent]:
        wanted = set(map(str, keys))
        found = ((run, it) for run in runs for it in self._runs[run].cache_events if it.key in wanted)
        return [CacheEvent(run, it.kind, it.task, it.head, it.at, it.cell, it.ttl) for run, it in found]

    def changes(self, after: dict[str, int]) -> list[FileChange]:
        found = (it for run, last in after.items() for it in self._runs[run].file_changes if it.id > last)
        return sorted(found, key=lambda it: it.id)

    def _all(self) -> list[SavedCall]:
        return list(self.calls.values())

    def _of(self, run: str) -> list[SavedCall]:
        return sorted(self._runs[run].calls.values(), key=lambda it: it.id)

    def _asked_inside(self, call: SavedCall) -> list[ApprovalRecord]:
        return [it for it in list(self._runs[call.run].approvals.values()) if f"{call.task} {call.key}" in it.inside]

    def _checkpoints(self, run: str) -> list[StoredCheckpoint]:
        """Oldest first."""
        found = sorted(self._runs[run].checkpoints.values(), key=lambda it: it.id)
        return [checkpoints.stored(run, it) for it in found if it.info]


def _summary(call: SavedCall) -> CallSummary:
    return CallSummary(**{name: getattr(call, name) for name in CallSummary.__dataclass_fields__})


def _decided(approval: ApprovalRecord) -> datetime.datetime:
    return approval.decided_at or approval.created_at


def _store_writes(found: Iterable[SavedStoreWrite]) -> list[StoreWrite]:
    return [StoreWrite(it.place, it.value, it.index, it.task, it.id, it.created_at) for it in found]
