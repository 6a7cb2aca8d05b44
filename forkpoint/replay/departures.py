"""The first difference between a strict replay and its recording."""

from __future__ import annotations

from dataclasses import dataclass

from forkpoint.values.diff import ValueChange


@dataclass(frozen=True)
class Departure:
    """How a replay leaves the recording."""

    reason: str
    change: ValueChange | None = None
