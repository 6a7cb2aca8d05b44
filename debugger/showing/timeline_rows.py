"""The rows of a run's timeline."""

import itertools
from dataclasses import dataclass

from runs.models import Call, Run
from runs.queries import loops, quiet_steps, timeline

CHUNK, NEWEST = 50, 100
ALL_AT_ONCE = 300


@dataclass(frozen=True)
class Gap:
    """Rows that load when they are scrolled to. There are always CHUNK of them."""

    first: int


@dataclass(frozen=True)
class Row:
    step: timeline.Step
    is_quiet: bool
    repeats: list[tuple[Call, int]]  # its calls that are in a loop, each with how often it has been made

    @property
    def loop(self) -> tuple[Call, int] | None:
        return max(self.repeats, key=lambda it: it[1], default=None)


def rows_between(run: Run, first: int, last: int) -> list[Row]:
    steps = timeline.steps(timeline.between(run, max(0, first - 1), last))
    quiet, steps = quiet_steps.among(run, steps), [step for step in steps if step.checkpoint.number >= first]
    repeats = loops.repeats(run, [call for step in steps for call in step.calls])
    return [
        Row(step, step.checkpoint.number in quiet, [(it, repeats[it.id]) for it in step.calls if it.id in repeats])
        for step in steps
    ]


def rows_after(run: Run, seen: int, selected: int | None = None) -> list[Row | Gap]:
    """Of a long run, the newest rows and those around the selection, with gaps for the rest."""
    rows: list[Row | Gap] = []
    first, head = max(seen, -1) + 1, -1 if run.head is None else run.head
    if head - first < ALL_AT_ONCE:
        return [*rows_between(run, first, head)] if first <= head else []

    def is_needed(start: int) -> bool:
        return start + CHUNK - 1 > head - NEWEST or (selected is not None and start <= selected < start + CHUNK)

    for are_needed, chunks in itertools.groupby(range(first, head + 1, CHUNK), is_needed):
        starts = list(chunks)
        rows += rows_between(run, starts[0], min(starts[-1] + CHUNK - 1, head)) if are_needed else map(Gap, starts)
    return rows
