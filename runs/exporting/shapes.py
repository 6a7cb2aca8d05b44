"""The shape of an export, and the parts that the API's answers share with it."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from runs.field_types import (
    AgentKind,
    ApprovalKind,
    ApprovalStatus,
    CallKind,
    CallSource,
    CallStatus,
    DecisionKind,
    Id,
    Origin,
    RunStatus,
    Time,
)


class Parent(TypedDict):
    run: Id
    checkpoint: int


class Usage(TypedDict):
    """`cost` is in US dollars, without the unpriced calls. It is null if no call has a price."""

    input_tokens: int
    output_tokens: int
    cost: float | None
    unpriced_calls: int


class LostValue(TypedDict):
    """A part of a state that could not be stored."""

    path: str
    type: str


class ExportedCall(TypedDict):
    id: int
    within: int | None
    kind: CallKind
    node: str
    source: CallSource
    status: CallStatus
    seconds: float | None
    input_tokens: int | None
    output_tokens: int | None
    name: str
    request: Any
    result: Any
    partial: str | None
    error: str | None


class ExportedApproval(TypedDict):
    kind: ApprovalKind
    status: ApprovalStatus
    decision: DecisionKind | None
    tool: str | None
    value: Any
    answer: Any
    reason: str | None
    decided_by: str | None
    decided_at: Time | None


class ExportedStep(TypedDict):
    scope: list[str]
    ran: list[str]
    calls: list[ExportedCall]
    logs: list[dict[str, str]]
    approvals: list[ExportedApproval]


class UnfinishedStep(ExportedStep):
    after: int


class ExportedChange(TypedDict):
    path: str
    old: NotRequired[Any]
    new: NotRequired[Any]


class ExportedCheckpoint(ExportedStep):
    run: Id
    number: int
    next: list[str]
    imported: bool
    summary: str
    seconds: float | None
    state: Any
    sends: Any
    lost: list[LostValue]
    changes: list[ExportedChange]
    edits: list[ExportedChange]


class ExportedTurn(TypedDict):
    after: int | None
    input: Any


class ExportedNote(TypedDict):
    checkpoint: int
    text: str
    author: str


class ExportedRun(TypedDict):
    """`timeline` has the places of its checkpoints in the export's `checkpoints`."""

    id: Id
    agent: str
    kind: AgentKind
    origin: Origin
    label: str | None
    sandbox: bool | Literal["os"]
    sandbox_from: int | None
    executor: str | None
    name: str | None
    title: str
    status: RunStatus
    created_at: Time
    parent: Parent | None
    edit: str | None
    input: Any
    config: Any
    context: Any
    turns: list[ExportedTurn]
    output: Any
    error: str | None
    seconds: float | None
    usage: Usage
    notes: list[ExportedNote]
    timeline: list[int]
    unfinished: list[UnfinishedStep]


class Export(TypedDict):
    """States, outputs, requests and results are packed: they refer to entries of `values`."""

    format: str
    version: int
    exported_at: Time
    run: Id
    runs: list[ExportedRun]
    checkpoints: list[ExportedCheckpoint]
    values: list[Any]
