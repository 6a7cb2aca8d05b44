"""Runs the search for the deciding step against simulated forks, which pass at given rates."""

from __future__ import annotations

import heapq
import random
from collections.abc import Sequence
from dataclasses import dataclass

from runs.bisecting.search import NO_POINT, Finding, Fork, Search

Rates = tuple[float, float]  # the bounds of a rate, which is drawn once for each run


@dataclass(frozen=True)
class Searched:
    truth: int
    search: Search
    forks: list[Fork]

    @property
    def is_right(self) -> bool:
        return self.search.finding != Finding.RANGE and self.search.answer == self.truth

    @property
    def is_wrong(self) -> bool:
        return self.search.finding != Finding.RANGE and self.search.answer != self.truth

    @property
    def blames_a_step(self) -> bool:
        return self.search.finding == Finding.STEP

    @property
    def is_in_range(self) -> bool:
        return self.search.range[0] <= self.truth <= self.search.range[1]


def searched(
    truth: int, rates: Sequence[float], weights: Sequence[float], budget: int, dice: random.Random
) -> Searched:
    """As in the product, a fork starts whenever a place is free, and one from a later point tends to end sooner."""
    going: list[tuple[float, int]] = []
    ended: list[Fork] = []
    now = 0.0
    while True:
        search = Search(weights, ended)
        for point in search.next_points([point for _, point in going])[: budget - len(ended) - len(going)]:
            heapq.heappush(going, (now + (len(rates) - point) * dice.uniform(0.5, 1.5), point))
        if not going:
            return Searched(truth, search, ended)
        now, point = heapq.heappop(going)
        ended.append(Fork(point, dice.random() < rates[point]))


def planted(
    seed: int,
    budget: int,
    healthy: Rates | None = (0.7, 1),
    spoilt: Rates = (0, 0.2),
    steps: tuple[int, int] = (20, 100),
) -> Searched:
    """A run in which every step could be the bad one, and one is. With no healthy rate, it fails from the start."""
    dice = random.Random(seed)
    size = dice.randint(*steps)
    truth, good = (dice.randrange(size), dice.uniform(*healthy)) if healthy else (NO_POINT, 0)
    bad = dice.uniform(*spoilt)
    return searched(truth, [good if point <= truth else bad for point in range(size)], [1] * size, budget, dice)
