"""Twenty runs at two steps a second, each with its page open."""

from __future__ import annotations

import statistics
import time
from typing import Any

from playwright.sync_api import Page

from benchmarks import ours, screens
from benchmarks.figures import Figure, p95

RUNS, STEPS = 20, 120
_WATCH = """
window.arrivals = {};
new MutationObserver((changes) => {
  const added = Date.now();
  for (const row of changes.flatMap((change) => [...change.addedNodes])) {
    if (row.dataset?.checkpoint) requestAnimationFrame(() => (arrivals[row.dataset.checkpoint] = [added, Date.now()]));
  }
}).observe(document.getElementById("rows"), { childList: true });
"""
_COMMITS = (
    "select number, extract(epoch from created_at)::float * 1000 from runs_checkpoint where run_id = %s and number > 1"
)


def measure() -> list[Figure]:
    """Chromium draws only the tab in front as things happen, and the others about once a second."""
    with ours.served() as product, screens.signed_in(product) as context:
        tabs = _delays(product, [context.new_page() for _ in range(RUNS)])
    with ours.served() as product, screens.signed_in(product) as context:
        windows = _delays(product, [screens.window_like(context, product) for _ in range(RUNS)])
    found = {
        "20 tabs: commit to row in the page": [added for page in tabs for added, _ in page],
        "20 tabs: commit to row on screen, in the front tab": [drawn for _, drawn in tabs[-1]],
        "20 windows: commit to row on screen": [drawn for page in windows for _, drawn in page],
    }
    return [
        Figure(f"{name}, {measure}", pick(delays), "ms")
        for name, delays in found.items()
        for measure, pick in (("median", statistics.median), ("p95", p95))
    ]


def _delays(product: Any, pages: list[Page]) -> list[list[tuple[float, float]]]:
    """For each row of each page, the time until it is added, and until the frame that draws it."""
    runs = [ours.start(product, STEPS, delay=0.5, breakpoints=["append"]).wait("paused") for _ in pages]
    for run, page in zip(runs, pages, strict=True):
        product.ask("PUT", f"{run.path}/breakpoints", {"breakpoints": []})
        page.goto(f"{run.path}/")
        page.evaluate(_WATCH)
    for run in runs:
        run.do("resume")
    time.sleep(STEPS / 2 + 5)  # so that asking after them takes nothing from the runs
    delays = []
    for run, page in zip(runs, pages, strict=True):
        page.wait_for_function(f"() => arrivals[{STEPS + 1}]")
        arrivals, commits = page.evaluate("arrivals"), product.sql(_COMMITS, run.id)
        delays.append([(arrivals[str(number)][0] - at, arrivals[str(number)][1] - at) for number, at in commits])
    return delays
