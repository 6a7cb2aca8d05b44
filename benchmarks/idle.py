"""What a `serve` with one agent holds while it has nothing to do."""

from __future__ import annotations

import time

from benchmarks import ours, screens
from benchmarks.figures import Figure
from tests.support.product import Product

SETTLE_SECONDS, WATCH_SECONDS = 15, 10
_OTHERS = "select count(*) from pg_stat_activity where backend_type = 'client backend' and pid <> pg_backend_pid()"


def measure() -> list[Figure]:
    with ours.served() as product:
        run = ours.start(product, 10).wait("finished")
        alone = _most_connections(product)
        with screens.signed_in(product) as context:
            context.new_page().goto(f"{run.path}/")
            watched = _most_connections(product)
    return [
        Figure("connections of an idle serve, after one run", alone, ""),
        Figure("connections of an idle serve, with that run's page open", watched, ""),
    ]


def _most_connections(product: Product) -> int:
    time.sleep(SETTLE_SECONDS)
    counts = []
    for _ in range(WATCH_SECONDS * 10):
        counts.append(int(product.sql(_OTHERS)[0][0]))
        time.sleep(0.1)
    return max(counts)
