"""Approvals, and the record of their decisions."""

from typing import Any

from typing_extensions import TypedDict

from debugger.api.shapes.common import Call
from runs.field_types import ApprovalKind, ApprovalStatus, DecisionKind, Id, Origin, Time


class Approval(TypedDict):
    """`nearest` is the recorded call whose result the decision `reuse` takes."""

    id: Id
    run: Id
    origin: Origin
    kind: ApprovalKind
    tool: str | None
    value: Any
    status: ApprovalStatus
    checkpoint: int
    allows: list[DecisionKind]
    description: str
    nearest: Call | None
    expires_at: Time | None
    decision: DecisionKind | None
    decided_by: str | None
    reason: str


class AllowedTool(TypedDict):
    agent: str
    tool: str
    allowed_by: str
    allowed_at: Time


class AuditEntry(TypedDict):
    """`value` is what was asked about, `answer` the decision's value, and `request` the turn's input as text."""

    approval: Id
    run: Id
    agent: str
    origin: Origin
    checkpoint: int
    kind: ApprovalKind
    tool: str | None
    decision: DecisionKind
    reason: str
    value: Any
    answer: Any
    decided_by: str
    asked_at: Time
    decided_at: Time
    request: str
    description: str
    reasoning: str
