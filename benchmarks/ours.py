"""Forkpoint, driven as a script and a page would drive it."""

from __future__ import annotations

import re
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from websockets.sync.client import connect

from benchmarks.figures import since
from tests.support.product import Product, Run, replace

AGENTS = Path(__file__).with_name("agents")
CONFIG = {"recursion_limit": 20_000}
_STORED_AT = "select created_at from runs_checkpoint where run_id = %s and number = %s"
_BYTES = "select sum(pg_total_relation_size(relid))::bigint from pg_stat_user_tables"


@contextmanager
def served(*arguments: str, **options: Any) -> Iterator[Any]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)  # under root, PostgreSQL runs as another user
        with Product(AGENTS, *arguments, data=Path(folder, "data"), **options) as product:
            yield product


def start(product: Any, steps: int, **options: Any) -> Any:
    body = {
        "agent": "appender",
        "input": {"done": 0, "steps": steps, "delay": options.pop("delay", 0)},
        "config": CONFIG,
    }
    return Run(product, product.ask("POST", "/runs", {**body, **options}, 201))


def stored_bytes(product: Any) -> int:
    """Of all tables, with their indexes. The write-ahead log is reused, and is left out."""
    return int(product.sql(_BYTES)[0][0])


def processor_seconds(product: Any) -> float:
    """Of `serve` and all that it has started, with the processes that have ended."""
    used = 0.0
    for process in (psutil.Process(product.process.pid), *product.descendants()):
        with suppress(psutil.NoSuchProcess):
            used += sum(process.cpu_times()[:4])
    return used


class Ours:
    """Step K ends at checkpoint K + 1. It has arrived when its row comes over the run page's socket."""

    def __init__(self, product: Any) -> None:
        self._product, self._empty = product, stored_bytes(product)
        with product.signed_in() as pages:
            self._cookie = "; ".join(f"{name}={value}" for name, value in pages.cookies.items())
        self._long: Any = None
        self.phases: dict[str, list[float]] = defaultdict(list)  # of each wait for a first step, in milliseconds

    def first_step(self) -> float:
        return self._first_row("a run", lambda: start(self._product, 1), 2)

    def long_run(self, steps: int) -> float:
        self._empty, started = stored_bytes(self._product), time.perf_counter()
        self._long = start(self._product, steps)
        first, last = self._arrivals(self._long, started, 2, steps + 1)
        self._long.wait("finished")
        self._bytes = stored_bytes(self._product) - self._empty
        return (last - first) / (steps - 1)

    def list_timeline(self, steps: int) -> None:
        pages = (f"{self._long.path}/checkpoints?limit=1000&offset={at}" for at in range(0, steps + 2, 1000))
        assert sum(len(self._product.ask("GET", page)["items"]) for page in pages) == steps + 2

    def open_state(self, step: int) -> None:
        assert len(self._long.state(step + 1)["messages"]) == step

    def fork(self, step: int, steps: int) -> float:
        return self._first_row("a fork", lambda: self._long.fork(step + 1, replace("/done", steps - 1)), step + 2)

    def bytes_stored(self) -> int:
        return self._bytes

    def _first_row(self, name: str, begin: Callable[[], Any], number: int) -> float:
        started_at, started = time.time(), time.perf_counter()
        run, answered = begin(), since(started)
        arrived = self._arrivals(run, started, number, number)[0]
        stored = (self._product.sql(_STORED_AT, run.id, number)[0][0].timestamp() - started_at) * 1000
        self.phases[f"{name}: until the request is answered"].append(answered)
        self.phases[f"{name}: from then until its first step is stored"].append(stored - answered)
        self.phases[f"{name}: from then until the row arrives"].append(arrived - stored)
        return arrived

    def _arrivals(self, run: Any, started: float, first: int, last: int) -> tuple[float, float]:
        address = f"{self._product.address.replace('http', 'ws')}/ws/runs/{run.id}/?after={first - 1}"
        headers, times = {"Cookie": self._cookie, "Origin": self._product.address}, []
        with connect(address, additional_headers=headers, max_size=None, proxy=None) as socket:
            while True:
                if rows := re.findall(r'data-checkpoint="(\d+)"', str(socket.recv(timeout=120))):
                    times.append(since(started))
                    if int(rows[-1]) >= last:
                        return times[0], times[-1]
