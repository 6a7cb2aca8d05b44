"""A chat model's call, as far as LangChain's LLM cache has a part in it."""

from __future__ import annotations

from typing import Any

from langchain_core.caches import BaseCache
from langchain_core.globals import get_llm_cache
from langchain_core.outputs import ChatResult

from forkpoint.integrations import cache_guard
from forkpoint.integrations.langchain import cache_hooks
from forkpoint.recording.calls import Call
from forkpoint.store.cache_events import HIT, MISS, SET, CacheKey


class CachedCall:
    """Follows one call's use of the cache. For a model without a cache it does nothing."""

    def __init__(self, model: Any, call: Call) -> None:
        has_cache = isinstance(model.cache, BaseCache) or (model.cache is not False and get_llm_cache() is not None)
        self._model, self._history = model, cache_guard.history() if has_cache else None
        asked = call.match if call.draft else call.live.key.asked  # a changed prompt must not find the old reply
        self._key = CacheKey(cache_hooks.MODELS, entry=f"{call.live.key.name} {asked}")
        self._task = f"{call.live.task.place}|{call.live.key}"

    def look_up(self) -> ChatResult | None:
        """What a fork finds in place of the cache. Any other run leaves the lookup to LangChain."""
        found = self._history.look_up(self._key, self._task) if self._history and cache_guard.is_fork() else None
        as_cached = getattr(self._model, "_convert_cached_generations", list)  # early releases of 0.3 lack it
        return None if found is None else ChatResult(generations=as_cached(found))

    def answered(self, result: ChatResult) -> None:
        """A fork's recorded or edited reply is the one that its later calls find."""
        if self._history and cache_guard.is_fork():
            self.look_up()
            self._history.add(SET, self._key, self._task, result.generations)

    def made(self, result: ChatResult, is_hit: bool) -> None:
        if self._history:
            self._history.add(HIT if is_hit else MISS, self._key, self._task, result.generations)
            if not is_hit:
                self._history.add(SET, self._key, self._task, result.generations)
