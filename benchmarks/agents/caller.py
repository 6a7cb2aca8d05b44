"""Times requests to the server in its input, in milliseconds. Run as a script, it does so without Forkpoint."""

from __future__ import annotations

import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import httpx
from langgraph.func import entrypoint

TIMES = 200
ORDER = {"order": 1042, "lines": [{"item": f"item {n}", "count": n} for n in range(10)]}


def timed(work: Callable[[], float | None]) -> float:
    seconds = []
    for _ in range(TIMES):
        started = time.perf_counter()
        seconds.append((work() or time.perf_counter()) - started)
    return statistics.median(seconds) * 1000


@entrypoint()
def graph(given: dict[str, Any]) -> dict[str, float]:
    def first_chunk() -> float:
        with client.stream("GET", "/stream") as response:
            arrivals = [time.perf_counter() for _ in response.iter_raw()]
        return arrivals[0]

    with httpx.Client(base_url=given["url"]) as client:
        return {
            "a GET": timed(lambda: client.get("/docs").close()),
            "a POST": timed(lambda: client.post("/orders", json=ORDER).close()),
            "a stream's first chunk": timed(first_chunk),
        }


if __name__ == "__main__":
    print(json.dumps(graph.invoke({"url": sys.argv[1]})))
