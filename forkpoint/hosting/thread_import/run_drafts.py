"""Writes one imported line as a run."""

from __future__ import annotations

import json
import uuid
from dataclasses import dataclass, field, replace
from typing import Any

from forkpoint.approvals import interrupt_payloads
from forkpoint.approvals.approval_queue import columns_of
from forkpoint.hosting.thread_import.checkpoints import ImportedCheckpoint
from forkpoint.hosting.thread_import.endings import Ending, Question
from forkpoint.hosting.thread_import.thread import SavedCheckpoint, Thread
from forkpoint.integrations import agent_tools
from forkpoint.integrations.langgraph import internals
from forkpoint.store import checkpoints
from forkpoint.store.postgres.connection import Database
from forkpoint.store.postgres.saver import CellSaver
from forkpoint.text import storable


@dataclass
class RunDraft:
    """A run whose checkpoints are numbered, and not yet stored."""

    entries: list[ImportedCheckpoint]
    parent: RunDraft | None = None
    point: ImportedCheckpoint | None = None  # the parent's entry that it is forked from
    id: str = field(default_factory=lambda: str(uuid.uuid4()))

    def __post_init__(self) -> None:
        for number, entry in enumerate((it for it in self.entries if it.is_shown), self.forked_at or 0):
            entry.mark, self.head = replace(entry.mark, number=number), number

    @property
    def forked_at(self) -> int | None:
        return self.point.mark.number if self.point else None

    def entry_of(self, saved: SavedCheckpoint | None) -> ImportedCheckpoint:
        return next(entry for entry in self.entries if entry.saved is saved)

    def inherits(self) -> list[list[Any]]:
        if self.parent is None or self.forked_at is None:
            return []
        spans: list[list[Any]] = [*self.parent.inherits(), [self.parent.id, self.parent.forked_at or 0, self.forked_at]]
        return [[run, first, min(last, self.forked_at - 1)] for run, first, last in spans if first < self.forked_at]

    def memories(self) -> list[ImportedCheckpoint]:
        """Where each subgraph with its own memory stood at the fork point."""
        if self.parent is None or self.point is None:
            return []
        earlier = [*self.parent.memories(), *self.parent.entries[: self.parent.entries.index(self.point)]]
        heads = {entry.saved.namespace: entry for entry in earlier}
        return [entry for namespace, entry in heads.items() if namespace and ":" not in namespace]


class DraftWriter:
    def __init__(self, database: Database, thread: Thread, draft: RunDraft) -> None:
        self._database, self._thread, self._draft, self._saver = database, thread, draft, CellSaver(database)

    def write(self, ending: Ending) -> None:
        for entry in (*self._draft.memories(), *self._draft.entries):
            self._checkpoint(entry)
        for entry in self._draft.entries:
            self._writes(entry)
            if entry.is_shown:
                self._row(entry)
        for question in ending.questions:
            self._approvals(question)
        # They were stored as withdrawn, because storing a pending one sends a webhook.
        self._database.rows("update runs_approval set status = 'pending' where run_id = %s", self._draft.id)
        if failed := ending.failed_in:
            log = {"step": failed.saved.id, "node": ", ".join(failed.mark.next), "kind": "traceback"}
            text = storable(f"{ending.error}\nThe imported thread has no traceback.")
            self._database.insert("runs_log", run_id=self._draft.id, text=text, **log)

    def _checkpoint(self, entry: ImportedCheckpoint) -> None:
        # With no parent: the stock saver would look there for the Sends of an old checkpoint.
        address: Any = {"configurable": {"thread_id": self._draft.id, "checkpoint_ns": entry.saved.namespace}}
        parents = {link.namespace: link.checkpoint for link in entry.place.links}
        metadata = {"source": entry.saved.source, "step": entry.saved.step, "parents": parents}
        checkpoint: Any = entry.checkpoint
        self._saver.put_cells(address, checkpoint, entry.cells, {**metadata, checkpoints.KEY: entry.mark.stored()})

    def _writes(self, entry: ImportedCheckpoint) -> None:
        for write in entry.saved.writes:
            if write.task_id != internals.NO_TASK and not (entry.is_old and write.is_result):
                self._database.rows(
                    "insert into checkpoint_writes (thread_id, checkpoint_ns, checkpoint_id, task_id, task_path, idx,"
                    " channel, type, blob) values (%s, %s, %s, %s, %s, %s, %s, 'cell', %s)",
                    *(self._draft.id, entry.saved.namespace, entry.saved.id),
                    *(write.task_id, write.task_path, write.idx, write.channel),
                    self._database.encoder().exact(self._thread.value(write.blob)).encode(),
                )

    def _row(self, entry: ImportedCheckpoint) -> None:
        draft, mark = self._draft, entry.mark
        point = draft.point if entry is draft.entries[0] else None
        step = point or entry  # a fork's first row is its parent's step, with the fork's state
        before = step.before
        self._database.insert(
            "runs_checkpoint",
            run_id=draft.id,
            number=mark.number,
            namespace=entry.saved.namespace,
            checkpoint_id=entry.saved.id,
            kind=mark.kind,
            scope=[storable(name) for name in entry.place.names],
            enclosing=list(dict.fromkeys(link.namespace for link in mark.links)),
            ran=step.mark.ran,
            next=mark.next,
            state=mark.state,
            before=before.mark.state if before and before.is_shown else None,
            unedited=point.mark.state if point else None,
            sends=entry.sends,
            lost=json.dumps(mark.lost),
            step=before.saved.id if before and step.mark.ran else "",
            recorded_by=draft.id,
            gist=storable(entry.gist or step.gist),
            is_imported=True,
        )

    def _approvals(self, question: Question) -> None:
        interrupt, number = question.interrupt, question.entry.mark.number
        asks = agent_tools.with_schemas(
            interrupt_payloads.asks_in(interrupt.value, getattr(interrupt, "response_schema", None))
        )
        key = f"interrupt {uuid.uuid4().hex} {question.position}"
        for position, ask in enumerate(asks):
            self._database.insert(
                "runs_approval",
                id=uuid.uuid4(),
                run_id=self._draft.id,
                checkpoint=self._draft.head if number is None else number,
                head=self._draft.head,
                step=question.entry.saved.id,
                task=question.task,
                key=key,
                position=position,
                status="withdrawn",
                **columns_of(self._database, ask),
            )
