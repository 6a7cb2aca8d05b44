"""The search for the deciding step on five real agents, whose stand-in model errs at random at a known step."""

from __future__ import annotations

import statistics
import time
from collections.abc import Iterator
from typing import Any

from benchmarks import ours
from benchmarks.figures import Figure
from tests.support import bisects
from tests.support.product import AGENTS

KINDS = {
    "graph": "a plain StateGraph",
    "stock": "create_agent",
    "deep": "a deep agent with a subagent",
    "code": "a CodeAgent",
    "calls": "a ToolCallingAgent",
}
ENTRIES, SLIPS = 12, (1, 5, 10)
RATES = {"chance": 0.2, "luck": 0.05}  # so a healthy fork passes 81% of the time, and a spoilt one 5%


def measure() -> Iterator[Figure]:
    with ours.served(str(AGENTS)) as product:
        for kind, name in KINDS.items():
            are_exact, forks, seconds = zip(*(_searched(product, kind, slip) for slip in SLIPS), strict=True)
            yield Figure(f"Stand-in model, {name}: the exact step, of {len(SLIPS)} runs", sum(are_exact), "")
            yield Figure(f"Stand-in model, {name}: median forks", statistics.median(forks), "")
            yield Figure(f"Stand-in model, {name}: median time", statistics.median(seconds), "s")


def _searched(product: Any, kind: str, slip: int) -> tuple[bool, int, float]:
    """It runs the agent until a run goes wrong by itself, and searches that one."""
    while True:
        run = bisects.ledger_run(product, kind, ENTRIES, slip, **RATES).wait("finished")
        if bisects.right_answer(ENTRIES) not in str(run.output):
            break
    started = time.perf_counter()
    search = bisects.start(run, bisects.check_for(kind, ENTRIES), unrecorded=bisects.LIVE)
    found = bisects.ended(product, search, patience=900)
    is_exact = found["finding"] == "step" and found["checkpoint"] == bisects.slipped_at(run)
    return is_exact, sum(len(it["forks"]) for it in found["points"]), time.perf_counter() - started
