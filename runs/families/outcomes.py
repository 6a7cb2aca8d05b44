"""How a fork's end differs from its parent's. What is not known is left unsaid."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from forkpoint.text import one_line, plural
from runs.comparing.files import FileComparison
from runs.families import later_calls, later_turns, outputs, value_words
from runs.families.changes import Changes
from runs.families.outputs import Difference
from runs.families.small_values import SmallValues
from runs.models import Run, Status
from runs.queries import prepared, timeline

SAME = "same outcome"
_THROUGH = (Status.FINISHED, Status.FAILED)
_REJECTED = """
select run_id = %(fork)s, coalesce(tool, kind) from unnest(%(holders)s::uuid[], %(lasts)s::int[]) as span(run, last)
join runs_approval on run_id = span.run and head between %(at)s and span.last where decision = 'reject'
order by created_at
"""
_SIGNS = """
select exists(select from runs_filechange where run_id = any(%(holders)s::uuid[])),
       exists(select from runs_checkpoint where run_id = %(fork)s and number = %(head)s and lost <> '[]')
"""


@dataclass(frozen=True)
class Outcome:
    words: tuple[str, ...] = ()
    said: str = ""  # the answer or the error, unless it is the parent's

    @property
    def is_same(self) -> bool:
        return self.words == (SAME,)


def of(fork: Run, parent: Run, changes: Changes, cells: SmallValues) -> Outcome:
    """Of a fork that has ended. A parent that took more turns is taken as it was after as many as the fork took."""
    said = f'"{one_line(text, outputs.LONGEST)}"' if (text := fork.error or fork.outcome) else ""
    own, theirs = later_turns.of(fork, parent)
    turn_end = theirs[len(own)].after if len(theirs) > len(own) else None
    end = (parent.head or 0) if turn_end is None else turn_end - 1
    spans = [*((holder, min(last, end)) for holder, _, last in parent.inherits), (str(parent.id), end)]
    asked = {
        "fork": fork.id,
        "at": fork.forked_at,
        "head": fork.head,
        "holders": [*(holder for holder, _ in spans), str(fork.id)],
        "lasts": [*(last for _, last in spans), fork.head],
    }
    rejections = prepared.rows(_REJECTED, asked)
    mine, others = (Counter(name for is_own, name in rejections if is_own is side) for side in (True, False))
    words = [f"{value_words.name_of((name,))} rejected" for name in mine - others]
    if len(own) > len(theirs):
        is_through = parent.status == Status.FINISHED and not parent.is_deleted
        calls = later_calls.of(fork, parent, spans, own[len(theirs)].after) if is_through else None
        words += calls.differences(is_cut_short=False) if calls else []
        return Outcome((*words, plural(len(own) - len(theirs), "more turn")), said)
    status = parent.status if turn_end is None else Status.FINISHED
    if parent.is_deleted or fork.status not in _THROUGH or status not in _THROUGH:
        return Outcome(tuple(words), said)

    ((has_files, has_lost),) = prepared.rows(_SIGNS, asked)
    if fork.status == status == Status.FINISHED:
        found = outputs.compared(*_ends(fork, parent, turn_end), has_lost, changes.paths, cells)
        output = found or Difference((), said)
    elif fork.status != status:
        output = Difference(("new error" if fork.status == Status.FAILED else "no error",), said)
    else:
        output = Difference(("same error",)) if fork.error == parent.error else Difference(("another error",), said)
    calls = later_calls.of(fork, parent, spans)
    if calls:
        words += calls.differences(is_cut_short=(fork.status, status) == (Status.FAILED, Status.FINISHED))
    knows_files = parent.sees_world and fork.sees_world and not parent.imported
    if has_files and knows_files and FileComparison(parent, fork).between(turn_end or end, fork.head or 0):
        words.append("other files")
    is_rest_same = calls and calls.are_same and mine == others and knows_files and not words
    if output.is_same and is_rest_same and turn_end is None:
        return Outcome((SAME,))
    return Outcome((*words, *output.words), output.said)


def _ends(fork: Run, parent: Run, turn_end: int | None) -> tuple[str | None, str | None]:
    """The parent's cell and the fork's. Only a run's last output is stored, and a graph's is also in its state."""
    if turn_end is None:
        return parent.output, fork.output
    if fork.kind == "langgraph":
        return timeline.checkpoint(parent, turn_end).state, timeline.checkpoint(fork, fork.head or 0).state
    return None, None
