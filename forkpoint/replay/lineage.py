"""A fork's ancestors, and when each of them did what the fork does again."""

from __future__ import annotations

import datetime
from dataclasses import dataclass

from forkpoint.cached_attribute import cached_property
from forkpoint.recording.volatile_values import VolatileMatcher
from forkpoint.store.approvals import ApprovalRecord
from forkpoint.store.protocols import Reader
from forkpoint.store.runs import ForkPoint, RunRecord


@dataclass(frozen=True)
class Ancestor:
    depth: int  # 0 for the parent
    first: int  # its calls from this checkpoint on are not in the fork's past
    last: float  # those before this one are on the parent's timeline


class Lineage:
    def __init__(self, reader: Reader, run: RunRecord) -> None:
        self._reader, self._run = reader, run
        self._known: dict[str, tuple[float | None, set[int]]] = {}

    @cached_property
    def ancestors(self) -> dict[str, Ancestor]:
        cuts = [row.number for row in self._line]
        return {
            row.run: Ancestor(depth, min(cuts[: depth + 1]), min(cuts[1 : depth + 1], default=float("inf")))
            for depth, row in enumerate(self._line[1:])
        }

    def later_decisions(self) -> list[ApprovalRecord]:
        """Those on the parent's timeline from the fork point on, in their order."""
        return [
            approval
            for run, ancestor in reversed(self.ancestors.items())
            for approval in self._reader.approvals(run, status="decided")
            if ancestor.first <= approval.head < ancestor.last
        ]

    def then(self, run: str, at: datetime.datetime, any_day: bool = False) -> VolatileMatcher:
        """For a value of that ancestor. What it drew itself is no news, so only later runs' uuids count."""
        ancestor = self.ancestors[run]
        later = self._line[: ancestor.depth + 1]
        if run not in self._known:
            began = self._reader.first_time(run, ancestor.first)
            drawn = self._reader.drawn_uuids([row.run for row in later])
            self._known[run] = began.timestamp() if began else None, drawn
        return VolatileMatcher(at, self._known[run][0], later[-1].created_at.timestamp(), self._known[run][1], any_day)

    @cached_property
    def _line(self) -> list[ForkPoint]:
        return self._reader.lineage(self._run.id)
