"""Records of a run that is stored all at once: a fork's start, or an imported thread."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from forkpoint.store.approvals import NewApproval
from forkpoint.store.checkpoints import StoredCheckpoint, TaskWrite
from forkpoint.store.runs import LogEntry, RunEnding, RunRecord, Span, TimelineRow


@dataclass(frozen=True)
class NewFork:
    """A fork's first records. `run` is the draft, with the status and the options that it has as a fork."""

    run: RunRecord
    edit: str  # in a few words
    checkpoints: list[tuple[StoredCheckpoint, list[TaskWrite]]]
    row: TimelineRow


@dataclass(frozen=True, kw_only=True)
class ImportedRun:
    id: str
    family: str
    key: str
    about: Any  # JSON, for `Run.imported`
    title: str
    input: Any
    graphs: Any
    head: int
    ending: RunEnding
    parent: str | None
    forked_at: int | None
    inherits: list[Span]
    edit: str
    checkpoints: list[tuple[StoredCheckpoint, list[TaskWrite]]]
    rows: list[TimelineRow]
    approvals: list[NewApproval]
    logs: list[LogEntry]
