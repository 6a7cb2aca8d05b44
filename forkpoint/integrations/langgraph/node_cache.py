"""Records the use of LangGraph's node caches, and answers a fork's cached nodes from that record."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from langgraph.cache.base import BaseCache

from forkpoint.integrations import cache_guard
from forkpoint.integrations.langgraph.internals import cached_tasks
from forkpoint.integrations.langgraph.internals.cached_tasks import CachedTask, Writes
from forkpoint.integrations.patches import Patches
from forkpoint.recording.context import here
from forkpoint.replay import skipped_nodes
from forkpoint.replay.steered_session import SteeredSession
from forkpoint.store.cache_events import HIT, MISS, SET, CacheKey

_NODES = "nodes"


def patch(patches: Patches) -> None:
    cached_tasks.patch(patches, _Nodes())
    clearing = functools.partial(cache_guard.writing, note=_nodes_cleared)
    cache_guard.wrap_subclasses(patches, BaseCache, {"set": cache_guard.writing, "clear": clearing})


class _Nodes:
    def stands_in(self) -> bool:
        return cache_guard.is_fork()

    def look_up(self, task: CachedTask) -> Writes | None:
        session = SteeredSession.current()
        assert session
        writes: Writes | None = session.cache_history.look_up(*_place(task))
        if writes:
            session.output.log("note", task.name + skipped_nodes.CACHED)
        return writes

    def looked_up(self, task: CachedTask, writes: Writes | None) -> None:
        if events := cache_guard.history():
            events.add(MISS if writes is None else HIT, *_place(task), writes)

    def finished(self, task: CachedTask, writes: Writes) -> None:
        if events := cache_guard.history():
            events.add(SET, *_place(task), writes, task.ttl)


def _place(task: CachedTask) -> tuple[CacheKey, str]:
    """The namespaces of a graph with its own thread do not name the task around it."""
    around = here().task
    prefix = "" if around is None or task.namespace.startswith(around.place) else f"{around.place}|"
    return CacheKey(_NODES, "|".join(task.cache_namespace), task.key), prefix + task.namespace


def _nodes_cleared(namespaces: Sequence[Sequence[str]] | None = None) -> list[CacheKey]:
    return [CacheKey(_NODES)] if namespaces is None else [CacheKey(_NODES, "|".join(it)) for it in namespaces]
