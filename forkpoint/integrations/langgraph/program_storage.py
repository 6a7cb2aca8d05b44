"""Keeps a fork of a recorded run away from the program's own checkpointers and Stores, however it reaches them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.base import BaseStore, Op, PutOp
from langgraph.store.memory import InMemoryStore

from forkpoint.integrations.patches import Patches

_UPKEEP = ("setup", "asetup", "sweep_ttl", "start_ttl_sweeper", "stop_ttl_sweeper")
_PATCHES = Patches()


class ForkStore(InMemoryStore):
    """Takes what a Store with a database would."""

    supports_ttl = True
    reads = 0

    def use_index(self, index: Any) -> None:
        if index and self.index_config is None:
            indexed = InMemoryStore(index=index)
            self.index_config, self.embeddings = indexed.index_config, indexed.embeddings

    def batch(self, ops: Iterable[Op]) -> list[Any]:
        return super().batch(self._counted(ops))

    async def abatch(self, ops: Iterable[Op]) -> list[Any]:
        return await super().abatch(self._counted(ops))

    def setup(self) -> _Done:
        return _Done()

    def _counted(self, ops: Iterable[Op]) -> list[Op]:
        ops = list(ops)
        self.reads += sum(not isinstance(op, PutOp) for op in ops)
        return ops


class _Done:
    """A result that may be awaited or not."""

    def __await__(self) -> Any:
        return iter(())


class StandIns:
    """What answers in place of every saver and Store that has a database."""

    saver: Any = InMemorySaver()
    store: Any = ForkStore()


def done() -> _Done:
    return _Done()


def isolate() -> None:
    """Call it before the program's code is imported. It holds for the rest of the process."""
    _PATCHES.install(lambda patches: _watch(BaseStore, "store"), lambda patches: _watch(BaseCheckpointSaver, "saver"))


def _watch(base: Any, role: str) -> None:
    def redirect(kind: type) -> None:
        if kind.__module__.startswith("forkpoint.") or issubclass(kind, (InMemoryStore, InMemorySaver)):
            return
        for name, method in vars(base).items():
            if inspect.isfunction(method) and not name.startswith("_") and name != "with_allowlist":
                _PATCHES.replace(kind, name, _passing_on(role, name, getattr(kind, name)))
        for name in filter(lambda name: hasattr(kind, name), _UPKEEP):
            _PATCHES.replace(kind, name, lambda *args, **kwargs: _Done())

    def subclassed(kind: Any, /, **options: Any) -> None:
        super(base, kind).__init_subclass__(**options)
        redirect(kind)

    waiting = base.__subclasses__()
    for kind in waiting:
        redirect(kind)
        waiting += kind.__subclasses__()
    _PATCHES.replace(base, "__init_subclass__", classmethod(subclassed))


def _passing_on(role: str, name: str, original: Any) -> Callable[..., Any]:
    def method(own: Any, *args: Any, **kwargs: Any) -> Any:
        if type(own).__module__.startswith("forkpoint."):  # Forkpoint's own saver extends PostgresSaver
            return original(own, *args, **kwargs)
        return getattr(getattr(StandIns, role), name)(*args, **kwargs)

    return method
