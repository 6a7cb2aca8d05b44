"""200 runs at once, each of 45 steps whose model takes a second, on one worker and on two."""

from __future__ import annotations

import contextlib
import signal
import statistics
import subprocess
import time
from typing import Any

import psutil

from benchmarks import ours
from benchmarks.figures import Figure, p95
from tests.support.product import FORKPOINT, environment, until

RUNS = 200
_TARGET = f"{ours.AGENTS / 'waiter.py'}:graph"
_COUNTS = "select count(*) filter (where status = 'running'), count(*) filter (where status = 'finished') from runs_run"
_CONNECTIONS = "select count(*) from pg_stat_activity where backend_type = 'client backend'"
_STEPS = """
select extract(epoch from created_at - lag(created_at) over (partition by run_id order by number))::float
from runs_checkpoint where 'talk' = any(ran)
"""


def measure() -> list[Figure]:
    return [figure for workers in (1, 2) for figure in _on(workers)]


def _on(workers: int) -> list[Figure]:
    share = f"--workers={RUNS // workers}"
    with ours.served(_TARGET, share) as product, contextlib.ExitStack() as stack:
        roots = [psutil.Process(product.process.pid)]
        for _ in range(workers - 1):
            command = [*FORKPOINT, "worker", _TARGET, share]
            settings = environment(FORKPOINT_DATABASE_URL=product.database)
            other = stack.enter_context(subprocess.Popen(command, env=settings, cwd=product.data.parent))
            stack.callback(other.send_signal, signal.SIGINT)
            roots.append(psutil.Process(other.pid))
        ready = "select cardinality(offered_by) from runs_agent where name = 'graph' and not is_loading"
        until(lambda: product.sql(ready) == [(workers,)], "the workers")
        started, peaks = time.monotonic(), [0.0, 0.0, 0.0]
        for _ in range(RUNS):
            product.ask("POST", "/runs", {"agent": "graph", "input": {"messages": ["Hello."]}}, 201)
        while (counts := product.sql(_COUNTS)[0])[1] < RUNS:
            assert time.monotonic() - started < 600, "Some runs did not finish."
            now = counts[0], product.sql(_CONNECTIONS)[0][0], _memory(roots) if counts[0] >= peaks[0] else 0
            peaks = list(map(max, peaks, now))
            time.sleep(2)
        seconds, steps = time.monotonic() - started, [it * 1000 for (it,) in product.sql(_STEPS) if it]
    found = [
        ("until all have finished", seconds, "s"),
        ("the median step", statistics.median(steps), "ms"),
        ("the 95th percentile of a step", p95(steps), "ms"),
        ("most running at once", peaks[0], ""),
        ("most connections", peaks[1], ""),
        ("most memory", peaks[2], "MB"),
    ]
    return [Figure(f"{RUNS} runs on {workers} worker{'s' * (workers > 1)}: {name}", *figure) for name, *figure in found]


def _memory(roots: list[Any]) -> float:
    """Of Forkpoint and its PostgreSQL, with each shared page counted once."""
    total = 0
    for process in (it for root in roots for it in (root, *root.children(recursive=True))):
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 1e6
