"""Records what a run found in the agent's caches and put there, and is the cache of its forks.

A fork sees a cache as its ancestors saw it, plus its own entries. Today's contents would not do: they hold what
the parent computed after the fork point, and may have lost what it found.
"""

from __future__ import annotations

import re
import time
from typing import Any

from forkpoint.errors import RestoreError
from forkpoint.replay.lineage import Lineage
from forkpoint.store.cache_events import HIT, MISS, SET, CacheEvent, CacheKey
from forkpoint.store.protocols import PagesToWake, Reader, Writer


class CacheHistory:
    def __init__(self, reader: Reader, writer: Writer, lineage: Lineage) -> None:
        self._reader, self._writer, self._codec, self._run = reader, writer, writer.codec, writer.run
        self._lineage = lineage
        self._missed: set[tuple[CacheKey, str]] = set()

    def add(self, kind: str, key: CacheKey, task: str = "", value: Any = None, ttl: float | None = None) -> None:
        """`task` names what asked, and starts with its namespace."""
        if kind == MISS and (key, task) in self._missed:  # LangGraph asks again for each task that is still running
            return
        encoder = self._codec.encoder()
        cell = encoder.exact(value) if kind in (HIT, SET) else None
        with self._writer.commit(PagesToWake.NOBODY, durable=False) as controls:
            event = CacheEvent(
                self._run.id, kind, task, controls.head or 0, time.time(), None if encoder.lost else cell, ttl
            )
            self._writer.add_cache_event(key, event)
        if kind == MISS:
            self._missed.add((key, task))

    def look_up(self, key: CacheKey, task: str) -> Any:
        """Returns the value that a fork finds, or None, and records that."""
        if (key, task) in self._missed:
            return None
        with self._writer.commit(PagesToWake.NOBODY, durable=False):
            found = self._find(self._events(key), task)
        try:
            value = self._codec.decode(found.cell) if found and found.cell else None
        except RestoreError:  # today's code has to compute it again
            value = None
        self.add(MISS if value is None else HIT, key, task, value)
        return value

    def _find(self, events: list[CacheEvent], task: str) -> CacheEvent | None:
        own = [it for it in events if it.run == self._run.id]
        recorded = self._counterpart(events, task)
        if recorded and recorded.kind == MISS:
            return None
        if recorded:  # what the fork has computed since takes the place of what its parent had
            return next((it for it in reversed(own) if it.kind == SET), recorded)
        known = [it for it in events if it.kind != MISS and (it.run == self._run.id or self._is_past(it))]
        last = next((it for it in reversed(known) if it.kind != HIT), known[-1] if known else None)
        if last:
            return None if last.ttl is not None and last.at + last.ttl < time.time() else last
        return events[0] if events and events[0].kind == HIT else None  # it was there before any of these runs

    def _counterpart(self, events: list[CacheEvent], task: str) -> CacheEvent | None:
        """The recorded lookup that this one repeats: the same task's, or else the next on the parent's timeline."""
        lookups = [it for it in events if it.is_lookup]
        if same := [it for it in lookups if it.task == task]:
            return next(it for it in same if it.run == same[-1].run)
        own = {it.task for it in lookups if it.run == self._run.id}
        theirs = [it for it in lookups if it.run != self._run.id]
        ahead: dict[str, CacheEvent] = {}
        for event in theirs:
            is_on_timeline = event.head < self._lineage.ancestors[event.run].last
            if is_on_timeline and not self._is_past(event) and event.task not in own:
                ahead.setdefault(event.task, event)
        used = len(own - {it.task for it in theirs})
        return next(iter(list(ahead.values())[used:]), None)

    def _is_past(self, event: CacheEvent) -> bool:
        is_settled = any(re.search(pattern, event.task) for pattern in self._run.replay.settled)
        return is_settled or event.head < self._lineage.ancestors[event.run].first

    def _events(self, key: CacheKey) -> list[CacheEvent]:
        """Of this run and its ancestors: the furthest run's first, and each run's in order."""
        runs = [*reversed(self._lineage.ancestors), self._run.id]
        events = self._reader.cache_events(runs, [key, CacheKey(key.cache, key.namespace), CacheKey(key.cache)])
        return sorted(events, key=lambda it: (runs.index(it.run), it.at))
