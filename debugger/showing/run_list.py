"""The list of runs, for its first paint and for its socket."""

from __future__ import annotations

from dataclasses import fields, replace
from typing import Any

from django.http import QueryDict

from debugger.parameters import integer
from debugger.showing import family_tree
from forkpoint.errors import InvalidError
from runs.actions.selections import Deletion
from runs.costs import spending
from runs.families import summaries
from runs.queries import agents, run_filters, runs
from runs.queries.run_filters import RunFilters

FAMILIES_PER_PAGE = 40
SPANS = {"1h": "Last hour", "24h": "Last 24 hours", "7d": "Last 7 days", "30d": "Last 30 days"}
_LISTS = ("tag", "metadata")
_ALWAYS_SHOWN = ("text", "agent", "status")


def context(query: QueryDict) -> dict[str, Any]:
    filters, page = _filters(query), max(1, integer(query.get("page"), 1))
    try:
        found = run_filters.matching(filters)
    except InvalidError as error:
        return {"problem": str(error)}
    rows, has_more = runs.families(found.runs, (page - 1) * FAMILIES_PER_PAGE, FAMILIES_PER_PAGE)

    def link(**changes: object) -> str:
        changed = query.copy()
        for name, value in changes.items():
            changed.setlist(name, [str(value)] if value else [])
        return f"?{changed.urlencode()}"

    spent = spending.of_runs(row.run for row in rows)
    is_filtered = filters != RunFilters() or page > 1
    return {
        "branches": [(branch, spent[branch.run.id]) for branch in family_tree.described(rows)],
        "newer": link(page=page - 1) if page > 1 else "",
        "older": link(page=page + 1) if has_more else "",
        "undecided": found.undecided,
        "unpriced": link(min_cost="", max_cost="", page="", unpriced="true"),
        "is_filtered": is_filtered,
        "agents": [] if rows or is_filtered else agents.listed(),
    }


def form_context(query: QueryDict) -> dict[str, Any]:
    filters = _filters(query)
    tools = {name for agent in agents.listed() for name in agent.description.get("holdable", {}).get("tools", ())}
    return {
        "filters": replace(filters, tag=filters.tag or [""], metadata=filters.metadata or [""]),
        "has_more_filters": any(it for name, it in vars(filters).items() if name not in _ALWAYS_SHOWN),
        "has_labels": bool(filters.tag or filters.metadata) or runs.has_recorded(),
        "agent_names": sorted({*runs.agent_names(), filters.agent} - {""}),
        "statuses": dict.fromkeys(filter(None, [*runs.STATUSES, filters.status])),
        "spans": SPANS,
        "tools": sorted(tools),
    }


def deletion(plan: Deletion) -> dict[str, Any]:
    forks = summaries.of([*plan.runs, *(run for run, _ in plan.refused)])
    return {
        "plan": plan,
        "going": [(run, forks.get(run.id)) for run in plan.runs],
        "refused": [(run, forks.get(run.id), reason) for run, reason in plan.refused],
    }


def _filters(query: QueryDict) -> RunFilters:
    given: dict[str, Any] = {it.name: query.get(it.name, "") for it in fields(RunFilters)}
    given |= {name: list(filter(None, query.getlist(name))) for name in _LISTS}
    return RunFilters(**given)
