"""Tells a watcher when LangGraph looks a task up in its cache, and when it has a task's writes for it."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any, Protocol

from forkpoint.integrations.langgraph.internals.compatibility import loops, names
from forkpoint.integrations.patches import Patches

Writes = list[tuple[str, Any]]


@dataclass(frozen=True)
class CachedTask:
    """A node or a `@task` with a cache policy."""

    name: str
    namespace: str
    cache_namespace: tuple[str, ...]
    key: str
    ttl: int | None


class CacheWatcher(Protocol):
    def stands_in(self) -> bool: ...
    def look_up(self, task: CachedTask) -> Writes | None: ...
    def looked_up(self, task: CachedTask, writes: Writes | None) -> None: ...
    def finished(self, task: CachedTask, writes: Writes) -> None: ...


def patch(patches: Patches, watcher: CacheWatcher) -> None:
    """Hooks every graph in this process. While the watcher `stands_in`, it is asked in place of the cache."""
    sync_loop: Any = loops.SyncPregelLoop
    async_loop: Any = loops.AsyncPregelLoop
    match, amatch = sync_loop.match_cached_writes, async_loop.amatch_cached_writes

    def answered(loop: Any) -> list[Any]:
        matched = []
        for task in _waiting(loop):
            if writes := watcher.look_up(_described(task)):
                task.writes.extend(_as_cached(loop.cache, writes))
                matched.append(task)
        return matched

    def reported(waiting: list[Any], matched: Any) -> Any:
        hits = {task.id for task in matched}
        for task in waiting:
            watcher.looked_up(_described(task), list(task.writes) if task.id in hits else None)
        return matched

    @functools.wraps(match)
    def match_cached_writes(loop: Any) -> Any:
        return answered(loop) if watcher.stands_in() else reported(_waiting(loop), match(loop))

    @functools.wraps(amatch)
    async def amatch_cached_writes(loop: Any) -> Any:
        return answered(loop) if watcher.stands_in() else reported(_waiting(loop), await amatch(loop))

    def reporting(original: Any) -> Any:
        def put_writes(loop: Any, task_id: str, writes: Any, **options: Any) -> None:
            original(loop, task_id, writes, **options)
            task = None if loop.cache is None else getattr(loop, "tasks", {}).get(task_id)
            if task and task.cache_key and not options.get("cached") and _is_result(writes):
                watcher.finished(_described(task), list(task.writes))

        return put_writes

    patches.replace(sync_loop, "match_cached_writes", match_cached_writes)
    patches.replace(async_loop, "amatch_cached_writes", amatch_cached_writes)
    for kind in (sync_loop, async_loop):
        patches.wrap(kind, "put_writes", reporting)


def _waiting(loop: Any) -> list[Any]:
    return [] if loop.cache is None else [it for it in list(loop.tasks.values()) if it.cache_key and not it.writes]


def _described(task: Any) -> CachedTask:
    namespace, key = task.config[names.CONF][names.CONFIG_KEY_CHECKPOINT_NS], task.cache_key
    return CachedTask(task.name, namespace, tuple(key.ns), key.key, key.ttl)


def _is_result(writes: Any) -> bool:
    return bool(writes) and not any(channel in (names.INTERRUPT, names.ERROR) for channel, _ in writes)


def _as_cached(cache: Any, writes: Writes) -> Any:
    """Passes them through the cache's serializer, which turns a tuple into a list, for one."""
    return cache.serde.loads_typed(cache.serde.dumps_typed(writes))
