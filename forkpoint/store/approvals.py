"""Records of what a run asked of a person. `runs.models.Approval` describes each field."""

from __future__ import annotations

import datetime
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any


@dataclass(frozen=True, kw_only=True)
class NewApproval:
    checkpoint: int
    head: int
    step: str
    task: str
    key: str
    position: int
    kind: str
    tool: str | None
    form: str
    value: str
    schema: Any
    allows: list[str]
    description: str
    reasoning: str = ""
    inside: list[str] = field(default_factory=list)
    is_replayed: bool = False
    nearest: int | None = None
    blocks: bool = False


@dataclass(frozen=True, kw_only=True)
class ApprovalRecord(NewApproval):
    id: str
    status: str
    decision: str | None
    answer: Any  # JSON with its secrets sealed, as `reason` has
    reason: str
    decided_by: str
    is_under_way: bool
    created_at: datetime.datetime
    decided_at: datetime.datetime | None

    @property
    def is_agents_own(self) -> bool:
        """Whether it came from `interrupt()`, and not from a hold or a guard of Forkpoint's."""
        return is_agents_own(self.task, self.key)


@dataclass(frozen=True)
class GivenDecision:
    """What an approval is stored with if nobody is to be asked."""

    status: str
    decision: str | None
    answer: Any
    reason: str
    decided_by: str
    decided_at: datetime.datetime | None

    @classmethod
    def like(cls, earlier: ApprovalRecord) -> GivenDecision:
        return cls(**{it.name: getattr(earlier, it.name) for it in fields(cls)})


def is_agents_own(task: str, key: str) -> bool:
    return not task or key.startswith(("interrupt ", "again "))


def awaited_in(approvals: Iterable[Any]) -> list[Any]:
    """Those that a run waits for, if a test can get as far: each interrupted the graph, from outside any call."""
    pending = [it for it in approvals if it.status == "pending"]
    return [] if any(it.blocks or it.inside for it in pending) else pending
