"""Which writes make up a LangGraph Store. The pages and the agent's process read it the same way.

New runs of an agent write to one shared log, and each fork to its own. A run from a file has its own too. A view is a
list of [owner, last id] for the logs that it sees, and [None, id] for single writes besides.
"""

from __future__ import annotations

import datetime
from dataclasses import dataclass
from typing import Any

View = list[list[Any]]

EVERYTHING = (1 << 63) - 1


def owner_of(agent: str, run: object, has_own: bool) -> str:
    return str(run) if has_own else f"agent {agent}"


@dataclass(frozen=True)
class StoreWrite:
    """One write to a LangGraph Store. `runs.models.StoreWrite` describes each field."""

    place: str
    value: str | None
    index: Any
    task: str = ""
    id: int = 0
    created_at: datetime.datetime | None = None
