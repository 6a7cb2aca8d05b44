"""What a `serve` with one agent holds while it has nothing to do."""

from __future__ import annotations

import statistics
import time

from benchmarks import ours, screens
from benchmarks.figures import Figure
from tests.support.product import Product

SETTLE_SECONDS, WATCH_SECONDS = 15, 10
_OTHERS = "select count(*) from pg_stat_activity where backend_type = 'client backend' and pid <> pg_backend_pid()"


def measure() -> list[Figure]:
    with ours.served() as product:
        run = ours.start(product, 10).wait("finished")
        alone = _connections(product)
        with screens.signed_in(product) as context:
            context.new_page().goto(f"{run.path}/")
            watched = _connections(product)
    return [
        Figure(f"connections of an idle serve, {name}, {measure}", pick(counts), "")
        for name, counts in (("after one run", alone), ("with that run's page open", watched))
        for measure, pick in (("median", statistics.median), ("highest", max))
    ]


def _connections(product: Product) -> list[int]:
    time.sleep(SETTLE_SECONDS)
    counts = []
    for _ in range(WATCH_SECONDS * 10):
        counts.append(int(product.sql(_OTHERS)[0][0]))
        time.sleep(0.1)
    return counts
