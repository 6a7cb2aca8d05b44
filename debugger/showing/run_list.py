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
    thread, tags = query.get("thread", ""), [it for it in query.getlist("tag") if it]
    pairs = [it for it in query.getlist("metadata") if it]
    found = runs.with_labels(runs.matching(**filters), thread, tags, [it for it in pairs if "=" in it])
    page = max(1, integer(query.get("page"), 1))
    branches, has_more = runs.families(found, (page - 1) * FAMILIES_PER_PAGE, FAMILIES_PER_PAGE)

    def link(number: int) -> str:
        changed = query.copy()
        changed["page"] = str(number)
        return f"?{changed.urlencode()}"

    spent = spending.of_runs(branch.run for branch in branches)
    is_filtered = any(filters.values()) or page > 1 or bool(thread or tags or pairs)
    return {
        "filters": {**filters, "thread": thread, "tags": tags or [""], "metadata": pairs or [""]},
        "lacks_value": any("=" not in it for it in pairs),
        "branches": [(branch, spent[branch.run.id]) for branch in branches],
        "newer": link(page - 1) if page > 1 else "",
        "older": link(page + 1) if has_more else "",
        "is_filtered": is_filtered,
        "agents": [] if branches or is_filtered else agents.listed(),
    }
