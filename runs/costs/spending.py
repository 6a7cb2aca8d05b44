"""The tokens and the cost of calls. Only a live model call spends anything."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import Any
from uuid import UUID

from django.db.models import Count, F, Func, IntegerField, QuerySet, Sum, Value
from django.db.models.functions import TruncMinute

from runs.costs import prices
from runs.models import Call, Run

_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


@dataclass(frozen=True)
class Spending:
    calls: int = 0
    unpriced_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    dollars: float = 0

    def __add__(self, other: Spending) -> Spending:
        return Spending(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))

    def __mul__(self, times: int) -> Spending:
        return Spending(*(mine * times for mine in astuple(self)))

    @property
    def cost(self) -> float | None:
        """Of the calls that have a price."""
        return round(self.dollars, 10) if self.calls > self.unpriced_calls else None

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


def of_call(call: Call) -> float | None:
    if (call.kind, call.source) != ("model", "live") or call.input_tokens is None:
        return None
    return prices.cost(call.provider, call.name, call.created_at, **{it: getattr(call, it) or 0 for it in _COUNTS})


def of_run(run: Run) -> Spending:
    return of_runs([run])[run.id]


def of_runs(runs: Iterable[Run]) -> dict[UUID, Spending]:
    return _by_run(Call.objects.filter(run__in=[run.id for run in runs]))


def of_calls(calls: QuerySet[Call]) -> Spending:
    return sum(_by_run(calls).values(), Spending())


def _by_run(calls: QuerySet[Call]) -> dict[UUID, Spending]:
    """A price is linear within one tier and one minute, so such calls are priced together, at their mean."""
    ended = calls.filter(kind="model", source="live").exclude(status="running").order_by()
    tier = Func(F("input_tokens"), Value(prices.tier_starts()), function="width_bucket", output_field=IntegerField())
    groups = ended.values("run", "provider", "name", tier=tier, minute=TruncMinute("created_at"))
    found: dict[UUID, Spending] = defaultdict(Spending)
    for group in groups.annotate(count=Count("id"), **{f"all_{name}": Sum(name) for name in _COUNTS}):
        found[group["run"]] += _priced(group)
    return found


def _priced(group: Any) -> Spending:
    count, totals = group["count"], {name: group[f"all_{name}"] or 0 for name in _COUNTS}
    means = {name: total / count for name, total in totals.items()}
    each = prices.cost(group["provider"], group["name"], group["minute"], **means) if any(means.values()) else None
    return Spending(count, 0 if each else count, totals["input_tokens"], totals["output_tokens"], (each or 0) * count)
