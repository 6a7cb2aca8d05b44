"""An `InMemoryStore` whose items can be put back from the database."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterable
from typing import Any, Protocol

from langgraph.store.base import GetOp, Op, PutOp, SearchOp, get_text_at_path
from langgraph.store.memory import InMemoryStore

from forkpoint.errors import RestoreError
from forkpoint.integrations.langgraph.internals.vectors import copy_vectors
from forkpoint.integrations.langgraph.kept_vectors import KeptVectors
from forkpoint.masking import RESTORER, SECRETS
from forkpoint.recording.context import left_alone
from forkpoint.store.store_views import StoreWrite
from forkpoint.values.codec import ValueCodec

_Key = tuple[tuple[str, ...], str]


class StoreHandler(Protocol):
    def batch(self, ops: list[Op]) -> list[Any]: ...
    async def abatch(self, ops: list[Op]) -> list[Any]: ...


class MemoryStore:
    """Operates on the Store as its own class would.

    An item that is put back is embedded only when a search needs it. A run that never searches so pays for no
    embeddings, and an async embedding function is called from async code.
    """

    def __init__(self, store: Any) -> None:
        if hasattr(store, "served_by"):  # an earlier handler's items are not this one's
            store.__class__ = type(store).__base__
            type(store).__init__(store, index=store.index_config)
        self._store, self._plain = store, type(store)
        self._unembedded: dict[_Key, PutOp] = {}
        self._lock = threading.RLock()

    def serve_through(self, handler: StoreHandler) -> None:
        """Changes the class of the object itself, since nodes may use it by its name in their module."""

        def batch(store: Any, ops: Iterable[Op]) -> list[Any]:
            return handler.batch(list(ops))

        async def abatch(store: Any, ops: Iterable[Op]) -> list[Any]:
            return await handler.abatch(list(ops))

        members = {"__slots__": (), "batch": batch, "abatch": abatch, "served_by": handler}
        self._store.__class__ = type(self._plain.__name__, (self._plain,), members)

    def items(self) -> list[Any]:
        return self._apply([SearchOp((), limit=1 << 60)])[0]  # type: ignore[no-any-return]

    def batch(self, ops: list[Op]) -> list[Any]:
        for puts in self._needed_by(ops):
            scratch = self._scratch(KeptVectors(self._store.embeddings).embed)
            with left_alone():  # the parent made no such call
                scratch.batch(puts)
            self._take_vectors(scratch, puts)
        return self._written(ops, self._apply(ops))

    async def abatch(self, ops: list[Op]) -> list[Any]:
        for puts in self._needed_by(ops):
            scratch = self._scratch(KeptVectors(self._store.embeddings).embed_later)
            with left_alone():
                await scratch.abatch(puts)
            self._take_vectors(scratch, puts)
        return self._written(ops, await self._plain.abatch(self._store, ops))

    def restore(self, puts: list[PutOp]) -> list[Any]:
        """Makes these writes without embedding anything."""
        with self._lock:
            results = self._written(puts, self._apply([put._replace(index=False) for put in puts]))
            if self._store.index_config:
                last = {(put.namespace, put.key): put for put in puts}
                self._unembedded.update({key: put for key, put in last.items() if self._texts(put)})
            return results

    def restore_rows(self, codec: ValueCodec, rows: list[StoreWrite]) -> list[str]:
        """Makes the logged writes, with their times. Returns a sentence for each one that had to be left out."""
        puts, times, problems = [], [], []
        for row in rows:
            try:
                value = row.value and codec.decode(row.value)
                puts.append(put_at(row.place, value, row.index))
                times.append(row.created_at)
            except RestoreError as error:  # all of an agent's runs share the Store, so one item must not stop them
                problems.append(f"The Store's item {row.place} is left out. {error}")
        self.restore(puts)
        for item, time in zip(self._apply([GetOp(put.namespace, put.key) for put in puts]), times, strict=True):
            if item:
                item.created_at = item.updated_at = time
        return problems

    def _apply(self, ops: list[Any]) -> list[Any]:
        return self._plain.batch(self._store, ops) if ops else []

    def _written(self, ops: list[Any], results: list[Any]) -> list[Any]:
        with self._lock:
            for op in ops:
                if isinstance(op, PutOp):
                    self._unembedded.pop((op.namespace, op.key), None)
        return results

    def _needed_by(self, ops: list[Op]) -> list[list[PutOp]]:
        """The items that these searches rank, in batches. LangGraph fails on a batch that has a text twice."""
        prefixes = [op.namespace_prefix for op in ops if isinstance(op, SearchOp) and op.query]
        with self._lock:
            waiting = list(self._unembedded.values()) if prefixes else []
        batches: list[tuple[list[PutOp], set[str]]] = []
        for put in waiting:
            if any(put.namespace[: len(prefix)] == prefix for prefix in prefixes):
                texts = self._texts(put)
                if not (batch := next((it for it in batches if it[1].isdisjoint(texts)), None)):
                    batches.append(batch := ([], set()))
                batch[0].append(put)
                batch[1].update(texts)
        return [puts for puts, _ in batches]

    def _texts(self, put: PutOp) -> list[str]:
        if put.value is None or put.index is False:
            return []
        fields = self._store.index_config.get("fields") or ["$"] if put.index is None else put.index
        return [text for field in fields for text in get_text_at_path(put.value, field)]

    def _scratch(self, embed: Any) -> InMemoryStore:
        """Embeds on the side, so that an item which is written meanwhile is not overwritten."""
        index: Any = {**self._store.index_config, "embed": embed}
        return InMemoryStore(index=index)

    def _take_vectors(self, scratch: InMemoryStore, puts: list[PutOp]) -> None:
        with self._lock:
            for put in puts:
                if self._unembedded.get((put.namespace, put.key)) is put:
                    del self._unembedded[put.namespace, put.key]
                    copy_vectors(scratch, self._store, put.namespace, put.key)


def place_of(namespace: tuple[str, ...], key: str) -> str:
    """How the log names an item."""
    return json.dumps([SECRETS.split(part) or part for part in (*namespace, key)])


def put_at(place: str, value: Any, index: Any = None) -> PutOp:
    *namespace, key = (part if isinstance(part, str) else RESTORER.join(part) for part in json.loads(place))
    return PutOp(tuple(namespace), key, value, index)
