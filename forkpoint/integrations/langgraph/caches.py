"""Keeps a fork from writing to the agent's caches, and answers its cached nodes from their recorded history."""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.caches import BaseCache as ModelCache
from langgraph.cache.base import BaseCache as NodeCache

from forkpoint.integrations.langgraph.internals import cached_tasks
from forkpoint.integrations.langgraph.internals.cached_tasks import CachedTask, Writes
from forkpoint.integrations.patches import after_import
from forkpoint.recording.activity import TASK
from forkpoint.recording.session import Session
from forkpoint.replay import skipped_nodes
from forkpoint.replay.cache_history import CLEAR, HIT, MISS, SET, CacheHistory, CacheKey, history_of

MODELS, _NODES = "models", "nodes"
_EMBEDDINGS = ("langchain_classic.embeddings.cache", "langchain.embeddings.cache")
_FOUND: ContextVar[list[Any] | None] = ContextVar("found", default=None)


def install() -> None:
    cached_tasks.install(_Nodes())
    _wrap_subclasses(NodeCache, {"set": _writing, "clear": functools.partial(_writing, note=_nodes_cleared)})
    cleared = functools.partial(_writing, note=_models_cleared)
    _wrap_subclasses(ModelCache, {"lookup": _looking_up, "update": _writing, "clear": cleared})
    after_import(dict.fromkeys(_EMBEDDINGS, _guard_embeddings))


def is_fork() -> bool:
    return Session.current is not None and Session.current.run.forked_at is not None


def history() -> CacheHistory | None:
    return history_of(Session.current.recorder) if Session.current else None


@contextmanager
def model_lookups() -> Iterator[list[Any]]:
    """Collects what the model caches answer in this block. In a fork they find nothing there."""
    found: list[Any] = []
    token = _FOUND.set(found)
    try:
        yield found
    finally:
        _FOUND.reset(token)


class _Nodes:
    def stands_in(self) -> bool:
        return is_fork()

    def look_up(self, task: CachedTask) -> Writes | None:
        session = Session.current
        assert session
        writes: Writes | None = history_of(session.recorder).look_up(*_place(task))
        if writes:
            session.output.log("note", task.name + skipped_nodes.CACHED)
        return writes

    def looked_up(self, task: CachedTask, writes: Writes | None) -> None:
        if events := history():
            events.add(MISS if writes is None else HIT, *_place(task), writes)

    def finished(self, task: CachedTask, writes: Writes) -> None:
        if events := history():
            events.add(SET, *_place(task), writes, task.ttl)


def _place(task: CachedTask) -> tuple[CacheKey, str]:
    """The namespaces of a graph with its own thread do not name the task around it."""
    around = TASK.get()
    prefix = "" if around is None or task.namespace.startswith(around.place) else f"{around.place}|"
    return CacheKey(_NODES, "|".join(task.cache_namespace), task.key), prefix + task.namespace


def _nodes_cleared(namespaces: Sequence[Sequence[str]] | None = None) -> list[CacheKey]:
    return [CacheKey(_NODES)] if namespaces is None else [CacheKey(_NODES, "|".join(it)) for it in namespaces]


def _models_cleared(*args: Any, **kwargs: Any) -> list[CacheKey]:
    return [CacheKey(MODELS)]


def _wrap_subclasses(base: Any, wrappers: dict[str, Callable[[Any], Any]]) -> None:
    """Wraps these methods and their async twins in every subclass, also in those that are defined later."""

    def wrap(kind: Any) -> None:
        for name, wrapper in wrappers.items():
            for method in (name, f"a{name}"):
                original = getattr(kind, method)
                if not hasattr(original, "is_guarded") and not getattr(original, "__isabstractmethod__", False):
                    wrapped: Any = functools.wraps(original)(wrapper(original))
                    wrapped.is_guarded = True
                    setattr(kind, method, wrapped)
        for subclass in kind.__subclasses__():
            wrap(subclass)

    def on_subclass(kind: type, /, **options: Any) -> None:
        super(base, kind).__init_subclass__(**options)
        wrap(kind)

    base.__init_subclass__ = classmethod(on_subclass)
    for subclass in base.__subclasses__():
        wrap(subclass)


def _writing(original: Any, note: Callable[..., list[CacheKey]] = lambda *args, **kwargs: []) -> Any:
    """In a fork the method does nothing. `note` gives what it clears."""

    def is_allowed(*args: Any, **kwargs: Any) -> bool:
        if events := history():
            for key in note(*args, **kwargs):
                events.add(CLEAR, key)
        return not is_fork()

    def write(cache: Any, *args: Any, **kwargs: Any) -> Any:
        return original(cache, *args, **kwargs) if is_allowed(*args, **kwargs) else None

    async def write_later(cache: Any, *args: Any, **kwargs: Any) -> Any:
        return await original(cache, *args, **kwargs) if is_allowed(*args, **kwargs) else None

    return write_later if inspect.iscoroutinefunction(original) else write


def _looking_up(original: Any) -> Any:
    def is_hidden() -> bool:
        return is_fork() and _FOUND.get() is not None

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


def _guard_embeddings(module: Any) -> None:
    """A fork may read these: a text has one embedding, whichever run asked for it."""

    def guarded(embeddings: Any) -> Any:
        if not is_fork():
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

        return functools.wraps(original)(embed_later if inspect.iscoroutinefunction(original) else embed)

    kind = module.CacheBackedEmbeddings
    for name in ("embed_documents", "aembed_documents", "embed_query", "aembed_query"):
        setattr(kind, name, wrapper(getattr(kind, name)))
