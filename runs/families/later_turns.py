"""The turns that a fork and its parent took after the fork point."""

from __future__ import annotations

from typing import NamedTuple
from uuid import UUID

from runs.models import Run
from runs.queries import values


class Turn(NamedTuple):
    after: int  # the checkpoint before it
    input: str  # a cell


def of(fork: Run, parent: Run) -> tuple[list[Turn], list[Turn]]:
    """The fork's, and the parent's with those that it inherits."""
    first = fork.forked_at or 0
    spans = [(UUID(key), last) for key, _, last in parent.inherits if last >= first]
    holders = Run.objects.only("turns").in_bulk([key for key, _ in spans])
    theirs = [*((holders[key], last) for key, last in spans if key in holders), (parent, parent.head or 0)]
    return _between(fork, first, fork.head or 0), [it for run, last in theirs for it in _between(run, first, last)]


def _between(run: Run, first: int, last: int) -> list[Turn]:
    return [Turn(after, given.text) for after, given in values.turns_of(run) if first <= after <= last]
