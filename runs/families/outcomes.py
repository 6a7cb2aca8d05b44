"""How a fork's end differs from its parent's. What is not known is left unsaid."""

from __future__ import annotations

import contextlib
import itertools
from collections import Counter
from dataclasses import dataclass

from forkpoint.text import one_line, plural
from forkpoint.values.cells import PAGE
from forkpoint.values.stored_value import Value
from runs.comparing.comparison import comparer_of_runs
from runs.comparing.files import FileComparison
from runs.families import later_calls, later_turns, value_words
from runs.families.changes import MOST_EDITS, Changes
from runs.families.small_values import SmallValues, TooMuchToReadError
from runs.models import Run, Status
from runs.queries import prepared, timeline

SAME, SAME_ANSWER, SAME_ERROR = "same outcome", "same answer", "same error"
_THROUGH = (Status.FINISHED, Status.FAILED)
_LONGEST_ANSWER = 80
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


@dataclass(frozen=True)
class _Output:
    words: tuple[str, ...] = ()
    said: str = ""
    is_same: bool = False


def of(fork: Run, parent: Run, changes: Changes, cells: SmallValues) -> Outcome:
    """Of a fork that has ended. A parent that took more turns is taken as it was after as many as the fork took."""
    said = f'"{one_line(text, _LONGEST_ANSWER)}"' if (text := fork.error or fork.outcome) else ""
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
        return Outcome((*words, plural(len(own) - len(theirs), "more turn")), said)
    status = parent.status if turn_end is None else Status.FINISHED
    if parent.is_deleted or fork.status not in _THROUGH or status not in _THROUGH:
        return Outcome(tuple(words), said)

    ((has_files, has_lost),) = prepared.rows(_SIGNS, asked)
    if fork.status == status == Status.FINISHED:
        output = _output(_ends(fork, parent, turn_end), has_lost, changes, cells) or _Output((), said)
    elif fork.status != status:
        output = _Output(("new error" if fork.status == Status.FAILED else "no error",), said)
    else:
        output = _Output((SAME_ERROR,)) if fork.error == parent.error else _Output(("another error",), said)
    calls = later_calls.of(fork, parent, end)
    words += calls.differences() if calls and (fork.status, status) != (Status.FAILED, Status.FINISHED) else []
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


def _output(
    ends: tuple[str | None, str | None], has_lost: bool, changes: Changes, cells: SmallValues
) -> _Output | None:
    """None if it is not known."""
    cells.begin()
    with contextlib.suppress(TooMuchToReadError):
        if ends[0] and ends[1]:
            return _compared(cells.read(ends[0]), cells.read(ends[1]), has_lost, changes, cells)
    return None


def _compared(old: Value, new: Value, has_lost: bool, changes: Changes, cells: SmallValues) -> _Output | None:
    has_lost |= '["lost",' in new.text
    if old.text == new.text and not has_lost:
        return _Output((SAME_ANSWER,), is_same=True)
    comparer, answers = comparer_of_runs(), [_last_message(old), _last_message(new)]
    before, after = answers if all(answers) else (old, new)
    assert before and after
    cells.met_opaque &= not all(answers)  # looking for the messages met the rest of the state
    found = list(itertools.islice(comparer.differences(before, after), MOST_EDITS + 1))
    if found and (all(answers) or not found[0].path):
        texts = [(it.get("content") or it if all(answers) else it).scalar for it in (before, after)]
        if type(texts[0]) is type(texts[1]) is str:
            return _Output(("another answer",), value_words.apart(texts[0], texts[1], _LONGEST_ANSWER)[1])
        return _Output(("another answer",), "" if all(answers) else value_words.of_change(found[0]))
    if found:
        news = [it for it in found if it.path not in changes.paths]
        return _Output((value_words.of_change(news[0]) if news else "output differs only where edited",))
    if cells.met_opaque or (has_lost and not all(answers)):
        return None
    with contextlib.suppress(TooMuchToReadError):
        cells.begin()
        is_same = not any(comparer.differences(cells.read(old.text), cells.read(new.text)))
        return _Output((SAME_ANSWER,), is_same=is_same and not (cells.met_opaque or has_lost))
    return _Output((SAME_ANSWER,))


def _last_message(output: Value) -> Value | None:
    entries = output.entries(0, PAGE) if output.kind != "list" else []
    output.preload([value for _, value in entries])
    ends = (it.entries(it.size - 1)[0][1] for _, it in reversed(entries) if it.kind == "list" and it.size)
    return next((it for it in ends if _is_message(it)), None)


def _is_message(value: Value) -> bool:
    keys = {key for key, _ in value.entries(0, PAGE)}
    return "content" in keys and bool(keys & {"role", "type"})
