"""One branch of an imported thread, and the records that it becomes."""

from __future__ import annotations

import functools
import uuid
from dataclasses import dataclass, field, replace

from forkpoint.approvals import interrupt_payloads
from forkpoint.approvals.approval_queue import new_approval
from forkpoint.hosting.thread_import.checkpoints import ImportedCheckpoint
from forkpoint.hosting.thread_import.endings import Question
from forkpoint.hosting.thread_import.thread import SavedCheckpoint, Thread
from forkpoint.integrations import agent_tools
from forkpoint.integrations.langgraph.internals import compatibility
from forkpoint.store import langgraph_names
from forkpoint.store.approvals import NewApproval
from forkpoint.store.checkpoints import StoredCheckpoint, TaskWrite
from forkpoint.store.runs import Span, TimelineRow
from forkpoint.text import storable
from forkpoint.values.codec import ValueCodec


@dataclass
class RunDraft:
    """A run whose checkpoints are numbered, and not yet stored."""

    entries: list[ImportedCheckpoint]
    parent: RunDraft | None = None
    point: ImportedCheckpoint | None = None  # the parent's entry that it is forked from
    id: str = field(default_factory=lambda: str(uuid.uuid4()))

    def __post_init__(self) -> None:
        for number, entry in enumerate((it for it in self.entries if it.is_shown), self.forked_at or 0):
            entry.info, self.head = replace(entry.info, number=number), number

    @property
    def forked_at(self) -> int | None:
        return self.point.info.number if self.point else None

    def entry_of(self, saved: SavedCheckpoint | None) -> ImportedCheckpoint:
        return next(entry for entry in self.entries if entry.saved is saved)

    def inherits(self) -> list[Span]:
        if self.parent is None or self.forked_at is None:
            return []
        spans = [*self.parent.inherits(), Span(self.parent.id, self.parent.forked_at or 0, self.forked_at)]
        return [Span(run, first, min(last, self.forked_at - 1)) for run, first, last in spans if first < self.forked_at]

    def memories(self) -> list[ImportedCheckpoint]:
        """Where each subgraph with its own memory stood at the fork point."""
        if self.parent is None or self.point is None:
            return []
        earlier = [*self.parent.memories(), *self.parent.entries[: self.parent.entries.index(self.point)]]
        heads = {entry.saved.namespace: entry for entry in earlier}
        return [entry for namespace, entry in heads.items() if namespace and ":" not in namespace]


class DraftRecords:
    def __init__(self, codec: ValueCodec, thread: Thread, draft: RunDraft) -> None:
        self._codec, self._thread, self._draft = codec, thread, draft

    def checkpoints(self) -> list[tuple[StoredCheckpoint, list[TaskWrite]]]:
        own = [(self._checkpoint(entry), self._writes(entry)) for entry in self._draft.entries]
        return [*((self._checkpoint(entry), []) for entry in self._draft.memories()), *own]

    def rows(self) -> list[TimelineRow]:
        return [self._row(entry) for entry in self._draft.entries if entry.is_shown]

    def approvals(self, question: Question) -> list[NewApproval]:
        interrupt, number, head = question.interrupt, question.entry.info.number, self._draft.head
        asks = interrupt_payloads.asks_in(interrupt.value, getattr(interrupt, "response_schema", None))
        approval = functools.partial(
            new_approval,
            checkpoint=head if number is None else number,
            head=head,
            step=question.entry.saved.id,
            task=question.task,
            key=f"interrupt {uuid.uuid4().hex} {question.position}",
        )
        return [approval(self._codec, ask, position=at) for at, ask in enumerate(agent_tools.with_schemas(asks))]

    def _checkpoint(self, entry: ImportedCheckpoint) -> StoredCheckpoint:
        parents = {link.namespace: link.checkpoint for link in entry.place.links}
        metadata = {"source": entry.saved.source, "step": entry.saved.step, "parents": parents}
        checkpoint = {**compatibility.as_stored(entry.checkpoint), "channel_values": entry.cells}
        return StoredCheckpoint(self._draft.id, entry.saved.namespace, checkpoint, metadata, entry.info)

    def _writes(self, entry: ImportedCheckpoint) -> list[TaskWrite]:
        return [
            TaskWrite(
                it.task_id, it.task_path, it.idx, it.channel, self._codec.encoder().exact(self._thread.value(it.blob))
            )
            for it in entry.saved.writes
            if it.task_id != langgraph_names.NO_TASK and not (entry.is_old and it.is_result)
        ]

    def _row(self, entry: ImportedCheckpoint) -> TimelineRow:
        draft, info = self._draft, entry.info
        point = draft.point if entry is draft.entries[0] else None
        step = point or entry  # a fork's first row is its parent's step, with the fork's state
        before = step.before
        return TimelineRow(
            run=draft.id,
            number=info.number or 0,
            namespace=entry.saved.namespace,
            checkpoint_id=entry.saved.id,
            kind=info.kind,
            scope=[storable(name) for name in entry.place.names],
            enclosing=list(dict.fromkeys(link.namespace for link in info.links)),
            ran=step.info.ran,
            next=info.next,
            state=info.state,
            before=before.info.state if before and before.is_shown else None,
            unedited=point.info.state if point else None,
            sends=entry.sends,
            lost=info.lost,
            step=before.saved.id if before and step.info.ran else "",
            recorded_by=draft.id,
            gist=storable(entry.gist or step.gist),
            is_imported=True,
        )
