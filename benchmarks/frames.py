"""A step beside a DataFrame of 200 MB that it does not touch. A CodeAgent's step is its think and its act."""

from __future__ import annotations

import itertools
import statistics
from typing import Any

from benchmarks import ours
from benchmarks.figures import Figure

_ENDS = """
select extract(epoch from created_at)::float from runs_checkpoint where run_id = %s and %s = any(ran) order by number
"""


def measure() -> list[Figure]:
    script, task = ours.AGENTS / "frames.py", {"task": "Count."}
    with ours.served(f"{script}:graph", f"{script}:agent") as product:
        return [
            _step(product, "a graph", product.finished("graph"), "count"),
            _step(product, "a CodeAgent", product.finished("agent", task), "act"),
            _step(product, "the OS sandbox", product.finished("agent", task, sandbox="os"), "act"),
        ]


def _step(product: Any, where: str, run: Any, node: str) -> Figure:
    ends = [end for (end,) in product.sql(_ENDS, run.id, node)]
    times = [after - before for before, after in itertools.pairwise(ends)]
    return Figure(f"a step beside 200 MB, in {where}", statistics.median(times) * 1000, "ms")
