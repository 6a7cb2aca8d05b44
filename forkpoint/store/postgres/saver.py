"""LangGraph's `PostgresSaver`, with each channel's value stored as a cell."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import ChannelVersions, Checkpoint, CheckpointMetadata, CheckpointTuple
from langgraph.checkpoint.postgres import PostgresSaver

from forkpoint.store.checkpoints import KEY, StoredCheckpoint
from forkpoint.store.postgres.connection import Database
from forkpoint.values.codec import ValueCodec

_UPSERT = PostgresSaver.UPSERT_CHECKPOINTS_SQL.strip().rstrip(";")
_CELLS = (
    "select checkpoint -> 'channel_values' as cells from checkpoints"
    " where thread_id = %s and checkpoint_ns = %s and checkpoint_id = %s"
)


def put_checkpoint(database: Database, stored: StoredCheckpoint, parent: str | None) -> None:
    """The stock saver's row, less what that copies from the config, keys and all."""
    texts = json.dumps(stored.checkpoint), json.dumps({**stored.metadata, KEY: stored.info.stored()})
    database.later(_UPSERT, stored.thread, stored.namespace, stored.id, parent, *texts)


class _Serializer:
    def __init__(self, codec: ValueCodec) -> None:
        self._codec = codec

    def dumps_typed(self, value: Any) -> tuple[str, bytes]:
        return "cell", self._codec.encoder().exact(value).encode()

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        return self._codec.decode(data[1].decode())


class CellSaver(PostgresSaver):
    """Holds each cell as a short string in the checkpoint's own row.

    So a checkpoint has all of its values, including those that a node changed in place, and a fork
    copies it without decoding any.
    """

    def __init__(self, database: Database) -> None:
        super().__init__(database.connection, serde=_Serializer(database.codec))
        self.lock = database.lock  # type: ignore[assignment]
        self._database = database

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        given, encoder = config["configurable"], self._database.codec.encoder()
        cells = {name: encoder.exact(value) for name, value in checkpoint["channel_values"].items()}
        thread, namespace = given["thread_id"], given.get("checkpoint_ns", "")
        texts = json.dumps({**checkpoint, "channel_values": cells}), json.dumps(metadata)
        with self._database.transaction():
            self._database.later(_UPSERT, thread, namespace, checkpoint["id"], given.get("checkpoint_id"), *texts)
        return {"configurable": {"thread_id": thread, "checkpoint_ns": namespace, "checkpoint_id": checkpoint["id"]}}

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        with self._database.transaction():
            super().put_writes(config, writes, task_id, task_path)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        found = super().get_tuple(config)
        return self._decoded(found) if found else None

    def list(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        return map(self._decoded, [*super().list(config, **options)])

    def _decoded(self, found: CheckpointTuple) -> CheckpointTuple:
        """Older releases of the stock saver leave out the values that are in a checkpoint's own row."""
        place = [found.config["configurable"][key] for key in ("thread_id", "checkpoint_ns", "checkpoint_id")]
        cells = found.checkpoint["channel_values"] or self._database.rows(_CELLS, *place)[0]["cells"]
        values = {name: self._database.codec.decode(cell) for name, cell in cells.items()}
        return found._replace(checkpoint={**found.checkpoint, "channel_values": values})
