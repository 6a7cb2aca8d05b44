"""What a node wrote in the recording, to stand in for it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from forkpoint.store import langgraph_names, variable_changes
from forkpoint.store.protocols import Reader
from forkpoint.store.runs import TimelineRow
from forkpoint.store.variable_changes import CHANNEL, VariableChange


@dataclass(frozen=True)
class RecordedWrites:
    task: str  # the recorded task's id
    channels: list[tuple[str, Any]]
    store: list[list[Any]]  # the place, the value and the index of each
    variables: list[VariableChange]


def of_task(reader: Reader, parent: str, start: TimelineRow, path: str) -> RecordedWrites | None:
    """`start` is the recorded checkpoint before the step. None if the node did not finish there."""
    decode = reader.codec.decode
    for run in (parent, start.run):
        own = [it for it in reader.writes(run, start.namespace, start.checkpoint_id) if it.task_path == path]
        results = [it for it in own if it.channel not in (*langgraph_names.CONTROL_WRITES, CHANNEL)]
        if results and not any(it.channel == langgraph_names.ERROR for it in own):
            stored = reader.store_writes(run, task=own[0].task_id)
            return RecordedWrites(
                own[0].task_id,
                [(it.channel, decode(it.cell)) for it in results],
                [[it.place, it.value and decode(it.value), it.index] for it in stored],
                variable_changes.read(reader.codec, next((it.cell for it in own if it.channel == CHANNEL), None)),
            )
    return None
