"""Commits a checkpoint, its timeline row and its notice together."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from forkpoint.recording import volatile_values
from forkpoint.recording.output import OutputRecorder
from forkpoint.recording.steps import Scope
from forkpoint.store.checkpoints import CheckpointInfo, StoredCheckpoint
from forkpoint.store.plain_records import replace
from forkpoint.store.protocols import PagesToWake, Writer
from forkpoint.store.runs import TimelineRow
from forkpoint.text import storable


@dataclass(frozen=True)
class Snapshot:
    """A checkpoint's values, encoded before any later step can change them."""

    scope: Scope
    cells: dict[str, str]
    info: CheckpointInfo
    shown: bool
    step: str
    gist: str
    seconds: float | None
    sends: str | None
    is_breakpoint: bool  # one that the graph was compiled with


@dataclass(frozen=True)
class NewCheckpoint:
    """A snapshot, with what LangGraph's loop made of it."""

    snapshot: Snapshot
    checkpoint: Any  # without its values
    metadata: Any
    parent: str | None


class TimelineRecorder:
    def __init__(self, writer: Writer, output: OutputRecorder) -> None:
        self._writer, self._output, self.head = writer, output, writer.run.head
        self.store_owner: str | None = None  # whose last write to the Store a row marks
        self.store_mark: int | None = None  # a row's mark if there is no such write

    def add(self, new: NewCheckpoint) -> None:
        with self._writer.commit(PagesToWake.RUN_AND_LIST):
            info = self._write(new, None)
        self._advance(new, info)

    def _write(self, new: NewCheckpoint, stop: str | None) -> CheckpointInfo:
        snapshot, scope = new.snapshot, new.snapshot.scope
        self._output.write_pending(snapshot.step)
        number = self._add_row(snapshot, new.checkpoint["id"], stop) if snapshot.shown else None
        info = replace(snapshot.info, number=number, born=snapshot.info.born or new.checkpoint["id"])
        checkpoint = {**new.checkpoint, "channel_values": snapshot.cells}
        stored = StoredCheckpoint(self._writer.run.id, scope.namespace, checkpoint, new.metadata, info)
        self._writer.add_checkpoint(stored, new.parent, scope.task is None and new.metadata["source"] == "input")
        return info

    def _advance(self, new: NewCheckpoint, info: CheckpointInfo) -> None:
        scope = new.snapshot.scope
        scope.info, scope.step, scope.is_new = info, new.checkpoint["id"], True

    def _add_row(self, snapshot: Snapshot, checkpoint_id: str, stop: str | None) -> int:
        scope, info, run = snapshot.scope, snapshot.info, self._writer.run
        number = self.head = 0 if self.head is None else self.head + 1
        before, scope.shown = scope.shown, info.state
        row = TimelineRow(
            run=run.id,
            number=number,
            namespace=scope.namespace,
            checkpoint_id=checkpoint_id,
            kind=info.kind,
            scope=[storable(name) for name in scope.names],
            enclosing=list(dict.fromkeys(link.namespace for link in info.links)),
            ran=info.ran,
            next=info.next,
            state=info.state,
            before=before,
            sends=snapshot.sends,
            lost=info.lost,
            step=snapshot.step,
            recorded_by=run.id,
            gist=storable(snapshot.gist),
            seconds=snapshot.seconds,
            store_mark=self.store_mark,
        )
        self._writer.add_row(row, self.store_owner, volatile_values.take_drawn() if run.parent else None, stop)
        return number
