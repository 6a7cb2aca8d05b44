"""What the OS sandbox adds to a run of a CodeAgent: to its start, and to each later step."""

from __future__ import annotations

import statistics
import time
from typing import Any

from benchmarks import ours
from benchmarks.figures import Figure

ROUNDS = 7
_ENDS = """
select extract(epoch from created_at)::float from runs_checkpoint where run_id = %s and ran = '{act}' order by number
"""


def measure() -> list[Figure]:
    with ours.served(f"{ours.AGENTS / 'adder.py'}:make") as product:
        _times(product, "os")
        pairs = [(_times(product, "os"), _times(product, False)) for _ in range(ROUNDS)]
    return [
        Figure(f"the OS sandbox adds to {what}", statistics.median(a[at] - b[at] for a, b in pairs) * 1000, "ms")
        for at, what in enumerate(("the start", "a step"))
    ]


def _times(product: Any, sandbox: str | bool) -> tuple[float, float]:
    """From the request to the end of the first block of code, and of each later step."""
    time.sleep(1)  # for the worker to have a spare process again
    started = time.time()
    run = product.finished("make", {"task": "Add."}, sandbox=sandbox)
    ends = [end for (end,) in product.sql(_ENDS, run.id)]
    return ends[0] - started, (ends[-2] - ends[0]) / (len(ends) - 2)
