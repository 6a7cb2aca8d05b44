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
  const look = () => document.querySelector(`.frame[data-at="${number}"]`) && document.getElementById(`row-${number}`)
    ? done(performance.now() - started) : requestAnimationFrame(look);
  slider.value = number;
  slider.dispatchEvent(new Event("input"));
  look();
})"""


def measure() -> list[Figure]:
    with ours.served() as product, screens.signed_in(product) as context:
        _, short, _ = _stored(product, STEPS // 10)
        run, long, milliseconds = _stored(product, STEPS)
        opening = statistics.median(screens.opening(context, f"{run.path}/") for _ in range(5))
        page, moves, chance = context.new_page(), {}, random.Random(1)
        for tab in ("changes", "state"):
            page.goto(f"{run.path}/?at=0&tab={tab}")
            moves[tab] = [page.evaluate(_MOVE, chance.randint(1, STEPS)) for _ in range(30)]
        return [
            Figure("10,000 steps: storage against 1000 steps", long / short, "times"),
            Figure("10,000 steps: time per step", milliseconds / STEPS, "ms"),
            Figure("10,000 steps: the run page opens", opening, "ms"),
            *(
                Figure(f"10,000 steps: slowest of 30 moves, in {tab.title()}", max(it), "ms")
                for tab, it in moves.items()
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
