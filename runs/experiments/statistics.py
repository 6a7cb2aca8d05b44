"""How sure a pass rate is, and whether some of them differ by more than chance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import comb, sqrt
from statistics import NormalDist

LEVEL = 0.05
_Z = NormalDist().inv_cdf(1 - LEVEL / 2)


@dataclass(frozen=True)
class Score:
    """Of `size` forks, `judged` have an outcome that counts."""

    passed: int
    judged: int
    size: int

    @property
    def rate(self) -> float | None:
        return self.passed / self.judged if self.judged else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """Wilson's, which unlike the usual one holds for few forks and for rates of 0 and 1."""
        if not self.judged:
            return None
        centre = self.passed + _Z**2 / 2
        spread = _Z * sqrt(self.passed * (self.judged - self.passed) / self.judged + _Z**2 / 4)
        low, high = (round(end / (self.judged + _Z**2), 6) for end in (centre - spread, centre + spread))
        return max(0.0, low), high

    @property
    def at_worst(self) -> Score:
        return Score(self.passed, self.size, self.size)

    @property
    def at_best(self) -> Score:
        return Score(self.passed + self.size - self.judged, self.size, self.size)


Pair = tuple[Score, Score]  # a variant's and the baseline's, from one run


@dataclass(frozen=True)
class Finding:
    verdict: str  # better, worse, chance or open
    p_value: float | None  # corrected for the other comparisons
    own_p_value: float | None  # as if it were the only one


def p_value(pairs: Sequence[Pair]) -> float | None:
    """The exact test, two-sided, in which each run's forks are compared only with each other.

    For one run that is Fisher's. It counts in whole numbers, so that equally likely tables count as equal.
    """
    pairs = [(one, other) for one, other in pairs if one.judged and other.judged]
    if not pairs:
        return None
    ways = [1]  # for each number of the variant's passes, given each run's passes in all
    for one, other in pairs:
        passed = one.passed + other.passed
        own = [comb(one.judged, mine) * comb(other.judged, passed - mine) for mine in range(passed + 1)]
        ways = _convolved(ways, own)
    seen = ways[sum(one.passed for one, _ in pairs)]
    return sum(count for count in ways if count <= seen) / sum(ways)


def corrected(p_values: Sequence[float]) -> list[float]:
    """By Holm's method, so that the chance of any false finding among them all stays below `LEVEL`."""
    found, floor = list(p_values), 0.0
    for rank, at in enumerate(sorted(range(len(found)), key=found.__getitem__)):
        found[at] = floor = min(1.0, max(floor, (len(found) - rank) * found[at]))
    return found


def findings(comparisons: Sequence[Sequence[Pair]]) -> list[Finding]:
    """One for each comparison, corrected for all of them.

    The forks that have no outcome are first taken to go against a finding. So neither watching for a lucky
    moment nor cancelling the slow ones can make one.
    """
    own = [p_value(pairs) for pairs in comparisons]
    shown = corrected([1.0 if it is None else it for it in own])
    leanings = [_leaning(pairs) for pairs in comparisons]
    certain = corrected([p for _, p in leanings])
    are_whole = [all(it.judged == it.size for pair in pairs for it in pair) for pairs in comparisons]
    found = []
    for at, (direction, p) in enumerate(leanings):
        # The outcomes that another comparison still lacks could lighten the correction.
        is_settled = are_whole[at] and (p >= LEVEL or all(are_whole))
        verdict = direction if certain[at] < LEVEL else "chance" if is_settled else "open"
        found.append(Finding(verdict, None if own[at] is None else shown[at], own[at]))
    return found


def _leaning(pairs: Sequence[Pair]) -> tuple[str, float]:
    """Which way the variant differs however the forks with no outcome would go, and the p-value if they go against."""
    for direction, sides in (("better", pairs), ("worse", [(other, one) for one, other in pairs])):
        against = [(ahead.at_worst, behind.at_best) for ahead, behind in sides]
        if sum(ahead.passed - behind.passed for ahead, behind in against) > 0:
            return direction, p_value(against) or 0.0
    return "chance", 1.0


def _convolved(one: list[int], other: list[int]) -> list[int]:
    found = [0] * (len(one) + len(other) - 1)
    for (at, count), (more, times) in product(enumerate(one), enumerate(other)):
        found[at + more] += count * times
    return found
