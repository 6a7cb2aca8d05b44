"""What `forkpoint.record()` costs the program that calls it."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
from typing import Any

from benchmarks import ours
from benchmarks.figures import Figure


def measure() -> list[Figure]:
    early, late = _run("memory", "recorded")
    return [
        Figure("processor time added to a step of a recorded program", _added("steps"), "ms"),
        Figure("added to its start, up to the end of its first call", _added("start"), "ms"),
        Figure("its memory after 1,000 requests", early, "MB"),
        Figure("its memory after 10,000 requests", late, "MB"),
    ]


def _added(what: str) -> float:
    return statistics.median(_run(what, "recorded") - _run(what, "bare") for _ in range(7))


def _run(what: str, mode: str) -> Any:
    with tempfile.TemporaryDirectory() as spool:
        command, settings = [sys.executable, ours.AGENTS / "program.py", what, mode], {"FORKPOINT_SPOOL": spool}
        return json.loads(subprocess.check_output(command, env=os.environ | settings))
