"""`PostgresSaver` over content-addressed values."""

from __future__ import annotations

import asyncio
import contextvars
import itertools
import json
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import ChannelVersions, Checkpoint, CheckpointMetadata, CheckpointTuple
from langgraph.checkpoint.postgres import PostgresSaver

from forkpoint.integrations.langgraph.internals import compatibility
from forkpoint.store.postgres.connection import Database

T = TypeVar("T")

_WRITES = (
    "insert into checkpoint_writes (thread_id, checkpoint_ns, checkpoint_id, task_id, task_path, idx, channel, type,"
    " blob) values {} on conflict do nothing"
)
_CELLS = (
    "select checkpoint -> 'channel_values' as cells from checkpoints"
    " where thread_id = %s and checkpoint_ns = %s and checkpoint_id = %s"
)
_WRITE = f"({', '.join(['%s'] * 9)})"

# A paused branch keeps its thread, so the event loop's own small pool would not do.
_THREADS = ThreadPoolExecutor(1024, "saver")


class _Serializer:
    def __init__(self, database: Database) -> None:
        self._database = database

    def dumps_typed(self, value: Any) -> tuple[str, bytes]:
        return "cell", self._database.encoder().exact(value).encode()

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        return self._database.decode(data[1].decode())


class CellSaver(PostgresSaver):
    """Each channel's value is a cell, held as a short string in the checkpoint's own row.

    A checkpoint so has all of its values, including those that a node changed in place, and a fork
    copies it without decoding any.
    """

    def __init__(self, database: Database) -> None:
        super().__init__(database.connection, serde=_Serializer(database))
        self.lock = database.lock  # type: ignore[assignment]
        self.database = database

    def writing(self) -> AbstractContextManager[Any]:
        return self.database.transaction()

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        encoder = self.database.encoder()
        values = checkpoint["channel_values"] | compatibility.sends_outside_channels(checkpoint)
        cells = {name: encoder.exact(value) for name, value in values.items()}
        with self.writing():
            return self.put_cells(config, checkpoint, cells, metadata)

    def put_cells(
        self, config: RunnableConfig, checkpoint: Checkpoint, cells: dict[str, str], metadata: Any
    ) -> RunnableConfig:
        """The stock saver's row, less what that copies from the config, keys and all."""
        given = config["configurable"]
        thread, namespace = given["thread_id"], given.get("checkpoint_ns", "")
        stored = json.dumps({**compatibility.as_stored(checkpoint), "channel_values": cells}), json.dumps(metadata)
        query = self.UPSERT_CHECKPOINTS_SQL.strip().rstrip(";")
        self.database.later(query, thread, namespace, checkpoint["id"], given.get("checkpoint_id"), *stored)
        return {"configurable": {"thread_id": thread, "checkpoint_ns": namespace, "checkpoint_id": checkpoint["id"]}}

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        with self.writing():
            super().put_writes(config, writes, task_id, task_path)

    def put_writes_later(self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task: str, path: str) -> None:
        """With the next commit."""
        place = _place(config)
        rows = [[*place, task, path, at, name, *self.serde.dumps_typed(it)] for at, (name, it) in enumerate(writes)]
        self.database.later(_WRITES.format(", ".join([_WRITE] * len(rows))), *itertools.chain(*rows))

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        found = super().get_tuple(config)
        return self._decoded(found) if found else None

    def list(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        return map(self._decoded, [*super().list(config, **options)])

    def _decoded(self, found: CheckpointTuple) -> CheckpointTuple:
        cells = found.checkpoint["channel_values"]
        if not compatibility.saver_reads_inline_values():
            cells = self.database.rows(_CELLS, *_place(found.config))[0]["cells"]
        values = {name: self.database.decode(cell) for name, cell in cells.items()}
        return found._replace(checkpoint=compatibility.as_loaded({**found.checkpoint, "channel_values": values}))

    def get_next_version(self, current: str | None, channel: None = None) -> str:
        return self.next_version(current)

    @staticmethod
    def next_version(current: str | None, channel: None = None) -> str:
        """Unlike the stock one it draws no random number, which would change a seeded agent."""
        return f"{int(current or 0) + 1:010}"

    # AsyncPostgresSaver would fail when an async node invokes a subgraph synchronously.

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await in_thread(lambda: self.get_tuple(config))

    async def alist(self, config: RunnableConfig | None, **options: Any) -> AsyncIterator[CheckpointTuple]:
        for found in await in_thread(lambda: [*self.list(config, **options)]):
            yield found

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return await in_thread(lambda: self.put(config, checkpoint, metadata, new_versions))

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        await in_thread(lambda: self.put_writes(config, writes, task_id, task_path))

    async def adelete_thread(self, thread_id: str) -> None:
        await in_thread(lambda: self.delete_thread(thread_id))

    async def aget_delta_channel_history(self, *, config: RunnableConfig, channels: Sequence[str]) -> Any:
        return self.get_delta_channel_history(config=config, channels=channels)

    def get_delta_channel_history(self, *, config: RunnableConfig, channels: Sequence[str]) -> Any:
        """A channel with a value has it whole in every checkpoint, so there is never a history."""
        return {channel: {"writes": []} for channel in channels}


def _place(config: RunnableConfig) -> tuple[str, ...]:
    return tuple(config["configurable"][key] for key in ("thread_id", "checkpoint_ns", "checkpoint_id"))


async def in_thread(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_THREADS, contextvars.copy_context().run, work)
