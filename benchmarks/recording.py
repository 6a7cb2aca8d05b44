"""What recording adds to a step of a CodeAgent: its think and its act, with their two checkpoints and one call."""

from __future__ import annotations

import statistics
import subprocess
import sys

from benchmarks import ours
from benchmarks.figures import Figure


def measure() -> list[Figure]:
    script = ours.AGENTS / "adder.py"
    bare = statistics.median(float(subprocess.check_output([sys.executable, script])) for _ in range(3))
    with ours.served(f"{script}:make") as product:
        recorded = statistics.median(product.finished("make", {"task": "Add."}).output for _ in range(7))
    return [Figure("added to a smolagents step", (recorded - bare) * 1000, "ms")]
