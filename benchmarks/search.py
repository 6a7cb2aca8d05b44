"""The search for the deciding step, on simulated forks. No agent runs."""

from __future__ import annotations

import random
import statistics
from collections.abc import Iterator
from typing import Any

from benchmarks.figures import Figure, median_of
from runs.bisecting.budget import Budget
from runs.bisecting.search import Finding, Search
from tests.support.simulated_runs import Searched, planted, searched

FIRST_SEED = 70_000  # the search's constants were chosen on other seeds
LONG = 5000


def measure() -> Iterator[Figure]:
    yield from _figures("100 runs with a bad step", _runs(100))
    from_the_start = _runs(50, healthy=None)
    name = "Simulated, 50 runs that fail from the start"
    yield Figure(f"{name}: blames a step", sum(it.blames_a_step for it in from_the_start), "")
    yield Figure(f"{name}: says so", sum(it.search.finding == Finding.START for it in from_the_start), "")
    yield Figure(f"{name}: median forks", statistics.median(len(it.forks) for it in from_the_start), "")
    yield from _figures("1,000 runs with a bad step", _runs(1000))
    yield from _figures("200 runs, healthy 50%", _runs(200, healthy=(0.5, 0.5)))
    yield from _figures("200 runs, spoilt 35%", _runs(200, spoilt=(0.35, 0.35)))
    yield from _figures("200 runs, healthy 50% and spoilt 35%", _runs(200, healthy=(0.5, 0.5), spoilt=(0.35, 0.35)))
    yield from _figures("200 runs, healthy 25% and spoilt 0%", _runs(200, healthy=(0.25, 0.25), spoilt=(0, 0)))
    yield from _figures("200 runs, a budget of 15 forks", _runs(200, budget=15))
    yield from _figures(f"20 runs of {LONG:,} steps", _runs(20, steps=(LONG, LONG)))
    forks = searched(1234, [0.8] * 1235 + [0.1] * (LONG - 1235), [1] * LONG, 20, random.Random(FIRST_SEED)).forks
    choosing = median_of(lambda: Search([1] * LONG, forks).next_points())
    yield Figure(f"Simulated, {LONG:,} steps: choosing the next forks", choosing, "ms")


def _runs(count: int, budget: int = Budget().forks, **shape: Any) -> list[Searched]:
    return [planted(seed, budget, **shape) for seed in range(FIRST_SEED, FIRST_SEED + count)]


def _figures(name: str, found: list[Searched]) -> Iterator[Figure]:
    ranges = [it for it in found if it.search.finding == Finding.RANGE]
    counts = {
        "the exact step": sum(it.is_right for it in found),
        "a wrong step": sum(it.is_wrong and it.blames_a_step for it in found),
        "fails from the start": sum(it.search.finding == Finding.START for it in found),
        "a range": len(ranges),
        "a range that holds the step": sum(it.is_in_range for it in ranges),
        "median forks": statistics.median(len(it.forks) for it in found),
    }
    return (Figure(f"Simulated, {name}: {what}", count, "") for what, count in counts.items())
