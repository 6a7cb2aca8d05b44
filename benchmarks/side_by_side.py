"""The same graph on both servers, one after the other."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable

from benchmarks import ours, peer
from benchmarks.figures import Figure, median_of, timed

STEPS = 1000


def report() -> list[str]:
    with ours.served() as product:
        mine = _measure(server := ours.Ours(product))
    with peer.served() as other:
        theirs, version = _measure(other), other.version
    rows = [f"| {a.name} | {a} | {b} | {b.value / a.value:,.1f}× |" for a, b in zip(mine, theirs, strict=True)]
    rows += [f"| {name} | {statistics.median(times):.0f} ms | | |" for name, times in server.phases.items()]
    return [f"| Measure | Forkpoint | `langgraph dev` {version} | Ratio |", "|---|---|---|---|", *rows]


def _measure(server: ours.Ours | peer.Peer) -> list[Figure]:
    server.first_step()  # to warm it
    return [
        Figure("request to first step", _spread(server.first_step), "ms"),
        Figure("time per step", server.long_run(STEPS), "ms"),
        Figure("list the whole timeline", timed(lambda: server.list_timeline(STEPS)), "ms"),
        Figure("open the state at step 500", median_of(lambda: server.open_state(500)), "ms"),
        Figure("fork at step 500 to first step", _spread(lambda: server.fork(500, STEPS)), "ms"),
        Figure("bytes stored", server.bytes_stored() / 1e6, "MB"),
    ]


def _spread(measure: Callable[[], float]) -> float:
    """The median of ten, at the pace of a person, and spread over the phases of a queue that polls."""
    times = []
    for attempt in range(10):
        time.sleep(1 + attempt / 10)
        times.append(measure())
    return statistics.median(times)
