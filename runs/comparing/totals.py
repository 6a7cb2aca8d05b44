"""What a run did itself, and what its ancestors had done by the point that it was forked from."""

from __future__ import annotations

from dataclasses import dataclass

from django.db.models import Count, Q, QuerySet, Sum

from runs.costs import spending
from runs.models import Call, Run
from runs.queries import timeline


@dataclass(frozen=True)
class Totals:
    """A run's steps, calls, time and cost.

    The calls are counted whatever their source. `not_live` says how many of them were never made.
    """

    steps: int
    model_calls: int
    tool_calls: int
    other_calls: int  # retrievals, embeddings, requests and commands
    not_live: int
    spent: spending.Spending
    seconds: float
    has_imported: bool  # steps whose calls and time are not known


def own(run: Run) -> Totals:
    return _totals(timeline.calls(run), (run.head or 0) - (run.forked_at or 0), run.seconds, bool(run.imported))


def inherited(run: Run) -> Totals | None:
    if run.forked_at is None:
        return None
    point = timeline.checkpoint(run, run.forked_at)
    # The steps of other namespaces are inside one of these, whose time includes theirs.
    steps = timeline.checkpoints(run).filter(
        number__lte=point.number, namespace__in=[point.namespace, *point.enclosing]
    )
    seconds = steps.aggregate(total=Sum("seconds"))["total"] or 0
    return _totals(timeline.inherited_calls(run), run.forked_at, seconds, steps.filter(is_imported=True).exists())


def _totals(calls: QuerySet[Call], steps: int, seconds: float, has_imported: bool) -> Totals:
    counts = calls.aggregate(
        model_calls=Count("id", filter=Q(kind="model")),
        tool_calls=Count("id", filter=Q(kind="tool")),
        other_calls=Count("id", filter=~Q(kind__in=("model", "tool"))),
        not_live=Count("id", filter=~Q(source="live")),
    )
    return Totals(steps=steps, spent=spending.of_calls(calls), seconds=seconds, has_imported=has_imported, **counts)
