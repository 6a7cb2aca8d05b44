"""Records of LangGraph's checkpoints, and of what Forkpoint keeps in their metadata so that a fork guesses nothing."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from forkpoint.errors import RestoreError
from forkpoint.store.calls import CallKey
from forkpoint.values.cells import FORMAT

KEY = "forkpoint"


@dataclass(frozen=True)
class EnclosingTask:
    """A task that a scope is inside, as it stood when the scope was entered."""

    namespace: str
    checkpoint: str
    task: str
    task_id: str
    answers: str | None = None  # a cell: what `interrupt()` had returned to the task by then
    finished: list[str] = field(default_factory=list)  # the `@task`s that had their result by then
    store: dict[str, str] = field(default_factory=dict)  # cells: what each of its uses of the Store had returned
    has_untracked: bool = True  # False if an interrupt had emptied the untracked channels of the task's graph
    emptied: list[str] | None = None  # the tasks whose untracked writes went with that; None for all
    is_unrecorded: bool = False  # it is in a graph without checkpoints, and so has a new id each time

    @property
    def place(self) -> tuple[str, str, str]:
        return self.namespace, self.checkpoint, self.task


@dataclass(frozen=True)
class SubgraphCall:
    """Tells apart the graphs that one task calls, in whatever order they start."""

    callee: str
    input: str = ""
    calls: list[str] = field(default_factory=list)
    shown: list[str] = field(default_factory=list)
    index: int = 0
    identity: str = ""  # of a smolagents agent that outlives the step
    others: list[str] = field(default_factory=list)  # the inputs of the task's other calls, before a fork
    is_imported: bool = False  # the calls around it are not known, and `callee` may have only the nodes that ran
    after: list[int] = field(default_factory=list)  # the slots that calls with this input had taken before it

    @property
    def call_names(self) -> list[str]:
        return [CallKey.parse(call).name for call in self.calls]


@dataclass(frozen=True)
class CheckpointInfo:
    """Forkpoint's part of a checkpoint's metadata."""

    kind: str
    number: int | None  # None if the timeline does not show this checkpoint
    born: str  # the id of the first checkpoint of this call of the graph
    budget_from: int  # the step from which the recursion limit counts
    state: str  # a cell
    keys: list[str]  # the channels that are state
    input_keys: list[str]  # the keys of a pending input that show as state
    ran: list[str]
    next: list[str]
    lost: list[list[str]]
    slot: SubgraphCall
    links: list[EnclosingTask]
    format: int = FORMAT
    failed: list[str] = field(default_factory=list)  # those that ran and whose error went to their handler
    channels: dict[str, str] | None = None  # the kind of each that is not a plain value, if that is known
    has_untracked: bool = True  # False if the run went on from here with its untracked channels empty
    emptied: list[str] | None = None  # as in a `EnclosingTask`

    @property
    def succeeded(self) -> list[str]:
        """The nodes whose edges were followed."""
        return list(Counter(self.ran) - Counter(self.failed))

    def stored(self) -> dict[str, Any]:
        return {**vars(self), "slot": vars(self.slot), "links": list(map(vars, self.links))}

    @classmethod
    def of(cls, metadata: Any) -> CheckpointInfo | None:
        data = metadata.get(KEY)
        if data is None:
            return None
        if data["format"] > FORMAT:
            raise RestoreError("A newer Forkpoint wrote this checkpoint. Upgrade Forkpoint to use it.")
        return cls(
            **{**data, "slot": SubgraphCall(**data["slot"]), "links": [EnclosingTask(**link) for link in data["links"]]}
        )


@dataclass(frozen=True)
class StoredCheckpoint:
    """A checkpoint as it is stored, with a cell for each channel's value."""

    thread: str
    namespace: str
    checkpoint: dict[str, Any]
    metadata: dict[str, Any]
    info: CheckpointInfo

    @property
    def id(self) -> str:
        return str(self.checkpoint["id"])

    @property
    def cells(self) -> dict[str, str]:
        return dict(self.checkpoint["channel_values"])


@dataclass(frozen=True)
class TaskWrite:
    """What a task wrote to one channel, in the step after a checkpoint."""

    task_id: str
    task_path: str
    idx: int
    channel: str
    cell: str


def next_version(current: str | None, channel: None = None) -> str:
    """A channel's next version. Unlike the stock saver it draws no random number, which would change a seeded agent."""
    return f"{int(current or 0) + 1:010}"
