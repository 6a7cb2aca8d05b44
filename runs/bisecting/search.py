"""A noisy binary search for the last point of a run from which it could still go well.

The points are numbered from 0. Forks from the points up to some last good one pass at one rate, and forks from the
later ones at a lower rate. Neither rate is known, so each has a prior and is integrated out. The search keeps the
probability of each answer, and forks where the result is expected to say most about it.
"""

from __future__ import annotations

import enum
import sys
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise, product
from math import exp, log

NO_POINT = -1  # the answer if the run fails even from its first point
AT_ONCE = 3  # more would be quicker, but each is chosen without the others' results, and so says less
SURE = 0.97
RANGE = 0.95  # how likely the answer is to be in the range

_NO_POINT_PRIOR, _NO_REPEAT_PRIOR = 0.11, 0.05  # beside 1 for all the steps
_QUANTILES = 24

_Counts = tuple[int, int]  # of the forks that passed, and of those that failed
_Prior = tuple[tuple[float, float], ...]  # pass rates, each with its weight
# Most of the weight is on a clear collapse. The rest keeps the search from being sure too soon when there is none.
_HEALTHY: _Prior = ((0.4, 2), (0.5, 5), (0.6, 8), (0.7, 15), (0.8, 22), (0.9, 26), (0.98, 22))
_SPOILT: _Prior = ((0.01, 35), (0.07, 27), (0.15, 20), (0.25, 11), (0.35, 5), (0.45, 2))
# A step that goes wrong more often than not, with no way back. Only forks on both of its sides can tell that from a run
# that seldom passes from anywhere.
_SELDOM: _Prior = ((0.3, 6),)
_NEVER: _Prior = ((0.005, 100),)
_PRIORS = ((_HEALTHY, _SPOILT), (_SELDOM, _NEVER))


class Finding(enum.StrEnum):
    STEP = "step"  # the one after the answer decided
    START = "start"  # it fails even from the first point
    NOT_REPEATED = "not_repeated"  # it passes even from the last
    RANGE = "range"  # the forks do not say which


@dataclass(frozen=True)
class Fork:
    point: int
    has_passed: bool | None  # None if it ended with no verdict


@dataclass(frozen=True)
class _Stretch:
    """The answers from `first` up to but not including `end`. No fork so far tells them apart."""

    first: int
    end: int
    healthy: float
    spoilt: float
    density: float  # an answer's probability, divided by its prior


