"""A run of 10,000 steps."""

from __future__ import annotations

import random
import statistics
import time
from typing import Any

import psutil

from benchmarks import ours, screens
from benchmarks.figures import Figure, since
from tests.support.product import until

STEPS = 10_000
_MOVE = """(number) => new Promise((done) => {
  const [slider, started] = [document.getElementById("slider"), performance.now()];
  const watcher = new MutationObserver(() => {
    if (!document.querySelector(`.frame[data-at="${number}"]`) || !document.getElementById(`row-${number}`)) return;
    watcher.disconnect();
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - started)));
  });
  watcher.observe(document.body, { childList: true, subtree: true });
  slider.value = number;
  slider.dispatchEvent(new Event("input"));
})"""


def measure() -> list[Figure]:
    with ours.served() as product, screens.signed_in(product) as context:
        _, short, _ = _stored(product, STEPS // 10)
        run, long, milliseconds = _stored(product, STEPS)
        opening = screens.opening(context, "10,000 steps: the run page", f"{run.path}/")
        page, moves, chance = context.new_page(), {}, random.Random(1)
        for tab in ("changes", "state"):
            page.goto(f"{run.path}/?at=0&tab={tab}")
            page.wait_for_timeout(1000)  # as a person would
            moves[tab] = [page.evaluate(_MOVE, number) for number in chance.sample(range(1, STEPS), 30)]
        return [
            Figure("10,000 steps: storage against 1000 steps", long / short, "times"),
            Figure("10,000 steps: time per step", milliseconds / STEPS, "ms"),
            *opening,
            *(
                Figure(f"10,000 steps: {name} of 30 moves, in {tab.title()}", pick(times), "ms")
                for tab, times in moves.items()
                for name, pick in (("median", statistics.median), ("slowest", max))
            ),
            Figure("10,000 steps: the web process at its largest", _peak(product.process.pid), "MB"),
        ]


def _stored(product: Any, steps: int) -> tuple[Any, int, float]:
    before, started = ours.stored_bytes(product), time.perf_counter()
    run = ours.start(product, steps)
    until(lambda: time.sleep(0.5) or run.read()["status"] not in ("queued", "running"), "the run", 1800)  # type: ignore[func-returns-value]
    return run.wait("finished"), ours.stored_bytes(product) - before, since(started)


def _peak(pid: int) -> float:
    try:
        with open(f"/proc/{pid}/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1000
    except FileNotFoundError:
        return psutil.Process(pid).memory_info().rss / 1e6
