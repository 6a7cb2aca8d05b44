from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str

    def __str__(self) -> str:
        return f"{self.value:,.{1 if self.value < 100 and self.unit else 0}f} {self.unit}".strip()


def since(started: float) -> float:
    """Milliseconds."""
    return (time.perf_counter() - started) * 1000


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return since(started)


def median_of(work: Callable[[], object], times: int = 5) -> float:
    return statistics.median(timed(work) for _ in range(times))


def p95(values: Iterable[float]) -> float:
    return statistics.quantiles(values, n=20, method="inclusive")[-1]
