"""A thread's rows as JSON, with no value decoded. `forkpoint.hosting.thread_import.thread` reads them."""

from __future__ import annotations

import base64
from dataclasses import dataclass, field
from typing import Any

from forkpoint.errors import TooLargeError

MOST_BYTES = 1 << 30
THREADS = (
    "select thread_id, count(*) as checkpoints, max(checkpoint_id) as newest from checkpoints"
    " group by thread_id order by newest desc"
)


@dataclass
class Rows:
    checkpoints: list[dict[str, Any]] = field(default_factory=list)
    writes: list[list[Any]] = field(default_factory=list)
    blobs: list[list[str]] = field(default_factory=list)

    def blob(self, kind: str | None, data: bytes | str | None) -> int:
        whole = data.encode() if isinstance(data, str) else data or b""
        self.blobs.append([kind or "json", base64.b64encode(whole).decode()])
        return len(self.blobs) - 1

    def add_checkpoint(self, row: dict[str, Any], checkpoint: Any, metadata: Any, values: dict[str, int]) -> None:
        """`checkpoint` is the JSON, or the number of its blob."""
        address = {"namespace": row["checkpoint_ns"], "id": row["checkpoint_id"], "parent": row["parent_checkpoint_id"]}
        needed = ("source", "step", "parents", "counters_since_delta_snapshot")
        kept = {name: value if name in needed else None for name, value in metadata.items()}  # the rest may be keys
        self.checkpoints.append({**address, "checkpoint": checkpoint, "metadata": kept, "values": values})

    def add_write(self, row: dict[str, Any], data: bytes | None) -> None:
        place = [row["checkpoint_ns"], row["checkpoint_id"], row["task_id"], row.get("task_path") or ""]
        self.writes.append([*place, row["idx"], row["channel"], self.blob(row["type"], data)])


def check_size(size: int | None) -> None:
    if size and size > MOST_BYTES:
        raise TooLargeError(f"The thread's values take {size >> 20} MB. An import takes up to {MOST_BYTES >> 20} MB.")
