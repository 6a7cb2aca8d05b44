"""What a run asks a person, and what that person decides."""

from __future__ import annotations

import datetime
from dataclasses import dataclass
from typing import Any

DECISIONS = ("approve", "edit", "reject", "respond")
REUSE = "reuse"  # one more, for a call that has a recorded one near it
GUARD = "guard"  # the form of an approval that a developer can grant for good
BY_THE_PROGRAM = "the program"  # who answers an interrupt in a recorded program
BY_THE_CLOCK = "forkpoint"  # who decides an approval that expires
BY_THE_RULES = "the rules"  # who decides in a behaviour test or an experiment


@dataclass(frozen=True)
class ApprovalRequest:
    """One approval, before it is stored."""

    kind: str
    value: Any
    tool: str | None = None
    allows: tuple[str, ...] = DECISIONS
    schema: Any = None  # of the value; for a question, of the answer
    description: str = ""
    form: str = "hold"
    is_replayed: bool = False  # decided as in the recording, it runs nothing
    nearest: int | None = None  # the recorded call that REUSE takes
    names: tuple[str, ...] = ()  # those that a call goes by, the narrowest first
    held_by: tuple[str, ...] = ()  # more names that hold it
    is_new: bool = False  # the recording cannot answer this call, so it needs permission besides this


@dataclass(frozen=True)
class Decision:
    id: str
    decision: str
    value: Any  # the edit or the response
    reason: str
    who: str
    asked: str  # a cell: the value that was shown
    asked_at: datetime.datetime
    was_begun: bool = False  # a process began what was approved, and neither ended it nor came to rest
    nearest: int | None = None

    def refusal(self, what: str) -> str:
        """As the model or the user reads it."""
        outcome = "it was not tried again" if self.was_begun else "it did not run"
        doubt = " An earlier try may have taken effect." if self.was_begun else ""
        if self.who == BY_THE_CLOCK:
            return f"Nobody decided in time on {what}, so {outcome}.{doubt}"
        return f"A person rejected {what}, so {outcome}.{doubt}{f' Reason: {self.reason}' if self.reason else ''}"
