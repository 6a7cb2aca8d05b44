"""LangGraph's rows as they are stored, with no value decoded."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from forkpoint.store import checkpoints
from forkpoint.store.checkpoints import CheckpointInfo
from forkpoint.store.postgres.connection import Database, Row


@dataclass(frozen=True)
class StoredCheckpoint:
    thread: str
    namespace: str
    checkpoint: dict[str, Any]
    metadata: dict[str, Any]
    mark: CheckpointInfo

    @property
    def id(self) -> str:
        return str(self.checkpoint["id"])

    @property
    def cells(self) -> dict[str, str]:
        return dict(self.checkpoint["channel_values"])


def read(database: Database, thread: str, namespace: str, checkpoint: str) -> StoredCheckpoint:
    query = "select * from checkpoints where thread_id = %s and checkpoint_ns = %s and checkpoint_id = %s"
    return _stored(database.rows(query, thread, namespace, checkpoint)[0])


def subgraph_heads(database: Database, thread: str, under: str) -> list[StoredCheckpoint]:
    """The last checkpoint of each call of a subgraph that could matter to a fork.

    That is those under one top-level checkpoint, and those of subgraphs with their own memory,
    whose namespaces name no task.
    """
    rows = database.rows(
        "select distinct on (checkpoint_ns, born) * from"
        " (select *, metadata -> %s ->> 'born' as born from checkpoints where thread_id = %s and checkpoint_ns <> ''"
        "  and (strpos(checkpoint_ns, ':') = 0 or metadata -> %s -> 'links' -> 0 ->> 'checkpoint' = %s)) as candidates"
        " where born is not null order by checkpoint_ns, born, checkpoint_id desc",
        checkpoints.KEY,
        thread,
        checkpoints.KEY,
        under,
    )
    return [_stored(row) for row in rows]


def last_before(database: Database, later: StoredCheckpoint, checkpoint: str) -> StoredCheckpoint | None:
    """Where the same graph stood when another checkpoint was made."""
    rows = database.rows(
        "select * from checkpoints where thread_id = %s and checkpoint_ns = %s and checkpoint_id < %s"
        " order by checkpoint_id desc limit 1",
        later.thread,
        later.namespace,
        checkpoint,
    )
    return _stored(rows[0]) if rows else None


def writes(database: Database, stored: StoredCheckpoint) -> list[Row]:
    return database.rows(
        "select task_id, task_path, idx, channel, type, blob from checkpoint_writes"
        " where thread_id = %s and checkpoint_ns = %s and checkpoint_id = %s",
        stored.thread,
        stored.namespace,
        stored.id,
    )


def _stored(row: Row) -> StoredCheckpoint:
    mark = CheckpointInfo.of(row["metadata"])
    assert mark
    return StoredCheckpoint(row["thread_id"], row["checkpoint_ns"], row["checkpoint"], row["metadata"], mark)
