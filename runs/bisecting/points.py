"""The checkpoints of a run that a search may fork, and how likely the step after each is to have decided."""

from __future__ import annotations

import enum
from bisect import bisect
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from forkpoint.errors import InvalidError
from forkpoint.store.calls import CallKind
from runs.bisecting import parallel_branches
from runs.bisecting.parallel_branches import ModelCall, Row
from runs.models import Run
from runs.queries import recorded_programs, timeline

# The calls that a fork makes anew, each with the weight that it gives its step. Tools get their recorded results.
_WEIGHTS = {CallKind.MODEL.value: 1.0, CallKind.RETRIEVER.value: 0.2, CallKind.EMBEDDING.value: 0.2}
# Any other step may still draw a random number or read a database. Such steps share this part of the weight, which is
# so small that the search forks between them only when the results point there.
_OTHER_STEPS = 0.03


class Start(enum.StrEnum):
    """Why a search goes no further back than its first point."""

    INPUT = "input"  # that is the run's
    EDIT = "edit"  # a fork from before it would lack an edit that the run has
    SETTINGS = "settings"  # the turn before it had another config or context, which a fork would keep
    REFUSED = "refused"  # the checkpoints before it could not be forked


class Point(NamedTuple):
    checkpoint: int
    end: int  # the checkpoint that the step after it led to, or one past the last if that step failed
    weight: float
    is_one_step: bool = True  # False if the checkpoints between the two could not be forked


@dataclass(frozen=True)
class Points:
    points: list[Point]
    start: Start

    @classmethod
    def stored_as(cls, data: dict[str, Any]) -> Points:
        return cls([Point(*it) for it in data["points"]], Start(data["start"]))

    @property
    def weights(self) -> list[float]:
        """As `Search` takes them."""
        own = [it.weight for it in self.points]
        share = _OTHER_STEPS * (sum(own) or 1) / (own.count(0) or 1)
        return [*(it or share for it in own[:-1]), own[-1]]

    def without(self, refused: Collection[int]) -> Points:
        """The step after a refused checkpoint joins the one before it."""
        kept: list[Point] = []
        for point in self.points:
            if point.checkpoint not in refused:
                kept.append(point)
            elif kept:
                kept[-1] = Point(kept[-1].checkpoint, point.end, kept[-1].weight + point.weight, False)
        return Points(kept, Start.REFUSED if self.points[0].checkpoint in refused else self.start) if kept else self


def of(run: Run, can_end_decide: bool) -> Points:
    """Without `can_end_decide`, forks that all pass are no reason to blame the last step."""
    stored = list(timeline.checkpoints(run).values_list(*Row._fields, "is_imported"))
    rows, imported = [Row(*it[:-1]) for it in stored], {it[0] for it in stored if it[-1]}
    calls = list(timeline.all_calls(run).filter(kind__in=_WEIGHTS).values_list("checkpoint", "head", "kind", "status"))
    passed_over = parallel_branches.beside_model_calls(
        rows, [ModelCall(checkpoint, head) for checkpoint, head, kind, _ in calls if kind == CallKind.MODEL]
    )
    first, start = _first(run, rows)
    line = [it for it in rows if it.number >= first and it.number not in passed_over]
    ends = [*(it.number for it in line[1:]), (run.head or 0) + 1]
    steps = [(row.number, end) for row, end in zip(line, ends, strict=False) if row.next or row.namespace]
    if not steps:
        since = f" after checkpoint {first}" if first else ""
        raise InvalidError(f"This run took no step{since}, so there is none to find.")
    numbers = [number for number, _ in steps]
    weights = [float(end in imported) for _, end in steps]  # nobody knows which of an import's steps called a model
    for _, head, kind, status in calls:
        if (at := bisect(numbers, head) - 1) >= 0 and status == "finished":
            weights[at] = max(weights[at], _WEIGHTS[kind])
    weights[-1] *= can_end_decide
    return Points([Point(*step, weight) for step, weight in zip(steps, weights, strict=True)], start)


def _first(run: Run, rows: list[Row]) -> tuple[int, Start]:
    """The first checkpoint from which an unedited fork has all that the run had."""
    edited = run
    while edited.parent and not _differs_from_parent(edited, edited.parent):
        edited = edited.parent
    first, start = (edited.forked_at or 0, Start.EDIT) if edited.parent else (0, Start.INPUT)
    at_last = _settings(run, run.head or 0)
    turn_ends = [it.number for it in rows[:-1] if it.number >= first and not (it.next or it.namespace)]
    other = next((end for end in reversed(turn_ends) if _settings(run, end) != at_last), None)
    return (first, start) if other is None else (other + 1, Start.SETTINGS)


def _differs_from_parent(fork: Run, parent: Run) -> bool:
    return bool(fork.edit) or _settings(fork, fork.forked_at or 0) != _settings(parent, fork.forked_at or 0)


def _settings(run: Run, number: int) -> tuple[Any, Any]:
    then = recorded_programs.as_of(run, number)
    return then.config or None, then.context or None
