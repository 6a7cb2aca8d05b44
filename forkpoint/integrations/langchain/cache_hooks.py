"""Hooks LangChain's caches of model replies and embeddings, so that a fork never writes to them."""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.caches import BaseCache

from forkpoint.integrations import cache_guard
from forkpoint.integrations.patches import Patches
from forkpoint.store.cache_events import CacheKey

MODELS = "models"
_EMBEDDINGS = ("langchain_classic.embeddings.cache", "langchain.embeddings.cache")


_FOUND: ContextVar[list[Any] | None] = ContextVar("found", default=None)


def patch(patches: Patches) -> None:
    clearing = functools.partial(cache_guard.writing, note=_models_cleared)
    cache_guard.wrap_subclasses(
        patches, BaseCache, {"lookup": _looking_up, "update": cache_guard.writing, "clear": clearing}
    )
    for module in _EMBEDDINGS:
        patches.after_import(module, functools.partial(_guard_embeddings, patches))


@contextmanager
def model_lookups() -> Iterator[list[Any]]:
    """Collects what the model caches answer in this block. In a fork they find nothing there."""
    found: list[Any] = []
    token = _FOUND.set(found)
    try:
        yield found
    finally:
        _FOUND.reset(token)


def _models_cleared(*args: Any, **kwargs: Any) -> list[CacheKey]:
    return [CacheKey(MODELS)]


def _looking_up(original: Any) -> Any:
    def is_hidden() -> bool:
        return cache_guard.is_fork() and _FOUND.get() is not None

    def seen(value: Any) -> Any:
        if (found := _FOUND.get()) is not None:
            found.append(value)
        return value

    def lookup(*args: Any, **kwargs: Any) -> Any:
        return None if is_hidden() else seen(original(*args, **kwargs))

    async def lookup_later(*args: Any, **kwargs: Any) -> Any:
        return None if is_hidden() else seen(await original(*args, **kwargs))

    return lookup_later if inspect.iscoroutinefunction(original) else lookup


class _ReadOnlyStore:
    def __init__(self, store: Any) -> None:
        self.mget, self.amget = store.mget, store.amget

    def mset(self, pairs: Any) -> None:
        pass

    async def amset(self, pairs: Any) -> None:
        pass


def _guard_embeddings(patches: Patches, module: Any) -> None:
    """A fork may read these: a text has one embedding, whichever run asked for it."""

    def guarded(embeddings: Any) -> Any:
        if not cache_guard.is_fork():
            return embeddings
        embeddings = copy.copy(embeddings)
        for name in ("document_embedding_store", "query_embedding_store"):
            if (store := getattr(embeddings, name, None)) is not None:
                setattr(embeddings, name, _ReadOnlyStore(store))
        return embeddings

    def wrapper(original: Any) -> Any:
        async def embed_later(embeddings: Any, *args: Any, **kwargs: Any) -> Any:
            return await original(guarded(embeddings), *args, **kwargs)

        def embed(embeddings: Any, *args: Any, **kwargs: Any) -> Any:
            return original(guarded(embeddings), *args, **kwargs)

        return embed_later if inspect.iscoroutinefunction(original) else embed

    kind = module.CacheBackedEmbeddings
    for name in ("embed_documents", "aembed_documents", "embed_query", "aembed_query"):
        patches.wrap(kind, name, wrapper)
