"""A run's steps and calls as bars on one scale of time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from django.utils import timezone

from debugger.showing import timeline_rows
from debugger.showing.time_axis import Break, TimeAxis
from forkpoint.store.calls import PRICED_KINDS
from runs.costs import spending
from runs.costs.spending import Spending
from runs.models import Approval, Call, Run, Status
from runs.queries import time_spent, timeline

PAGE, MOST_CALLS = 200, 100  # steps on a page, and the calls shown of one step


@dataclass
class Bar:
    """A step, or one of its calls, with all that is inside it."""

    step: timeline.Step
    start: float
    end: float
    call: Call | None = None
    repeats: int = 0
    is_quiet: bool = False
    inside: list[Bar] = field(default_factory=list)
    spent: Spending = field(default_factory=Spending)


@dataclass(frozen=True)
class Line:
    bar: Bar
    depth: int
    left: float  # percent
    width: float
    seconds: float | None
    calls_left_out: int


@dataclass(frozen=True)
class Wait:
    seconds: float
    reason: str
    left: float


def context(run: Run, first: int) -> dict[str, Any]:
    own, head = 0 if run.forked_at is None else run.forked_at + 1, -1 if run.head is None else run.head
    first = max(own, min(first, head))
    rows = timeline_rows.rows_between(run, first, min(first + PAGE - 1, head)) if first <= head else []
    is_last = first + PAGE > head
    unended = timeline.open_steps(run) if is_last and run.status != Status.FINISHED else []
    rows += [timeline_rows.Row(step, False, []) for step in reversed(unended)]
    now = timezone.now().timestamp() if run.status == Status.RUNNING else None
    asked = Approval.objects.filter(run=run, head__lt=first + PAGE).values_list("created_at", "decided_at")
    questions = [(start.timestamp(), (end or timezone.now()).timestamp()) for start, end in asked]
    bars, busy = _bars(rows, questions, now)
    axis = TimeAxis(busy)
    turns = [it.step.checkpoint.created_at.timestamp() for it in rows if _begins_turn(it.step)]
    waits = [(it.end, Wait(it.seconds, _reason(it, questions, turns), axis.percent(it.end))) for it in axis.breaks]
    return {
        "run": run,
        "lines": list(_with_waits(_lines(bars, axis, 0), waits)),
        "seconds": axis.seconds,
        "half": axis.seconds / 2,
        "first": first,
        "last": min(first + PAGE - 1, head),
        "earlier": max(own, first - PAGE) if first > own else None,
        "later": None if is_last else first + PAGE,
        "quiet": sum(row.is_quiet for row in rows),
        "has_imported": any(row.step.checkpoint.is_imported for row in rows),
        "tokens": run.input_tokens + run.output_tokens,
        "spent": spending.of_run(run),
        "shares": {"Steps": time_spent.by_step(run), "Live calls": time_spent.by_call(run)},
    }


def _bars(
    rows: list[timeline_rows.Row], questions: list[tuple[float, float]], now: float | None
) -> tuple[list[Bar], list[tuple[float, float]]]:
    """The outermost bars, and when something was running. A step's row comes after those of the steps inside it."""
    unplaced: dict[str | None, list[Bar]] = defaultdict(list)  # by the namespace of the step around them
    busy: list[tuple[float, float]] = []
    for row in rows:
        step, checkpoint = row.step, row.step.checkpoint
        calls = {it.id: _of_call(step, it, now) for it in step.calls}
        for call, times in row.repeats:
            calls[call.id].repeats = times
        inside = _nested(calls, unplaced.pop(checkpoint.namespace, []))
        busy += [(it.start, it.end) for it in calls.values() if not _may_have_waited(it, questions)]
        if step.is_open:
            start = min((it.start for it in inside), default=None)
            end = now or max((it.end for it in inside), default=0)
        else:
            end = checkpoint.created_at.timestamp()
            start = None if checkpoint.seconds is None or checkpoint.is_imported else end - checkpoint.seconds
            busy += [] if start is None else [(start, end)]
        if start is not None:
            bar = Bar(step, min([start, *(it.start for it in inside)]), end, is_quiet=row.is_quiet, inside=inside)
            bar.spent = sum((it.spent for it in inside), Spending())
            bar.is_quiet |= checkpoint.ran == ["__start__"] and not inside and not step.is_open
            unplaced[checkpoint.enclosing[-1] if checkpoint.enclosing else None].append(bar)
    return sorted((bar for bars in unplaced.values() for bar in bars), key=lambda bar: bar.start), busy


