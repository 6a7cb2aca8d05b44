"""A line for each of a run's steps. What repeats is folded, and what still does not fit is counted."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from django.db.models import Count

from debugger.outlines import folding, values
from debugger.outlines.outline import Outline, short_id
from debugger.quoting import code
from debugger.showing import cards, timeline_rows
from debugger.showing.timeline_rows import Row
from debugger.templatetags.figures import names
from forkpoint.text import plural
from runs.models import Call, Run
from runs.queries import timeline
from runs.queries import values as stored

FIRST_READ, LAST_READ = 300, 700  # rows, of a stretch that has more than both
MOST_CALLS = 4  # on a line
_GAP = 700  # characters, for the line that stands for those left out


class _Line(NamedTuple):
    first: int
    last: int
    text: str


def listed(outline: Outline, run: Run, first: int, last: int, room: int) -> str:
    is_long = last - first >= FIRST_READ + LAST_READ
    spans = [(first, first + FIRST_READ - 1), (last - LAST_READ + 1, last)] if is_long else [(first, last)]
    parts = [[it for it in timeline_rows.rows_between(run, *span) if not it.is_quiet] for span in spans]
    for by_shape in (False, True):
        folded = [_folded(outline, run, rows, by_shape) for rows in parts]
        if sum(len(it.text) + 1 for lines in folded for it in lines) <= room - _GAP * is_long:
            if not is_long:
                return "\n".join(it.text for it in folded[0])
            break
    start = _fitting(folded[0], (room - _GAP) // 3)
    rest = folded[-1] if is_long else folded[0][len(start) :]
    end = _fitting(rest[::-1], room - _GAP - sum(len(it.text) + 1 for it in start))[::-1]
    gap = _left_out(outline, run, start[-1].last + 1 if start else first, end[0].first - 1 if end else last)
    return "\n".join([*(it.text for it in start), gap, *(it.text for it in end)])


def title(step: timeline.Step) -> str:
    row = step.checkpoint
    own = names([it for it in step.names if it != "__start__"]) or ("start" if step.names or row.scope else "input")
    return code(" › ".join([*row.scope, own]), 120)


def call_words(call: Call, longest: int = 120) -> str:
    about = code(call.name, 60) if call.kind == "model" else code(call.gist or call.name, longest)
    ending = "rejected" if (call.source, call.status) == ("stub", "failed") else call.status
    remarks = [it for it in (call.source, ending) if it not in ("live", "finished")]
    return f"call {call.pk} {about}" + "".join(f", {it}" for it in remarks)


def _line(row: Row, said: str) -> _Line:
    step, point = row.step, row.step.checkpoint
    calls = [call_words(it) for it in step.calls[:MOST_CALLS]]
    calls += [plural(len(step.calls) - MOST_CALLS, "more call")] * (len(step.calls) > MOST_CALLS)
    marks = [
        *(["ERROR"] * step.has_error),
        *([f"LOOP ×{row.loop[1]}"] if row.loop else []),
        *(cards.PAST[it] for it in dict.fromkeys(step.decisions)),
        *(["forked here" if point.unedited == point.state else "edited here"] if point.unedited else []),
    ]
    words = [f"- {point.number} {title(step)}", *(f"[{it}]" for it in marks)]
    is_edited = point.unedited not in (None, point.state)  # its gist is then a label for the edit
    words += [f"({'; '.join(calls)})"] * bool(calls) + [f"→ {said}"] * bool(said and not is_edited)
    return _Line(point.number, point.number, " ".join(words))


def _said(rows: list[Row]) -> list[str]:
    """What each step gave. For a smolagents model that is its code, and not only its thought."""
    cells, points = stored.glance(), [it.step.checkpoint for it in rows]
    acting = {it.number: stored.read(it.state, cells) for it in points if (it.kind, it.next) == ("smolagents", ["act"])}
    cells.load(it.cell["#"] for it in acting.values() if isinstance(it.cell, dict))
    actions = {number: action for number, it in acting.items() if (action := it.get("action")) and action.scalar}
    return [
        values.brief(actions[it.number], 200) if it.number in actions else it.gist and code(it.gist, 160)
        for it in points
    ]


def _key(row: Row, said: str, by_shape: bool) -> Hashable:
    step, point = row.step, row.step.checkpoint
    shape = point.scope, point.ran, step.has_error, step.decisions, point.unedited, [it.name for it in step.calls]
    return repr(shape if by_shape else (shape, said, [(it.gist, it.source, it.status) for it in step.calls]))


def _folded(outline: Outline, run: Run, rows: list[Row], by_shape: bool) -> list[_Line]:
    said = _said(rows)
    lines = list(map(_line, rows, said))
    for fold in reversed(folding.repeats([_key(*it, by_shape) for it in zip(rows, said, strict=True)])):
        first, last, size = lines[fold.start].first, lines[fold.stop - 1].last, (fold.stop - fold.start) // fold.rounds
        same = "the step above" if size == 1 else f"the {size} steps above"
        times = f"{fold.rounds:,} more times{', with any values' * by_shape}"
        text = f"- {first}-{last}: {same}, {times}: {_more(outline, run, first, last)}"
        lines[fold.start : fold.stop] = [_Line(first, last, text)]
    return lines


def _fitting(lines: list[_Line], room: int) -> list[_Line]:
    for count, line in enumerate(lines):
        if (room := room - len(line.text) - 1) < 0:
            return lines[:count]
    return lines


def _left_out(outline: Outline, run: Run, first: int, last: int) -> str:
    rows = timeline.checkpoints(run).filter(number__range=(first, last)).order_by()
    counted = rows.values_list("ran").annotate(count=Count("number")).order_by("-count")[:3]
    most = ", ".join(f"{code(names(ran) or 'input', 60)} ×{count:,}" for ran, count in counted)
    return f"- {first}-{last}: left out, mostly {most}: {_more(outline, run, first, last)}"


def _more(outline: Outline, run: Run, first: int, last: int) -> str:
    return outline.command(f"show {short_id(run)} --steps {first}-{last}")


def unfolded(outline: Outline, run: Run, first: int, last: int) -> None:
    """Every line from `first` on, as far as there is room."""
    numbers: list[int] = []

    def lines() -> Iterator[str]:
        for start in range(first, last + 1, FIRST_READ):
            rows = timeline_rows.rows_between(run, start, min(last, start + FIRST_READ - 1))
            for line in map(_line, rows, _said(rows)):
                numbers.append(line.first)
                yield line.text

    outline.add_lines(lines(), outline.room, lambda count: f"The rest: {_more(outline, run, numbers[count], last)}")
