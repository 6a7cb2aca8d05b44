"""What recording adds to a request that a node sends to a server on loopback."""

from __future__ import annotations

import json
import subprocess
import sys

from benchmarks import ours
from benchmarks.figures import Figure
from tests.support.shop import Shop


def measure() -> list[Figure]:
    script = ours.AGENTS / "caller.py"
    with Shop() as shop, ours.served(f"{script}:graph") as product:
        agent = next(it["name"] for it in product.items("/agents") if it["name"] in ("caller", "graph"))
        recorded = product.finished(agent, {"url": shop.url}).output
        bare = json.loads(subprocess.check_output([sys.executable, script, shop.url]))
    return [Figure(f"added to {name}", recorded[name] - bare[name], "ms") for name in bare]
