"""Records of what a run found in the agent's caches, and put there."""

from __future__ import annotations

import json
from dataclasses import dataclass

HIT, MISS, SET, CLEAR = "hit", "miss", "set", "clear"


@dataclass(frozen=True)
class CacheKey:
    """A place in a cache. With no `entry` it stands for a whole namespace, and with neither for the whole cache."""

    cache: str
    namespace: str = ""
    entry: str = ""

    def __str__(self) -> str:
        return json.dumps([self.cache, self.namespace, self.entry])


@dataclass(frozen=True)
class CacheEvent:
    run: str
    kind: str
    task: str
    head: int  # the run's last checkpoint at the time
    at: float
    cell: str | None
    ttl: float | None

    @property
    def is_lookup(self) -> bool:
        return self.kind in (HIT, MISS)
