"""A scale of time that leaves out the stretches in which nothing ran, so that a long wait does not flatten the rest."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterable
from dataclasses import dataclass

SHORTEST_BREAK = 0.25  # seconds. Storing a checkpoint takes less


@dataclass(frozen=True)
class Break:
    start: float
    end: float

    @property
    def seconds(self) -> float:
        return self.end - self.start


class TimeAxis:
    def __init__(self, busy: Iterable[tuple[float, float]]) -> None:
        spans: list[list[float]] = []
        for start, end in sorted(busy):
            if spans and start - spans[-1][1] < SHORTEST_BREAK:
                spans[-1][1] = max(spans[-1][1], end)
            else:
                spans.append([start, end])
        self._spans, self._before = spans, [0.0]
        for start, end in spans:
            self._before.append(self._before[-1] + end - start)
        self.seconds = self._before[-1]
        self.breaks = [Break(earlier[1], later[0]) for earlier, later in itertools.pairwise(spans)]

    def elapsed(self, moment: float) -> float:
        """The seconds up to a moment, without the breaks."""
        index = bisect.bisect_right(self._spans, moment, key=lambda span: span[0]) - 1
        if index < 0:
            return 0
        start, end = self._spans[index]
        return self._before[index] + min(moment, end) - start

    def percent(self, moment: float) -> float:
        return 100 * self.elapsed(moment) / self.seconds if self.seconds else 0
