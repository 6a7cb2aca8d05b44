"""Commits a checkpoint, its timeline row and its notice together."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from typing import Any

import psycopg
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import WRITES_IDX_MAP, ChannelVersions, Checkpoint, CheckpointMetadata, CheckpointTuple

from forkpoint.integrations.langgraph.internals import RETURN
from forkpoint.recording import volatile_values
from forkpoint.recording.activity import Scope
from forkpoint.recording.conditional_breakpoint import ConditionalBreakpoint
from forkpoint.recording.output import OutputRecorder
from forkpoint.recording.pause_gate import COMPILED_BREAKPOINT, PauseGate, stop_due
from forkpoint.replay.timeline_follower import TimelineFollower
from forkpoint.store import checkpoints
from forkpoint.store.checkpoints import CheckpointInfo, SubgraphCall
from forkpoint.store.postgres import notices
from forkpoint.store.postgres.connection import insertion
from forkpoint.store.postgres.saver import CellSaver
from forkpoint.store.postgres.writer import Recorder, RunControls
from forkpoint.text import storable

_STORE_MARK = "coalesce((select max(id) from runs_storewrite where owner = %s), %s)"


@dataclass(frozen=True)
class Snapshot:
    """A checkpoint's values, encoded before any later step can change them."""

    scope: Scope
    cells: dict[str, str]
    mark: CheckpointInfo
    shown: bool
    step: str
    gist: str
    seconds: float | None
    sends: str | None
    is_breakpoint: bool  # one that the graph was compiled with


