"""The time and the memory that one run may use."""

from __future__ import annotations

import math
import os

from runs.engine.errors import InvalidError
from runs.worker.processes import AgentProcess


def number(name: str, text: str | None) -> float:
    try:
        value = float(text or 0)
    except ValueError:
        value = -1
    if value < 0 or not math.isfinite(value):
        raise InvalidError(f"{name} must be a number, 0 or more, with no unit. It is {text!r}.")
    return value


SECONDS = number("FORKPOINT_TIME_LIMIT", os.environ.get("FORKPOINT_TIME_LIMIT"))
MEGABYTES = number("FORKPOINT_MEMORY_LIMIT", os.environ.get("FORKPOINT_MEMORY_LIMIT"))


def breach(process: AgentProcess, spent: float) -> str:
    if SECONDS and spent > SECONDS:
        return f"It ran for longer than the {SECONDS:g} s that FORKPOINT_TIME_LIMIT allows."
    if MEGABYTES and (used := process.memory() / (1 << 20)) > MEGABYTES:
        return f"It used {used:.0f} MB of memory, more than the {MEGABYTES:g} MB that FORKPOINT_MEMORY_LIMIT allows."
    return ""
