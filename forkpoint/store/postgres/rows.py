"""Converts between records and the columns of their tables."""

from __future__ import annotations

import itertools
import json
import uuid
from typing import Any, TypeVar

from forkpoint.store.approvals import ApprovalRecord, NewApproval
from forkpoint.store.calls import CallKey, CallKind
from forkpoint.store.checkpoints import CheckpointInfo, StoredCheckpoint, TaskWrite
from forkpoint.store.postgres.connection import Row
from forkpoint.store.run_options import ApprovalPolicy, ReplayOptions
from forkpoint.store.runs import RunRecord, Span, TimelineRow
from forkpoint.store.source import SourceSpan
from forkpoint.store.store_views import StoreWrite

T = TypeVar("T")

_WRITES = (
    "insert into checkpoint_writes (thread_id, checkpoint_ns, checkpoint_id, task_id, task_path, idx, channel, type,"
    " blob) values {} on conflict do nothing"
)
_WRITE = "(%s, %s, %s, %s, %s, %s, %s, 'cell', %s)"


def to_run(row: Row) -> RunRecord:
    stored = {name: json.loads(row[name]) for name in ("config", "context", "journal", "store_view", "overrides")}
    return _record(
        RunRecord,
        row,
        **stored,
        id=str(row["id"]),
        family=str(row["family"]),
        parent=row["parent_id"] and str(row["parent_id"]),
        inherits=[Span(*span) for span in json.loads(row["inherits"])],
        sources=[SourceSpan(*span) for span in json.loads(row["sources"])],
        policy=ApprovalPolicy.of(json.loads(row["approve"]), row["required"]),
        replay=ReplayOptions.of(json.loads(row["replay"])),
        sandbox="" if row["sandbox_from"] is None else row["sandbox_kind"],
        given_paths=row["given_paths"],
        has_departed=row["departure"] != "null",
    )


def to_timeline_row(row: Row) -> TimelineRow:
    ids = {"run": str(row["run_id"]), "recorded_by": str(row["recorded_by"])}
    return _record(TimelineRow, row, **ids, lost=json.loads(row["lost"]))


def of_timeline_row(row: TimelineRow) -> Row:
    columns = {name: value for name, value in vars(row).items() if name not in ("run", "created_at")}
    return {**columns, "run_id": row.run, "lost": json.dumps(row.lost)}


def to_call(kind: type[T], row: Row) -> T:
    """A `CallRecord` or a `CallSummary`."""
    parsed = {"kind": CallKind(row["kind"]), "key": CallKey.parse(row["key"])}
    return _record(kind, row, **parsed, run=str(row["run_id"]), original=row["original"] or row["id"])


def to_approval(row: Row) -> ApprovalRecord:
    stored = {name: json.loads(row[name] or "null") for name in ("schema", "answer")}
    return _record(ApprovalRecord, row, **stored, id=str(row["id"]))


def of_approval(run: str, approval: NewApproval) -> Row:
    return {**vars(approval), "id": uuid.uuid4(), "run_id": run, "schema": json.dumps(approval.schema, default=str)}


def to_checkpoint(row: Row) -> StoredCheckpoint:
    info = CheckpointInfo.of(row["metadata"])
    assert info
    return StoredCheckpoint(row["thread_id"], row["checkpoint_ns"], row["checkpoint"], row["metadata"], info)


def to_store_write(row: Row) -> StoreWrite:
    return _record(StoreWrite, {"task": "", **row}, index=json.loads(row["index"]))


def writes_statement(run: str, namespace: str, checkpoint: str, writes: list[TaskWrite]) -> list[Any]:
    """The query that inserts them, and then its parameters."""
    place = run, namespace, checkpoint
    values = ((*place, it.task_id, it.task_path, it.idx, it.channel, it.cell.encode()) for it in writes)
    return [_WRITES.format(", ".join([_WRITE] * len(writes))), *itertools.chain(*values)]


def _record(kind: type[T], row: Row, /, **converted: Any) -> T:
    declared = kind.__dataclass_fields__  # type: ignore[attr-defined]
    return kind(**{name: row[name] for name in declared if name not in converted}, **converted)
