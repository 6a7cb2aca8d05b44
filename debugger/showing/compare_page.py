"""The parts of the page that compares two runs."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from django.http import QueryDict

from debugger.parameters import integer
from debugger.showing import compared_conversations, file_views, inspector, run_page
from debugger.showing.timeline_rows import CHUNK, NEWEST
from debugger.showing.value_tree import Node
from forkpoint.errors import InvalidError
from forkpoint.values.blobs import digest
from runs.comparing import totals
from runs.comparing.comparison import Comparison, Row
from runs.costs import spending
from runs.families import summaries
from runs.families.summaries import ForkSummary
from runs.models import Run
from runs.queries import overrides, runs, timeline, values
from runs.source import changes as source_changes

MOST_OFFERED = 50
CONVERSATIONS = "conversations"
Context = dict[str, Any]


@dataclass(frozen=True)
class Side:
    letter: str
    run: Run
    step: timeline.Step | None

    @property
    def is_inherited(self) -> bool:
        """A fork holds the checkpoint that it starts from, but did not take the step that led there."""
        return bool(self.step and self.run.forked_at is not None and self.step.checkpoint.number <= self.run.forked_at)


@dataclass(frozen=True)
class ShownRow:
    row: Row
    sides: list[Side]


@dataclass(frozen=True)
class Part:
    """Up to CHUNK rows. One that is not drawn loads when it is scrolled to."""

    first: int
    id: str  # it changes when the rows do
    rows: list[ShownRow]


def heading(comparison: Comparison) -> Context:
    forks = summaries.of([comparison.a, comparison.b])
    return {
        "comparison": comparison,
        "summaries": [
            _summary(letter, run, forks.get(run.id)) for letter, run in (("A", comparison.a), ("B", comparison.b))
        ],
        "ran_other_code": source_changes.ran_other_code(comparison.a, comparison.b),
        "first_difference": comparison.first_difference,
        "stamp": stamp(comparison),
    }


def stamp(comparison: Comparison) -> str:
    """It changes when there is something new to show."""
    sides = comparison.a, comparison.b
    return digest(
        ascii([(it.head, it.status, it.pause, it.name, it.output, it.output_tokens) for it in sides]).encode()
    )


def steps(comparison: Comparison, selected: int | None) -> Context:
    if selected is None and comparison.size:
        selected = comparison.size - 1 if comparison.first_difference is None else comparison.first_difference
    return {"parts": parts(comparison, selected), **({} if selected is None else detail(comparison, selected))}


def parts(comparison: Comparison, selected: int | None = None, sent: Container[str] = ()) -> list[Part]:
    """Those that are drawn are the last, the one with the selected row, and the newest that have not been sent."""
    found, marked = [], comparison.first_difference
    for first in range(0, comparison.size, CHUNK):
        rows = range(first, first + CHUNK)
        held = comparison.checkpoints(first, CHUNK), marked is not None and marked in rows and str(marked)
        name, left = f"{first}-{digest(str(held).encode())}", comparison.size - first
        is_drawn = selected in rows if selected is not None else name not in sent and left <= NEWEST + CHUNK
        found.append(Part(first, name, part(comparison, first) if is_drawn or left < CHUNK else []))
    return found


def conversations(comparison: Comparison, query: QueryDict) -> Context:
    start = integer(query.get("from"), -1) if "from" in query else None
    if start is not None and start < 0:
        raise InvalidError(f"{query['from']!r:.60} is not the number of a message.")
    return {"comparison": comparison, **compared_conversations.context(comparison.a, comparison.b, start)}


def part(comparison: Comparison, first: int, count: int = CHUNK) -> list[ShownRow]:
    rows = comparison.rows(first, count)
    steps = {step.checkpoint.pk: step for step in timeline.steps([it for row in rows for it in (row.a, row.b) if it])}
    return [
        ShownRow(
            row,
            [
                Side("A", comparison.a, steps[row.a.pk] if row.a else None),
                Side("B", comparison.b, steps[row.b.pk] if row.b else None),
            ],
        )
        for row in rows
    ]


def detail(comparison: Comparison, number: int) -> Context:
    row = comparison.row(number)
    changes = None
    if row.a and row.b and row.likeness:
        changes = inspector.change_list(comparison.differences(row.a, row.b), row.a.kind, False)
    return {
        "selected": part(comparison, number, 1)[0],
        "changes": changes,
        "files": file_views.compared(comparison, row),
    }


def choices(query: QueryDict) -> Context:
    """The runs to choose from. Once one is chosen, its family comes first."""
    chosen = runs.get(key) if (key := query.get("a") or query.get("b")) else None
    matches = runs.matching(text=query.get("text", "")).exclude(pk=runs.as_id(key))
    family = list(matches.filter(family=chosen.family)[:MOST_OFFERED]) if chosen else []
    others = list(matches.exclude(pk__in=[run.pk for run in family])[: MOST_OFFERED + 1])
    offered = [*family, *others[:MOST_OFFERED]]
    spent, forks = spending.of_runs(offered), summaries.of([*offered, *filter(None, [chosen])])
    return {
        "chosen": chosen,
        "chosen_fork": chosen and forks.get(chosen.id),
        "kept": "b" if query.get("b") else "a",
        "asked": "b" if query.get("a") else "a",
        "text": query.get("text", ""),
        "offered": [(run, forks.get(run.id), spent[run.id]) for run in offered],
        "has_more": len(others) > MOST_OFFERED,
    }


def _summary(letter: str, run: Run, fork: ForkSummary | None) -> Context:
    output = Node(values.read(run.output, values.glance()), depth=0) if run.output else None
    return {
        "letter": letter,
        "run": run,
        "fork": fork,
        "output_key": digest(ascii(run.output).encode()),
        "own": totals.own(run),
        "inherited": totals.inherited(run),
        "overrides": overrides.of(run),
        "output": output,
        "last_message": output and run_page.last_message(output),
    }
