"""Sorts a batch's records by kind, and checks each. A check raises ValueError with a clause that says what is wrong."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from forkpoint.approvals.decisions import DECISIONS
from forkpoint.store.files import FileChange
from forkpoint.store.run_file import consistency, kinds
from forkpoint.store.run_file.records import (
    SavedApproval,
    SavedCall,
    SavedCheckpoint,
    SavedRow,
    SavedRun,
    SavedStoreWrite,
    SavedWrites,
)
from forkpoint.store.runs import LogEntry
from forkpoint.store.spool.batches import Batch, Gap, Origin, SourceCells, StreamedText
from forkpoint.values.cells import FORMAT, INLINE, Cells
from forkpoint.values.stored_value import Value
from runs.actions import inputs
from runs.spool.cell_checks import CellChecker

LONGEST_NAME = 200
_CELL_PATHS = {it.type: [path.split(".") for path in it.cells.split()] for it in kinds.KINDS}


@dataclass
class Records:
    """Of several records of the same thing, it has the last."""

    origin: Origin | None = None
    run: SavedRun | None = None
    gap: Gap | None = None
    source: SourceCells | None = None
    rows: list[SavedRow] = field(default_factory=list)
    checkpoints: dict[tuple[str, str], SavedCheckpoint] = field(default_factory=dict)
    writes: list[SavedWrites] = field(default_factory=list)
    calls: dict[int, SavedCall] = field(default_factory=dict)
    streamed: dict[int, str] = field(default_factory=dict)
    approvals: dict[str, SavedApproval] = field(default_factory=dict)
    logs: list[LogEntry] = field(default_factory=list)
    store_writes: list[SavedStoreWrite] = field(default_factory=list)
    files: list[FileChange] = field(default_factory=list)

    @property
    def is_last(self) -> bool:
        return bool(self.gap or (self.run and self.run.status != "running"))

    def add(self, record: object) -> None:
        match record:
            case Origin():
                self.origin = record
            case SavedRun():
                self.run = record
            case Gap():
                self.gap = record
            case SourceCells():
                self.source = record
            case SavedRow():
                self.rows.append(record)
            case SavedCheckpoint():
                self.checkpoints[record.namespace, record.id] = record
            case SavedWrites():
                self.writes.append(record)
            case SavedCall():
                self.calls[record.id] = record
            case StreamedText():
                self.streamed[record.call] = record.text
            case SavedApproval():
                self.approvals[record.id] = record
            case LogEntry():
                self.logs.append(record)
            case SavedStoreWrite():
                self.store_writes.append(record)
            case FileChange():
                self.files.append(record)


def check(batch: Batch, records: Records, checker: CellChecker, cells: Cells) -> None:
    for cell in {it for record in batch.records for it in _cells_of(record)}:
        checker.check(cell)
    if records.run:
        _check_run(records.run, batch.recording)
    for cell in (records.source.files, records.source.places) if records.source else ():  # the rest, as it is read
        need(len(cell) <= INLINE and cell.isascii() and cell.isprintable(), "its source is not named by a cell")
    for row in records.rows:
        saved = records.checkpoints.get((row.namespace, row.checkpoint_id))
        need(saved and saved.info and saved.info.number == row.number, f"step {row.number} has no checkpoint")
        need(row.kind in ("langgraph", "smolagents"), f"step {row.number} is of no known kind")
        need(row.number or not row.namespace, "the first step is in a subgraph")
        consistency.check_row(row, lambda cell: Value.parse(cell, cells))
    for checkpoint in records.checkpoints.values():
        need(not checkpoint.info or checkpoint.info.format <= FORMAT, "its values are from a newer Forkpoint")
    need(all(it.namespace != "__cache__" for it in records.writes), "a write is in a namespace of Forkpoint's")
    for call in records.calls.values():
        _check_call(call, checker, cells)
    for approval in records.approvals.values():
        need(approval.status in ("pending", "decided", "withdrawn"), "an approval has no known status")
        need(approval.decision in (DECISIONS if approval.status == "decided" else [None]), "no such decision exists")
        _check_json([approval.schema, approval.answer])
    for write in records.store_writes:
        consistency.check_place(write.place)
        _check_json(write.index)
    for change in records.files:
        consistency.check_file(change)
        for state in filter(None, (change.before, change.after)):
            checker.have(list(state.chunks))
    timed: list[Any] = [*records.rows, *records.calls.values(), *records.approvals.values(), *records.store_writes]
    for record in filter(None, (records.run, *timed)):
        for time in filter(None, (record.created_at, getattr(record, "decided_at", None))):
            consistency.check_time(time)
        seconds = getattr(record, "seconds", None) or 0
        need(math.isfinite(seconds) and abs(seconds) < 1e9, "a duration is no number of seconds")


def _check_run(run: SavedRun, recording: str) -> None:
    need(run.id == recording and run.status != "queued", "its run is not the recording's own")
    need(run.agent.strip() and run.agent.isprintable() and len(run.agent) <= LONGEST_NAME, "its agent has no name")
    need(isinstance(run.config.get("configurable", {}), dict), "configurable is an object")
    _check_json([run.config, run.context, run.recorded])


def _check_call(call: SavedCall, checker: CellChecker, cells: Cells) -> None:
    need(call.status in ("running", "finished", "failed", "stopped"), f"call {call.id} has no known status")
    need(call.source in ("live", "cached"), f"call {call.id} was not made by the program")
    consistency.check_call(call, lambda cell: Value.parse(cell, cells))
    if tokens := call.tokens:
        counts = [tokens.input_tokens, tokens.output_tokens, tokens.cache_read_tokens, tokens.cache_write_tokens]
        need(all(0 <= it < 1 << 31 for it in (*counts, *tokens.token_details.values())), "tokens are counted from 0")
    if call.reads is not None:
        checker.check(call.reads)
        reads = Value.parse(call.reads, cells)
        need(reads.kind == "dict", f"the reads of call {call.id} have no names")
        for asked in filter(None, (kinds.store_read(name) for name, _ in reads.entries())):
            checker.check(asked)


def _check_json(data: Any) -> None:
    """As for what a person types: finite numbers, and not nested too deep."""
    inputs.parse_json(json.dumps(data), "A setting")


def _cells_of(record: Any) -> Iterator[str]:
    for path in _CELL_PATHS.get(type(record), ()):
        level = [record]
        for name in path:
            level = [part for holder in level for part in _parts(holder, name) if part is not None]
        yield from level


def _parts(holder: Any, name: str) -> list[Any]:
    if isinstance(holder, dict):
        return list(holder.values()) if name == "*" else []  # a program's run has no replay
    if isinstance(holder, (list, tuple)):
        return list(holder) if name == "*" else [holder[int(name)]]
    return [getattr(holder, name)]


def need(condition: object, clause: str) -> None:
    if not condition:
        raise ValueError(clause)
