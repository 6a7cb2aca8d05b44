"""What a node wrote in the recording, to stand in for it."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from forkpoint.integrations.langgraph import internals
from forkpoint.store.postgres.connection import Database, Row

_WRITES = """
select thread_id, task_id, channel, blob from checkpoint_writes
where thread_id = any(%s) and checkpoint_ns = %s and checkpoint_id = %s and task_path = %s order by idx
"""
_STORE = "select place, value, index from runs_storewrite where run = %s and strpos(task, %s) > 0 order by id"


@dataclass(frozen=True)
class RecordedWrites:
    task: str  # the recorded task's id
    channels: list[tuple[str, Any]]
    store: list[list[Any]]  # the place, the value and the index of each


def of_task(database: Database, parent: str, start: Row, path: str) -> RecordedWrites | None:
    """`start` is the recorded checkpoint before the step. None if the node did not finish there."""
    threads = [parent, start["run"]]
    rows = database.rows(_WRITES, threads, start["namespace"], start["checkpoint_id"], path)
    for thread in threads:
        own = [row for row in rows if row["thread_id"] == thread]
        results = [row for row in own if row["channel"] not in internals.CONTROL_WRITES]
        if results and not any(row["channel"] == internals.ERROR for row in own):
            stored = database.rows(_STORE, thread, own[0]["task_id"])
            return RecordedWrites(
                own[0]["task_id"],
                [(row["channel"], database.decode(bytes(row["blob"]).decode())) for row in results],
                [[it["place"], it["value"] and database.decode(it["value"]), json.loads(it["index"])] for it in stored],
            )
    return None
