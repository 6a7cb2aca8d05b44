"""What a user asks of a fork, and the checkpoint that comes of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from forkpoint.edits.operations import Operation


@dataclass(frozen=True)
class ForkRequest:
    """What the user asks of a fork."""

    operations: list[Operation]
    reroute: bool
    is_preview: bool
    call: int | None  # the call whose result the operations edit, in place of the state
    tools: list[str]  # those that have a choice of their own
    reply: int | None = None  # the call whose result stands in for that of `call`


@dataclass(frozen=True)
class EditedCheckpoint:
    """A checkpoint after an edit, not yet stored."""

    cells: dict[str, str]
    state: str
    lost: list[list[str]]
    next: list[str]
    notes: list[str] = field(default_factory=list)
    bookkeeping: dict[str, Any] = field(default_factory=dict)  # what changes in the checkpoint besides values
    input_keys: list[str] = field(default_factory=list)
    rerouted: list[str] | None = None  # what would run next if routing were evaluated again
    has_sends: bool = False
    untouched: dict[str, Any] = field(default_factory=dict)  # by cell: values just as they were decoded


def unchanged_send_note(node: str) -> str:
    return f"{node} was sent its own arguments before this checkpoint, and the edit does not change those."
