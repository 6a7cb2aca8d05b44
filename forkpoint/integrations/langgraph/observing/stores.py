"""Records what a step finds in the program's own Store, and what it writes there."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any

from langgraph.store.base import BaseStore, Item, Op, PutOp
from langgraph.store.base.batch import AsyncBatchedBaseStore
from langgraph.store.memory import InMemoryStore

from forkpoint.integrations import cache_guard
from forkpoint.integrations.langgraph import store_uses
from forkpoint.integrations.langgraph.memory_store import place_of
from forkpoint.integrations.patches import Patches
from forkpoint.recording.context import left_alone
from forkpoint.recording.guest_session import GuestSession
from forkpoint.recording.steps import Task
from forkpoint.store.store_views import StoreWrite

_IS_INSIDE: ContextVar[bool] = ContextVar("inside_store", default=False)


def patch(patches: Patches) -> None:
    cache_guard.wrap_subclasses(patches, BaseStore, {"batch": _observed_batch})
    for name in ("get", "search", "put", "delete", "list_namespaces"):  # these reach `abatch` through another task
        patches.wrap(AsyncBatchedBaseStore, f"a{name}", functools.partial(_observed_operation, name))


def _step(store: Any) -> tuple[GuestSession, Task] | None:
    """A Store in memory that is not the graph's is only one of the program's variables."""
    step = None if _IS_INSIDE.get() else GuestSession.in_step()
    return step if step and (store is step[0].store or not isinstance(store, InMemoryStore)) else None


@contextmanager
def _inside(store: Any) -> Iterator[None]:
    """A fork's Store is in memory, so it makes none of this one's statements or requests."""
    token = _IS_INSIDE.set(True)
    try:
        with nullcontext() if isinstance(store, InMemoryStore) else left_alone():
            yield
    finally:
        _IS_INSIDE.reset(token)


def _observed_batch(original: Any) -> Any:
    def batch(store: Any, ops: Any) -> Any:
        if not (step := _step(store)):
            return original(store, ops)
        with _inside(store):
            results = original(store, ops := ops if isinstance(ops, (list, tuple)) else list(ops))
        _note(*step, list(ops), results)
        return results

    async def batch_later(store: Any, ops: Any) -> Any:
        if not (step := _step(store)):
            return await original(store, ops)
        with _inside(store):
            results = await original(store, ops := ops if isinstance(ops, (list, tuple)) else list(ops))
        _note(*step, list(ops), results)
        return results

    return batch_later if inspect.iscoroutinefunction(original) else batch


def _observed_operation(name: str, original: Any) -> Any:
    async def operate(store: Any, *args: Any, **kwargs: Any) -> Any:
        if not (step := _step(store)):
            return await original(store, *args, **kwargs)
        with _inside(store):
            result = await original(store, *args, **kwargs)
        _note(*step, _operations(store, name, args, kwargs), [result])
        return result

    return operate


def _operations(store: Any, name: str, args: Any, kwargs: Any) -> list[Op]:
    """Those that the plain method of that name would send."""
    ops: list[Op] = []

    def batch(sent: list[Op]) -> list[None]:
        ops.extend(sent)
        return [None]

    stand_in = SimpleNamespace(ttl_config=store.ttl_config, supports_ttl=store.supports_ttl, batch=batch)
    getattr(BaseStore, name)(stand_in, *args, **kwargs)
    return ops


def _note(session: GuestSession, task: Task, ops: list[Op], results: Any) -> None:
    results = list(results) if isinstance(results, (list, tuple)) and len(results) == len(ops) else [None] * len(ops)
    codec, key = session.codec, store_uses.next_key(session, task, ops)
    store_uses.note_reads(codec, ops, results)
    task.store_uses[key] = codec.encoder().exact(results)
    items = [it for found in results for it in (found if isinstance(found, list) else [found]) if isinstance(it, Item)]
    writes = store_uses.noted_writes(codec, [op for op in ops if isinstance(op, PutOp)], task.namespace)
    with session.writer.commit():
        for item in items:
            if (place := place_of(item.namespace, item.key)) not in session.store_places:
                session.store_places.add(place)
                found = StoreWrite(place, codec.encoder().exact(item.value), None, created_at=item.updated_at)
                session.writer.add_store_item(found, is_own=False)
        session.store_places.update(it.place for it in writes)
        session.writer.add_store_writes(session.run.id, writes)
