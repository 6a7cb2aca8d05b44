"""The tokens and the cost of calls. Only a live call to a model or an embedding model spends anything."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from forkpoint.store.calls import PRICED_KINDS
from runs.costs import prices
from runs.memo import Memo
from runs.models import ENDED, Call, Run
from runs.queries import prepared

_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
# A price is linear within one tier and one minute, so such calls are priced together, at their mean.
_GROUPS = f"""
select run_id, provider, name, date_trunc('minute', created_at) as minute, token_details::text, count(*),
       {", ".join(f"sum({name})" for name in _COUNTS)}
from runs_call where {{column}} = any(%s) and kind = any(%s) and source = 'live' and status <> 'running'
group by run_id, provider, name, minute, token_details, width_bucket(input_tokens, %s::int[])
"""
_KNOWN = Memo[tuple[float, bool]](200_000)


@dataclass(frozen=True)
class Spending:
    calls: int = 0
    unpriced_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    dollars: float = 0

    def __add__(self, other: Spending) -> Spending:
        return Spending(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )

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
    if call.kind not in PRICED_KINDS or call.source != "live" or call.input_tokens is None:
        return None
    counts = {name: getattr(call, name) or 0 for name in _COUNTS}
    return prices.cost(call.provider, call.name, call.created_at, **counts, **(call.token_details or {}))


def of_tokens(provider: str, name: str, tokens: dict[str, Any] | None) -> Spending:
    """Of one call that no run has, at today's price. `tokens` has the fields of `Tokens`, if the call reported any."""
    counts = tokens or {}
    details = json.dumps(counts.get("token_details") or {})
    return _priced(provider, name, timezone.now(), details, 1, *(counts.get(it) for it in _COUNTS))


def of_run(run: Run) -> Spending:
    return of_runs([run])[run.id]


def of_runs(runs: Iterable[Run]) -> dict[UUID, Spending]:
    return _by_run("run_id", [run.id for run in runs])


def known_costs(runs: QuerySet[Run]) -> dict[UUID, tuple[float, bool]]:
    """For each run, the dollars that it is known to have cost, and whether that is all. It is for very many runs."""
    rows = runs.order_by().values_list("id", "status", "head", "input_tokens", "output_tokens")
    known = {row: _KNOWN.get(row) if row[1] in ENDED else None for row in rows}
    spent = _by_run("run_id", [row[0] for row, it in known.items() if it is None])
    imported = set(runs.filter(imported__isnull=False).values_list("id", flat=True))

    def worked_out(row: tuple[Any, ...]) -> tuple[float, bool]:
        cost = spent[row[0]].cost or 0, not spent[row[0]].unpriced_calls and row[0] not in imported
        return _KNOWN.put(row, cost) if row[1] in ENDED else cost

    return {row[0]: it or worked_out(row) for row, it in known.items()}


def of_calls(calls: QuerySet[Call]) -> Spending:
    return sum(_by_run("id", list(calls.values_list("id", flat=True))).values(), Spending())


def _by_run(column: str, keys: list[Any]) -> dict[UUID, Spending]:
    found: dict[UUID, Spending] = defaultdict(Spending)
    for run, *group in prepared.rows(_GROUPS.format(column=column), [keys, PRICED_KINDS, prices.tier_starts()]):
        found[run] += _priced(*group)
    return found


def _priced(provider: str, name: str, minute: datetime, details: str | None, count: int, *sums: int | None) -> Spending:
    totals = {kind: total or 0 for kind, total in zip(_COUNTS, sums, strict=True)}
    means = {kind: total / count for kind, total in totals.items()}
    each = prices.cost(provider, name, minute, **means, **json.loads(details or "{}")) if any(means.values()) else None
    return Spending(count, 0 if each else count, totals["input_tokens"], totals["output_tokens"], (each or 0) * count)
