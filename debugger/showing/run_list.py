from __future__ import annotations

from typing import Any

from django.http import QueryDict

from debugger.parameters import integer
from runs.costs import spending
from runs.queries import agents, runs

FAMILIES_PER_PAGE = 40


def context(query: QueryDict) -> dict[str, Any]:
    filters = {name: query.get(name, "") for name in ("agent", "status", "text")}
    filters["status"] = filters["status"] if filters["status"] in runs.STATUSES else ""
    page = max(1, integer(query.get("page"), 1))
    branches, has_more = runs.families(runs.matching(**filters), (page - 1) * FAMILIES_PER_PAGE, FAMILIES_PER_PAGE)

    def link(number: int) -> str:
        changed = query.copy()
        changed["page"] = str(number)
        return f"?{changed.urlencode()}"

    spent = spending.of_runs(branch.run for branch in branches)
    is_filtered = any(filters.values()) or page > 1
    return {
        "filters": filters,
        "branches": [(branch, spent[branch.run.id]) for branch in branches],
        "newer": link(page - 1) if page > 1 else "",
        "older": link(page + 1) if has_more else "",
        "is_filtered": is_filtered,
        "agents": [] if branches or is_filtered else list(agents.offered()),
    }
