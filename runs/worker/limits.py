"""The time and the memory that one run may use."""

from __future__ import annotations

from forkpoint import settings
from runs.worker.processes import AgentProcess

SECONDS = settings.number("FORKPOINT_TIME_LIMIT")
MEGABYTES = settings.number("FORKPOINT_MEMORY_LIMIT")


def breach(process: AgentProcess, spent: float) -> str:
    if SECONDS and spent > SECONDS:
        return f"It ran for longer than the {SECONDS:g} s that FORKPOINT_TIME_LIMIT allows."
    if MEGABYTES and (used := process.memory() / (1 << 20)) > MEGABYTES:
        return f"It used {used:.0f} MB of memory, more than the {MEGABYTES:g} MB that FORKPOINT_MEMORY_LIMIT allows."
    return ""
