"""How sure a pass rate is, and whether two of them differ by more than chance."""

from __future__ import annotations

from dataclasses import dataclass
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


def p_value(one: Score, other: Score) -> float | None:
    """Fisher's exact test, two-sided, in whole numbers so that equally likely tables count as equal."""
    if not (one.judged and other.judged):
        return None
    passed = one.passed + other.passed
    ways = [comb(one.judged, mine) * comb(other.judged, passed - mine) for mine in range(passed + 1)]
    return sum(count for count in ways if count <= ways[one.passed]) / sum(ways)


def verdict(edited: Score, unedited: Score) -> str:
    """One of better, worse, chance and open.

    The forks that have no outcome are first taken to go against a finding. So neither watching for a lucky
    moment nor cancelling the slow ones can make one.
    """
    if _beats(edited.at_worst, unedited.at_best):
        return "better"
    if _beats(unedited.at_worst, edited.at_best):
        return "worse"
    return "chance" if edited.judged == edited.size and unedited.judged == unedited.size else "open"


def _beats(one: Score, other: Score) -> bool:
    return one.passed > other.passed and (p_value(one, other) or 1) < LEVEL