class Search:
    """What the forks that have ended say, and where to fork next.

    `weights` say how likely each point is, beforehand, to be the last good one. Only their ratios count. A weight of 0
    for the last point says that its step cannot have decided, so if forks pass even from there, the failure does not
    repeat.
    """

    def __init__(self, weights: Sequence[float], ended: Iterable[Fork] = ()) -> None:
        self._size, self._ended, self._can_end_decide = len(weights), list(ended), weights[-1] > 0
        scale = 1 / (sum(weights) or 1)
        priors = [_NO_POINT_PRIOR, *(it * scale for it in weights[:-1]), weights[-1] * scale or _NO_REPEAT_PRIOR]
        self._priors, self._sums = priors, [0.0, *accumulate(priors)]  # both start at NO_POINT

    @cached_property
    def answer(self) -> int:
        """The likeliest last good point, or NO_POINT."""
        return max(self._chances, key=self._chances.__getitem__)

    @property
    def confidence(self) -> float:
        return self._chances[self.answer]

    @property
    def finding(self) -> Finding:
        if self.confidence < SURE or self._unproven is not None:
            return Finding.RANGE
        if self.answer == NO_POINT:
            return Finding.START
        return Finding.STEP if self._can_end_decide or self.answer < self._size - 1 else Finding.NOT_REPEATED

    @cached_property
    def range(self) -> tuple[int, int]:
        """The first and the last of the answers in a row that hold the true one, under each reading."""
        firsts, lasts = zip(*map(_narrowest, self._chances_by_reading), strict=True)
        return min(firsts) + NO_POINT, max(lasts) + NO_POINT

    def chance_between(self, first: int, last: int) -> float:
        return sum(self._chances[answer] for answer in range(first, last + 1))

    def next_points(self, going: Sequence[int] = ()) -> list[int]:
        """Where to fork now, given the points of the forks that are under way. It has none once it has a finding."""
        if self.confidence >= SURE:
            return [] if self._unproven is None or self._unproven in going else [self._unproven]
        chosen = list(going)
        while len(chosen) < AT_ONCE:
            chosen.append(self._most_telling(chosen))
        return chosen[len(going) :]

    @cached_property
    def _unproven(self) -> int | None:
        """A point whose fork the answer still lacks: one that passed before the step, or one that failed after it."""
        needed = (Fork(self.answer, True), Fork(self.answer + 1, False))
        return next((it.point for it in needed if 0 <= it.point < self._size and it not in self._ended), None)

    @cached_property
    def _readings(self) -> list[list[Fork]]:
        """The forks with a verdict and, if some have none, all the forks as if those had passed.

        A fork that does better than the run often leaves the recording, and so is the kind that a rule ends. Leaving
        those out would make a healthy point look spoilt. So the search is sure only of what both readings say.
        """
        judged = [it for it in self._ended if it.has_passed is not None]
        hopeful = [Fork(it.point, it.has_passed is not False) for it in self._ended]
        return [judged] if len(judged) == len(hopeful) else [judged, hopeful]

    @cached_property
    def _chances_by_reading(self) -> list[list[float]]:
        """The probability of each answer, from NO_POINT on."""
        return [
            [it.density * self._priors[answer + 1] for it in stretches for answer in range(it.first, it.end)]
            for stretches, _ in map(self._posterior, self._readings)
        ]

    @cached_property
    def _chances(self) -> dict[int, float]:
        means = (sum(each) / len(each) for each in zip(*self._chances_by_reading, strict=True))
        return dict(enumerate(means, NO_POINT))

    @cached_property
    def _candidates(self) -> list[int]:
        """The points on both sides of the answers at even steps of probability, and of the likeliest few."""
        marks = [int(total * _QUANTILES) for total in accumulate(self._chances.values(), initial=0.0)]
        answers = [answer for answer, (low, high) in zip(self._chances, pairwise(marks), strict=True) if low != high]
        answers += sorted(self._chances, key=self._chances.__getitem__)[-4:]
        return sorted({point for it in answers for point in (it, it + 1) if 0 <= point < self._size})

    def _prior(self, first: int, end: int) -> float:
        return self._sums[end + 1] - self._sums[first + 1] if first < end else 0.0

    def _posterior(self, forks: list[Fork]) -> tuple[list[_Stretch], float]:
        """With the logarithm of the probability that the forks would end as they did."""
        passes, failures = (Counter(it.point for it in forks if it.has_passed is side) for side in (True, False))
        found, passed, failed = [], 0, 0
        for first, end in pairwise(sorted({NO_POINT, 0, *passes, *failures, self._size - 1, self._size})):
            passed, failed = passed + passes[first], failed + failures[first]
            after = passes.total() - passed, failures.total() - failed
            has_both_sides = NO_POINT < first < self._size - 1
            found.append((first, end, *_fitted((passed, failed), after, has_both_sides)))
        top = max(fit for *_, fit in found)
        evidence = top + log(sum(self._prior(first, end) * exp(fit - top) for first, end, *_, fit in found))
        return [_Stretch(*it[:4], exp(it[4] - evidence)) for it in found], evidence

    def _futures(self, going: list[int]) -> Iterator[tuple[list[_Stretch], float]]:
        """The posterior after each way in which the forks under way can end, and how likely that way is."""
        for forks in self._readings:
            now = self._posterior(forks)[1]
            for verdicts in product((True, False), repeat=len(going)):
                stretches, then = self._posterior([*forks, *map(Fork, going, verdicts)])
                yield stretches, exp(then - now)

    def _most_telling(self, going: list[int]) -> int:
        worth = dict.fromkeys(self._candidates, 0.0)
        for stretches, chance in self._futures(going):
            for point, information in self._information(stretches):
                worth[point] += chance * information
        ended = Counter(it.point for it in self._ended)
        unjudged = Counter(it.point for it in self._ended if it.has_passed is None)
        return max(worth, key=lambda point: worth[point] * (1 - unjudged[point] / (ended[point] + 1)))

    def _information(self, stretches: list[_Stretch]) -> Iterator[tuple[int, float]]:
        """For each candidate, the mutual information between the answer and the result of one more fork from there.

        A point is healthy under every answer from its own on, and spoilt under those before it. So the sums start with
        all the answers on the healthy side, and each moves across as the point goes past it.
        """
        chances = [(it.density * self._prior(it.first, it.end), it.healthy) for it in stretches]
        passing = sum(chance * rate for chance, rate in chances)
        noise = sum(chance * _entropy(rate) for chance, rate in chances)
        for it in stretches:
            drop, calming = it.healthy - it.spoilt, _entropy(it.healthy) - _entropy(it.spoilt)
            for point in self._candidates[bisect(self._candidates, it.first) : bisect(self._candidates, it.end)]:
                moved = it.density * self._prior(it.first, point)
                yield point, _entropy(passing - moved * drop) - (noise - moved * calming)
            moved = it.density * self._prior(it.first, it.end)
            passing, noise = passing - moved * drop, noise - moved * calming


def _narrowest(chances: list[float]) -> tuple[int, int]:
    """The first and the last of the fewest places in a row whose chances add up to RANGE."""
    sums, found, first = [0.0, *accumulate(chances)], [], 0
    for end in range(1, len(sums)):
        while sums[end] - sums[first + 1] >= RANGE:
            first += 1
        if (held := sums[end] - sums[first]) >= RANGE:
            found.append((end - first, -held, first, end - 1))
    return min(found)[2:]


@lru_cache(maxsize=20_000)
def _fitted(before: _Counts, after: _Counts, has_both_sides: bool) -> tuple[float, float, float]:
    """The two rates to expect after these results, and the logarithm of how well the priors foretold them."""
    total = healthy = spoilt = 0.0
    for healthy_prior, spoilt_prior in _PRIORS[: 1 + has_both_sides]:
        (high, fit_before), (low, fit_after) = _rate(healthy_prior, *before), _rate(spoilt_prior, *after)
        fit = fit_before * fit_after
        total, healthy, spoilt = total + fit, healthy + fit * high, spoilt + fit * low
    return healthy / total, spoilt / total, log(total)


@lru_cache(maxsize=10_000)
def _rate(prior: _Prior, passed: int, failed: int) -> tuple[float, float]:
    """The rate to expect after these results, and their likelihood."""
    fits = {rate: weight * rate**passed * (1 - rate) ** failed for rate, weight in prior}
    total = sum(fits.values()) or sys.float_info.min  # hundreds of passes at a rate near 0
    return sum(rate * fit for rate, fit in fits.items()) / total, total


def _entropy(rate: float) -> float:
    return -rate * log(rate) - (1 - rate) * log(1 - rate)
