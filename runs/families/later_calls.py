"""The tool calls, requests and commands that a fork and its parent made after the fork point."""

from __future__ import annotations

import math
import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

from forkpoint.store.calls import KINDS_WITH_EFFECTS, CallKind
from forkpoint.text import one_line
from runs.models import Run
from runs.queries import prepared

MOST_CALLS = 1000
MOST_NAMED, LONGEST = 3, 50

# Of the parent's earlier calls, only those of the tasks that the fork runs again.
_CALLS = f"""
with own as (select * from runs_call where run_id = %(fork)s and kind = any(%(kinds)s) limit {MOST_CALLS + 1}),
theirs as (
    select call.* from unnest(%(holders)s::uuid[], %(lasts)s::int[]) as span(run, last)
    join runs_call as call on run_id = span.run and head <= span.last and kind = any(%(kinds)s)
    where head >= %(at)s or task in (select task from own) limit {MOST_CALLS + 1})
select id, run_id, head, task, key, within, original, kind, name, gist, md5(request), source, status
from (select * from own union all select * from theirs) as calls order by id
"""


class Made(NamedTuple):
    id: int
    run: UUID
    head: int
    task: str
    key: str
    within: int | None
    original: int | None
    kind: str
    name: str
    gist: str
    request: str  # a digest
    source: str
    status: str

    @property
    def ending(self) -> str:
        return "ran" if self.status != "failed" else "rejected" if self.source == "stub" else "failed"


@dataclass(frozen=True)
class LaterCalls:
    parent: list[Made]
    fork: list[Made]

    @classmethod
    def among(cls, found: list[Made], fork: UUID, at: int, settled: list[str]) -> LaterCalls:
        """A call that a task makes again is one call. `settled` has patterns for the tasks that do not run again."""
        own = {(it.task, it.key): it for it in found if it.run == fork}
        theirs = {(it.task, it.key): it for it in found if it.run != fork}
        shared = {
            place
            for place, it in theirs.items()
            if it.head < at or any(re.search(pattern, it.task) for pattern in settled)
        }
        parent, made = ([it for place, it in side.items() if place not in shared] for side in (theirs, own))
        return cls(_without_parts(parent, made), _without_parts(made, parent))

    @property
    def are_same(self) -> bool:
        a, b = (Counter((it.name, it.request, it.ending) for it in side) for side in (self.parent, self.fork))
        return a == b

    def differences(self, is_cut_short: bool) -> list[str]:
        """What a fork that failed did not get to is no news.

        Rejections are left to the approvals, which also have those that stopped a call before it began.
        """
        before, after = (Counter((it.name, it.gist, it.ending) for it in side) for side in (self.parent, self.fork))
        added, gone = after - before, () if is_cut_short else before - after
        words = [
            f"called {self._named(name, gist)}{' (failed)' * (ending == 'failed')}{f' ×{count}' * (count > 1)}"
            for (name, gist, ending), count in added.items()
            if ending != "rejected"
        ]
        words = list(dict.fromkeys(words))
        called, changed = {it.name for it in self.fork}, {name for name, _, _ in added}
        for name in dict.fromkeys(name for name, _, ending in gone if name not in changed and ending != "rejected"):
            words.append(f"fewer calls of {name}" if name in called else f"did not call {name}")
        return words[:MOST_NAMED] + ["more calls differ"] * (len(words) > MOST_NAMED)

    def _named(self, name: str, gist: str) -> str:
        if 0 < len(gist) <= LONGEST:
            return gist
        before = {it.gist for it in self.parent if it.name == name}
        return one_line(name, LONGEST) + " with other arguments" * (bool(before) and gist not in before)


def of(fork: Run, parent: Run, spans: list[tuple[str, int]], until: float = math.inf) -> LaterCalls | None:
    """None if the calls are unknown, or too many.

    `spans` has each run that holds the parent's steps, with the last. The fork's count `until` that checkpoint.
    """
    if parent.imported:
        return None
    asked = {
        "fork": fork.id,
        "at": fork.forked_at,
        "kinds": KINDS_WITH_EFFECTS if parent.sees_world and fork.sees_world else [CallKind.TOOL.value],
        "holders": [holder for holder, _ in spans],
        "lasts": [last for _, last in spans],
    }
    found = [Made(*row) for row in prepared.rows(_CALLS, asked)]
    if len(found) > MOST_CALLS:
        return None
    found = [it for it in found if it.run != fork.id or it.head <= until]
    return LaterCalls.among(found, fork.id, fork.forked_at or 0, fork.replay.get("settled", []))


def _without_parts(side: list[Made], other: list[Made]) -> list[Made]:
    """What a tool itself sent is a part of that tool. So is all within a call whose result the other side reused."""
    reused = {it.original for it in other if it.source != "live"}
    tasks, wholes, kept = {it.id: it.task for it in side}, set[int | None](), []
    for call in side:
        if call.within in wholes or (call.kind != CallKind.TOOL and tasks.get(call.within or 0) == call.task):
            wholes.add(call.id)
        else:
            kept.append(call)
            wholes |= {call.id} & reused
    return kept
