"""Searches, the history of a value, notes and outlines."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

from runs.field_types import CallKind, CallSource, Cause, DecisionKind, FoundIn, Id
from runs.queries.timeline import CheckpointSummary


class ListedCheckpoint(CheckpointSummary):
    """A search by `text` adds `found_in`, and one by `where` adds `turns_true`."""

    found_in: NotRequired[list[FoundIn]]
    turns_true: NotRequired[bool]


class CheckpointList(TypedDict):
    """Only a search has `warnings`."""

    items: list[ListedCheckpoint]
    count: int
    warnings: NotRequired[list[str]]


class BlamedCall(TypedDict):
    kind: CallKind
    name: str
    source: CallSource


class BlamedStub(TypedDict):
    name: str
    author: str | None


class BlamedDecision(TypedDict):
    approval: Id
    decision: DecisionKind
    decided_by: str


class BlamedFork(TypedDict):
    run: Id
    author: str | None


class ValueChange(TypedDict):
    """`number` is the checkpoint, and `inside` the step of a subgraph that set the same value."""

    number: int
    value: Any
    path: str
    scope: list[str]
    cause: Cause
    nodes: list[str]
    call: BlamedCall | None
    stubs: list[BlamedStub]
    decisions: list[BlamedDecision]
    fork: BlamedFork | None
    inside: "ValueChange | None"


class Note(TypedDict):
    checkpoint: int
    text: str
    author: str
    inherited: bool


class FoundRun(TypedDict):
    id: Id
    parent: Id | None


class Outline(TypedDict):
    """Markdown."""

    text: str


class Value(TypedDict):
    value: Any
