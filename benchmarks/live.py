"""Twenty runs at two steps a second, each with its page open."""

from __future__ import annotations

import statistics
import time

from benchmarks import ours, screens
from benchmarks.figures import Figure, p95

RUNS, STEPS = 20, 40
_WATCH = """
window.arrivals = {};
new MutationObserver((changes) => {
  for (const row of changes.flatMap((change) => [...change.addedNodes])) {
    if (row.dataset?.checkpoint) requestAnimationFrame(() => (arrivals[row.dataset.checkpoint] = Date.now()));
  }
}).observe(document.getElementById("rows"), { childList: true });
"""
_COMMITS = (
    "select number, extract(epoch from created_at)::float * 1000 from runs_checkpoint where run_id = %s and number > 5"
)


def measure() -> list[Figure]:
    with ours.served() as product, screens.signed_in(product) as context:
        runs = [ours.start(product, STEPS, delay=0.5, breakpoints=["append"]).wait("paused") for _ in range(RUNS)]
        pages = [context.new_page() for _ in runs]
        for run, page in zip(runs, pages, strict=True):
            product.ask("PUT", f"{run.path}/breakpoints", {"breakpoints": []})
            page.goto(f"{run.path}/")
            page.evaluate(_WATCH)
        for run in runs:
            run.do("resume")
        time.sleep(STEPS / 2)  # so that asking after them takes nothing from the runs
        delays = []
        for run, page in zip(runs, pages, strict=True):
            page.wait_for_function(f"() => arrivals[{STEPS + 1}]")
            arrivals = page.evaluate("arrivals")
            delays += [arrivals[str(number)] - at for number, at in product.sql(_COMMITS, run.id)]
    return [
        Figure("commit to row on screen, median", statistics.median(delays), "ms"),
        Figure("commit to row on screen, p95", p95(delays), "ms"),
    ]
