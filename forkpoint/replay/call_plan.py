"""How one call of a fork is to be answered."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from forkpoint.store.approvals import ApprovalRecord
from forkpoint.store.calls import CallRecord


@dataclass(frozen=True)
class RecordedQuestion:
    """What a person decided inside a recorded call."""

    approval: ApprovalRecord
    is_own: bool  # the tool itself asked it, and not a call or a graph inside the tool


@dataclass(frozen=True)
class CallPlan:
    """With neither `recorded` nor `stub`, the call is made."""

    recorded: CallRecord | None = None
    result: Any = None  # the recorded one, fitted to this call
    stub: tuple[Any, ...] = ()  # one value, as JSON
    doubt: str = ""  # why a person must allow the call
    asks: bool = False  # the user chose to be asked
    questions: list[RecordedQuestion] = field(default_factory=list)  # what people decided inside the recorded call
    is_fixed: bool = False  # nobody is to be asked about it
    may_connect: bool = True
    writes: dict[str, Any] | None = None  # the recorded ones, fitted to this call
    note: str = ""  # for the step's log
    nearest: int | None = None  # with a doubt: the recorded call that a person may choose in its place
    can_be_allowed: bool = False  # whether a developer's "always" for this tool settles it
    is_guarded: bool = False  # it is made only for what is inside it, so an effect of its own must ask
    is_last: bool = False  # the run is a try of this call, and ends with it
