"""How the cost of a step grows with the length of a chat."""

from __future__ import annotations

import time
from typing import Any

from benchmarks import ours
from benchmarks.figures import Figure

SHORT, LONG = 500, 5000
_SECONDS = "select extract(epoch from max(created_at) - min(created_at))::float from runs_checkpoint where run_id = %s"


def measure() -> list[Figure]:
    with ours.served() as product:
        _, short, long = (_step(product, it) for it in (SHORT, SHORT, LONG))
    return [
        Figure(f"a step of a chat of {SHORT:,} steps", short, "ms"),
        Figure(f"a step of a chat of {LONG:,} steps", long, "ms"),
        Figure("the second against the first", long / short, "times"),
    ]


def _step(product: Any, steps: int) -> float:
    run = ours.start(product, steps)
    while run.read()["status"] in ("queued", "running"):
        time.sleep(1)  # quicker polling would slow the run
    return float(product.sql(_SECONDS, run.wait("finished").id)[0][0] * 1000 / steps)
