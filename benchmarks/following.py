"""A page that follows a run of 2,000 steps, which takes them as fast as it can."""

from __future__ import annotations

from typing import Any

import psutil
from playwright.sync_api import Page

from benchmarks import ours, screens
from benchmarks.figures import Figure, p95

STEPS = 2000
_WATCH = """
window.shown = { rows: [], inspector: [] };
(function look() {
  const row = document.getElementById("rows").lastElementChild?.dataset.checkpoint;
  const frame = document.querySelector("#inspector .frame")?.dataset.at;
  for (const [seen, at] of [[shown.rows, row], [shown.inspector, frame]]) {
    if (Number(at) !== seen.at(-1)?.[0]) seen.push([Number(at), Date.now()]);
  }
  requestAnimationFrame(look);
})();
"""
_COMMITS = "select number, extract(epoch from created_at)::float * 1000 from runs_checkpoint where run_id = %s"


def measure() -> list[Figure]:
    with ours.served() as product, screens.signed_in(product) as context:
        page = context.new_page()
        return [figure for tab in ("conversation", "changes") for figure in _follow(product, page, tab)]


def _follow(product: Any, page: Page, tab: str) -> list[Figure]:
    """A checkpoint's delay lasts until the first frame that shows it, or a later one."""
    run, web = ours.start(product, STEPS, breakpoints=["append"]).wait("paused"), psutil.Process(product.process.pid)
    product.ask("PUT", f"{run.path}/breakpoints", {"breakpoints": []})
    page.goto(f"{run.path}/?tab={tab}")
    page.evaluate(_WATCH)
    used = sum(web.cpu_times()[:2])
    run.do("resume")
    for place in ("rows", "inspector"):
        page.wait_for_function(f"() => shown.{place}.at(-1)[0] === {STEPS + 1}", polling=500, timeout=600_000)
    used = sum(web.cpu_times()[:2]) - used
    commits = sorted(it for it in product.sql(_COMMITS, run.id) if it[0] > 1)
    rows, inspector = (
        [next(when for at, when in seen if at >= number) - made for number, made in commits]
        for seen in page.evaluate("[shown.rows, shown.inspector]")
    )
    name = f"following {STEPS} steps in {tab.title()}"
    return [
        Figure(f"{name}: the run", (commits[-1][1] - commits[0][1]) / 1000, "s"),
        Figure(f"{name}: commit to row, p95", p95(rows), "ms"),
        Figure(f"{name}: commit to row, slowest", max(rows), "ms"),
        Figure(f"{name}: commit to inspector, slowest", max(inspector), "ms"),
        Figure(f"{name}: last commit to inspector", inspector[-1], "ms"),
        Figure(f"{name}: processor time of the web process", used, "s"),
    ]