def _of_call(step: timeline.Step, call: Call, now: float | None) -> Bar:
    start = call.created_at.timestamp()
    end = now if now and call.status == "running" else start + (call.seconds or 0)
    bar = Bar(step, start, end, call)
    if call.kind in PRICED_KINDS and call.source == "live" and call.status != "running":
        cost = spending.of_call(call)
        bar.spent = Spending(1, int(cost is None), call.input_tokens or 0, call.output_tokens or 0, cost or 0)
    return bar


def _nested(calls: dict[int, Bar], steps: list[Bar]) -> list[Bar]:
    """What is directly inside a step. The steps of one subgraph stay together, under the call that ran it."""
    groups: dict[int | None, list[list[Bar]]] = defaultdict(list)
    for bar in calls.values():
        assert bar.call
        groups[bar.call.within if bar.call.within in calls else None].append([bar])
    graphs: dict[str, list[Bar]] = defaultdict(list)
    for bar in steps:
        graphs[bar.step.checkpoint.namespace].append(bar)
    for graph in graphs.values():
        callers = (call.within for bar in graph for call in bar.step.calls if call.within in calls)
        groups[next(callers, None)].append(graph)
    ordered = {
        key: [bar for group in sorted(it, key=lambda it: it[0].start) for bar in group] for key, it in groups.items()
    }
    for key, bar in reversed(calls.items()):  # a call comes after the one that made it
        bar.inside = ordered.get(key, [])
        bar.spent = sum((it.spent for it in bar.inside), bar.spent)
    return ordered.get(None, [])


def _may_have_waited(bar: Bar, questions: list[tuple[float, float]]) -> bool:
    """A call's time includes what it waited for a person. A step's does not."""
    return bool(bar.call and bar.call.ran_graph) or any(
        bar.start <= asked and answered <= bar.end for asked, answered in questions
    )


def _lines(bars: list[Bar], axis: TimeAxis, depth: int) -> Iterator[Line]:
    for bar in bars:
        if bar.is_quiet:
            continue
        left, on_axis = axis.percent(bar.start), axis.elapsed(bar.end) - axis.elapsed(bar.start)
        taken = bar.call.seconds if bar.call else None if bar.step.is_open else bar.step.checkpoint.seconds
        calls = [it for it in bar.inside if it.call]
        left_out = {id(it) for it in calls[MOST_CALLS:]}
        seconds = min(taken, on_axis) if bar.call and taken is not None else taken
        yield Line(bar, depth, left, axis.percent(bar.end) - left, seconds, len(left_out))
        yield from _lines([it for it in bar.inside if id(it) not in left_out], axis, depth + 1)


def _with_waits(lines: Iterator[Line], waits: list[tuple[float, Wait]]) -> Iterator[Line | Wait]:
    """Each wait goes before the first line that starts after it."""
    left = waits[::-1]
    for line in lines:
        while left and left[-1][0] <= line.bar.start:
            yield left.pop()[1]
        yield line
    yield from (wait for _, wait in reversed(left))


def _begins_turn(step: timeline.Step) -> bool:
    return not (step.is_open or step.checkpoint.ran or step.checkpoint.scope)


def _reason(pause: Break, questions: list[tuple[float, float]], turns: list[float]) -> str:
    if any(asked < pause.end and pause.start < answered for asked, answered in questions):
        return "waiting for a person"
    return "between turns" if any(pause.start <= it <= pause.end + 0.05 for it in turns) else "no step was running"
