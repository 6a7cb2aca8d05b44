"""The rows of a run's timeline."""

from dataclasses import dataclass

from runs.models import Run
from runs.queries import timeline

CHUNK, NEWEST = 50, 100
ALL_AT_ONCE = 300


@dataclass(frozen=True)
class Gap:
    """Rows that load when they are scrolled to. There are always CHUNK of them, so the page keeps its height."""

    first: int


def rows_between(run: Run, first: int, last: int) -> list[timeline.Step]:
    return timeline.steps(timeline.between(run, first, last))


def rows_after(run: Run, seen: int, selected: int | None = None) -> list[timeline.Step | Gap]:
    """Of a long run, the newest rows and those around the selection, with gaps for the rest."""
    rows: list[timeline.Step | Gap] = []
    first, head = max(seen, -1) + 1, -1 if run.head is None else run.head
    if head - first < ALL_AT_ONCE:
        return [*rows_between(run, first, head)] if first <= head else []
    while first <= head:
        last = min(first + CHUNK - 1, head)
        is_needed = last > head - NEWEST or (selected is not None and first <= selected <= last)
        rows += rows_between(run, first, last) if is_needed else [Gap(first)]
        first = last + 1
    return rows