class RunSaver(CellSaver):
    """Keeps a run in its own thread, while the agent sees one thread id across the family."""

    def __init__(self, recorder: Recorder, output: OutputRecorder, gate: PauseGate, follower: TimelineFollower) -> None:
        super().__init__(recorder.database)
        self._recorder, self._output, self._gate, self._follower = recorder, output, gate, follower
        self._writes: dict[str, Callable[[], Sequence[tuple[str, Any]]]] = {}
        self._watchpoint, self._watched = ConditionalBreakpoint(self.database), ""
        self._snapshots: dict[tuple[str, int], Snapshot] = {}
        self.head: int | None = self.database.rows("select head from runs_run where id = %s", recorder.run.id)[0][
            "head"
        ]
        self._alone: dict[str, str] = {}  # by namespace, the last checkpoint, if its step has one node
        self.store: tuple[str | None, int | None] = (
            None,
            None,
        )  # whose writes a row marks, and its mark if there are none

    def expect(self, step: int, snapshot: Snapshot) -> None:
        self._snapshots[snapshot.scope.namespace, step] = snapshot

    def expect_writes(self, task: str, writes: Callable[[], Sequence[tuple[str, Any]]]) -> None:
        """Has these stored in place of the task's next writes, from which LangGraph removes untracked values."""
        self._writes[task] = writes

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        snapshot = self._snapshots.pop((config["configurable"].get("checkpoint_ns", ""), metadata["step"]), None)
        kept: Any = {key: metadata.get(key) for key in ("source", "step", "parents")}
        if snapshot is None:
            return _seen_as(super().put(self._own(config), checkpoint, kept, new_versions), config)
        scope = snapshot.scope
        # Tried before the run's row is locked, unless the expression is new. The commit deals with a lost database.
        watched, turned = None, None
        with suppress(psycopg.Error):
            turned, watched = self._turned(snapshot, known := self._watched), known
        with self._recorder.commit(f"{self._recorder.page} {notices.RUNS}") as wishes:
            if wishes.break_when != watched:
                self._watched, turned = wishes.break_when, self._turned(snapshot, wishes.break_when)
            self._output.write_pending(snapshot.step)
            number = self._add_row(snapshot, checkpoint["id"], wishes, turned) if snapshot.shown else None
            mark = replace(snapshot.mark, number=number, born=snapshot.mark.born or checkpoint["id"])
            saved = self.put_cells(
                self._own(config), checkpoint, snapshot.cells, {**kept, checkpoints.KEY: mark.stored()}
            )
            if scope.task is None and metadata["source"] == "input":
                self._recorder.set(pending="null")
        scope.mark, scope.step, scope.is_new = mark, checkpoint["id"], True
        self._alone[scope.namespace] = checkpoint["id"] if len(mark.next) == 1 else ""
        self._follower.stop_if_due()
        if number is not None and (mark.next or scope.task):
            self._gate.reach(scope, wishes, turned)
        scope.started = self._gate.clock()
        return _seen_as(saved, config)

    def _turned(self, snapshot: Snapshot, expression: str) -> str | None:
        return self._watchpoint.stop_due(expression, snapshot.scope, snapshot.mark) if snapshot.shown else None

    def _add_row(self, snapshot: Snapshot, checkpoint_id: str, wishes: RunControls, turned: str | None) -> int:
        scope, mark = snapshot.scope, snapshot.mark
        number = self.head = 0 if self.head is None else self.head + 1
        before, scope.shown = scope.shown, mark.state
        row = {
            "run_id": self._recorder.run.id,
            "number": number,
            "namespace": scope.namespace,
            "checkpoint_id": checkpoint_id,
            "kind": mark.kind,
            "scope": [storable(name) for name in scope.names],
            "enclosing": list(dict.fromkeys(link.namespace for link in mark.links)),
            "ran": mark.ran,
            "next": mark.next,
            "state": mark.state,
            "before": before,
            "sends": snapshot.sends,
            "lost": json.dumps(mark.lost),
            "step": snapshot.step,
            "recorded_by": self._recorder.run.id,
            "gist": storable(snapshot.gist),
            "seconds": snapshot.seconds,
            "drawn": volatile_values.take_drawn() if self._recorder.run.parent else None,
        }
        marking = insertion("runs_checkpoint", (*row, "store_mark")).removesuffix("%s)") + f"{_STORE_MARK})"
        self.database.later(marking, *row.values(), *self.store)
        seconds = (snapshot.seconds or 0) if scope.task is None else 0
        due = turned or stop_due(mark.next, wishes)
        due = due or (COMPILED_BREAKPOINT if snapshot.is_breakpoint else stop_due([], wishes))
        self.database.later(
            "update runs_run set head = %s, seconds = seconds + %s,"
            " stop_due = coalesce(%s, case when %s then stop_due end) where id = %s",
            number,
            seconds,
            storable(due) if due is not None and (mark.next or scope.task) else None,
            scope.task is not None,  # a stop may be due in a branch beside this one
            self._recorder.run.id,
        )
        self._follower.reach(number)
        return number

    def writing(self) -> AbstractContextManager[Any]:
        return self._recorder.commit("", durable=False)  # the next checkpoint's commit makes it durable

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        writes = self._writes.pop(task_id, lambda: writes)()
        alone = self._alone.get(config["configurable"]["checkpoint_ns"])
        is_plain = 0 < len(writes) < 50 and not any(name in WRITES_IDX_MAP or name == RETURN for name, _ in writes)
        if alone == config["configurable"]["checkpoint_id"] and is_plain:  # its checkpoint follows at once
            self.put_writes_later(self._own(config), writes, task_id, task_path)
        else:
            super().put_writes(self._own(config), writes, task_id, task_path)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        found = super().get_tuple(self._own(config))
        return _tuple_seen_as(found, config) if found else None

    def slots_of(self, task: str) -> list[SubgraphCall]:
        """The graphs that a task had called before it was interrupted, paused or forked."""
        rows = self.database.rows(
            "select distinct metadata -> %s -> 'slot' as slot from checkpoints"
            " where thread_id = %s and metadata -> %s -> 'links' -> -1 ->> 'task' = %s",
            checkpoints.KEY,
            self._recorder.run.id,
            checkpoints.KEY,
            task,
        )
        return sorted((SubgraphCall(**row["slot"]) for row in rows), key=lambda slot: slot.index)

    def store_uses_of(self, task: str) -> dict[str, str]:
        """What a task had asked of the Store by the time that it called those graphs."""
        rows = self.database.rows(
            "select distinct link -> 'store' as uses"
            " from checkpoints, jsonb_array_elements(metadata -> %s -> 'links') link"
            " where thread_id = %s and link ->> 'task' = %s",
            checkpoints.KEY,
            self._recorder.run.id,
            task,
        )
        return {key: cell for row in rows for key, cell in row["uses"].items()}

    def list(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        config = config or {"configurable": {}}
        return (_tuple_seen_as(found, config) for found in super().list(self._own(config), **options))

    def _own(self, config: RunnableConfig) -> RunnableConfig:
        return {"configurable": {**config["configurable"], "thread_id": self._recorder.run.id}}


def _seen_as(own: RunnableConfig, asked: RunnableConfig) -> RunnableConfig:
    return {"configurable": {**own["configurable"], "thread_id": asked["configurable"].get("thread_id")}}


def _tuple_seen_as(found: CheckpointTuple, asked: RunnableConfig) -> CheckpointTuple:
    parent = _seen_as(found.parent_config, asked) if found.parent_config else None
    return found._replace(config=_seen_as(found.config, asked), parent_config=parent)
