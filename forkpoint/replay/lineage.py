"""A fork's ancestors, and when each of them did what the fork does again."""

from __future__ import annotations

import datetime
from dataclasses import dataclass

from forkpoint.lazy import cached_property
from forkpoint.recording.volatile_values import VolatileMatcher
from forkpoint.store.postgres.connection import Row
from forkpoint.store.postgres.writer import Recorder

_LINE = """
with recursive line as (
    select id, parent_id, forked_at, created_at, 0 as depth from runs_run where id = %s
    union all
    select run.id, run.parent_id, run.forked_at, run.created_at, depth + 1
    from runs_run as run join line on run.id = line.parent_id
)
select id::text as run, forked_at, created_at from line order by depth
"""
_BEGAN = "select min(created_at) as at from runs_checkpoint where run_id = %s and number >= %s"
_DRAWN = "select unnest(drawn) as end from runs_checkpoint where run_id = any(%s) and drawn is not null"


@dataclass(frozen=True)
class Ancestor:
    depth: int  # 0 for the parent
    first: int  # its calls from this checkpoint on are not in the fork's past
    last: float  # those before this one are on the parent's timeline


class Lineage:
    def __init__(self, recorder: Recorder) -> None:
        self._database, self._run = recorder.database, recorder.run
        self._known: dict[str, tuple[float | None, set[int]]] = {}

    @cached_property
    def ancestors(self) -> dict[str, Ancestor]:
        cuts = [row["forked_at"] for row in self._line]
        return {
            row["run"]: Ancestor(depth, min(cuts[: depth + 1]), min(cuts[1 : depth + 1], default=float("inf")))
            for depth, row in enumerate(self._line[1:])
        }

    def then(self, run: str, at: datetime.datetime, any_day: bool = False) -> VolatileMatcher:
        """For a value of that ancestor. What it drew itself is no news, so only later runs' uuids count."""
        ancestor = self.ancestors[run]
        later = self._line[: ancestor.depth + 1]
        if run not in self._known:
            began = self._database.rows(_BEGAN, run, ancestor.first)[0]["at"]
            drawn = {row["end"] for row in self._database.rows(_DRAWN, [row["run"] for row in later])}
            self._known[run] = began and began.timestamp(), drawn
        return VolatileMatcher(
            at, self._known[run][0], later[-1]["created_at"].timestamp(), self._known[run][1], any_day
        )

    @cached_property
    def _line(self) -> list[Row]:
        return self._database.rows(_LINE, self._run.id)
