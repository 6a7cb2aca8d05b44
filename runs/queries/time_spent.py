"""Where a run's own time and money went, by the name of the step or the call."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from django.db.models import Count, F, Sum

from forkpoint.store.calls import PRICED_KINDS
from runs.costs import spending
from runs.models import Approval, Checkpoint, Run
from runs.queries import timeline

MOST = 6


@dataclass(frozen=True)
class Share:
    names: list[str]
    kind: str
    count: int
    seconds: float
    spent: spending.Spending | None = None


def by_step(run: Run) -> list[Share]:
    """The slowest of the outermost steps, whose times include those of the steps inside them."""
    own = Checkpoint.objects.filter(run=run, recorded_by=run.id, enclosing=[], seconds__isnull=False)
    groups = own.values("ran").annotate(count=Count("id"), total=Sum("seconds")).order_by("-total")
    return [Share(it["ran"], "step", it["count"], it["total"]) for it in groups[:MOST] if it["ran"]]


def by_call(run: Run) -> list[Share]:
    """The models that were asked most, and the slowest other calls. One that was reused took and cost nothing."""
    live = timeline.calls(run).filter(source="live", seconds__isnull=False)
    groups = live.values("kind", "name").annotate(count=Count("id"), total=Sum("seconds"), read=Sum("input_tokens"))
    priced = groups.filter(kind__in=PRICED_KINDS).order_by(F("read").desc(nulls_last=True))[:MOST]
    others = groups.exclude(kind__in=PRICED_KINDS).order_by("-total")[:MOST]
    waited = _waited_inside(run)
    shares = [
        Share(
            [it["name"]],
            it["kind"],
            it["count"],
            max(0, it["total"] - waited[it["name"]]),
            spending.of_calls(live.filter(kind=it["kind"], name=it["name"])) if it["kind"] in PRICED_KINDS else None,
        )
        for it in (*priced, *others)
    ]
    return sorted(shares, key=lambda share: -share.seconds)


def _waited_inside(run: Run) -> dict[str, float]:
    """By the name of a tool, the seconds that its calls spent waiting for a person."""
    waits = defaultdict[str, list[tuple[float, float]]](list)
    for it in Approval.objects.filter(run=run).exclude(inside=[]).order_by("created_at"):
        if it.decided_at:
            for place in it.inside:
                waits[place].append((it.created_at.timestamp(), it.decided_at.timestamp()))
    found = defaultdict[str, float](float)
    for call in timeline.calls(run).filter(task__in={place.partition(" ")[0] for place in waits}, source="live"):
        reached = call.created_at.timestamp()
        end = reached + (call.seconds or 0)
        for asked, answered in waits[f"{call.task} {call.key}"]:
            found[call.name] += max(0, min(answered, end) - max(asked, reached))
            reached = max(reached, min(answered, end))
    return found
