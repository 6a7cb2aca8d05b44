"""LangGraph's view of the checkpoints in a file."""

from __future__ import annotations

import copy
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import WRITES_IDX_MAP, BaseCheckpointSaver, CheckpointTuple

from forkpoint.store.checkpoints import KEY, StoredCheckpoint, TaskWrite
from forkpoint.store.run_file.contents import RunContents
from forkpoint.store.run_file.records import SavedCheckpoint, SavedWrites
from forkpoint.values.codec import ValueCodec


def stored(run: str, saved: SavedCheckpoint) -> StoredCheckpoint:
    assert saved.info
    checkpoint = {**copy.deepcopy(saved.checkpoint), "id": saved.id, "channel_values": dict(saved.values)}
    return StoredCheckpoint(run, saved.namespace, checkpoint, saved.metadata, saved.info)


def add(contents: RunContents, new: StoredCheckpoint, parent: str | None) -> None:
    contents.add(SavedCheckpoint.of(new.namespace, parent, new.checkpoint, new.metadata, new.info))


def writes_after(contents: RunContents, namespace: str, checkpoint: str) -> list[TaskWrite]:
    tasks = sorted(contents.writes.get((namespace, checkpoint), {}).items())
    return [TaskWrite(task, it.path, *write) for task, it in tasks for write in sorted(it.values)]


def add_writes(
    contents: RunContents, namespace: str, checkpoint: str, writes: list[TaskWrite], replaces: bool = False
) -> None:
    for write in writes:
        earlier = contents.writes.get((namespace, checkpoint), {}).get(write.task_id)
        values = {it[0]: it for it in earlier.values} if earlier else {}
        if replaces or write.idx not in values:
            values[write.idx] = write.idx, write.channel, write.cell
        place: dict[str, Any] = {"namespace": namespace, "checkpoint": checkpoint, "task": write.task_id}
        contents.add(
            SavedWrites(
                **place, path=write.task_path or (earlier.path if earlier else ""), values=list(values.values())
            )
        )


class MemorySaver(BaseCheckpointSaver[str]):
    """Each run is a thread."""

    def __init__(self, runs: dict[str, RunContents], codec: ValueCodec, lock: threading.RLock) -> None:
        super().__init__()
        self._runs, self._codec, self._lock = runs, codec, lock

    def put(self, config: RunnableConfig, checkpoint: Any, metadata: Any, new_versions: Any) -> RunnableConfig:
        given, encode = config["configurable"], self._codec.encoder().exact
        run, namespace = given["thread_id"], given.get("checkpoint_ns", "")
        encoded = {
            **checkpoint,
            "channel_values": {name: encode(it) for name, it in checkpoint["channel_values"].items()},
        }
        with self._lock:
            self._runs[run].add(SavedCheckpoint.of(namespace, given.get("checkpoint_id"), encoded, metadata, None))
        return _config(run, namespace, checkpoint["id"])

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        given, encode = config["configurable"], self._codec.encoder().exact
        cells = [
            TaskWrite(task_id, task_path, WRITES_IDX_MAP.get(channel, at), channel, encode(value))
            for at, (channel, value) in enumerate(writes)
        ]
        replaces = all(channel in WRITES_IDX_MAP for channel, _ in writes)  # as in the stock savers
        with self._lock:
            add_writes(self._runs[given["thread_id"]], given["checkpoint_ns"], given["checkpoint_id"], cells, replaces)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return next(self.list({"configurable": {"checkpoint_ns": "", **config["configurable"]}}), None)

    def list(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        given = config["configurable"] if config else {}
        before = (options.get("before") or {}).get("configurable", {}).get("checkpoint_id")
        wanted = (options.get("filter") or {}).items()
        with self._lock:
            found = [
                it
                for it in self._runs[given["thread_id"]].checkpoints.values()
                if given.get("checkpoint_ns") in (None, it.namespace)
                and given.get("checkpoint_id") in (None, "", it.id)
                if (not before or it.id < before) and all(it.metadata.get(key) == value for key, value in wanted)
            ]
        found.sort(key=lambda it: it.id, reverse=True)
        return (self._tuple(given["thread_id"], it) for it in found[: options.get("limit")])

    def _tuple(self, run: str, saved: SavedCheckpoint) -> CheckpointTuple:
        decode = self._codec.decode
        values = {name: decode(cell) for name, cell in saved.values.items()}
        checkpoint: Any = {**copy.deepcopy(saved.checkpoint), "id": saved.id, "channel_values": values}
        metadata: Any = {**saved.metadata, **({KEY: saved.info.stored()} if saved.info else {})}
        with self._lock:
            writes = writes_after(self._runs[run], saved.namespace, saved.id)
        parent = _config(run, saved.namespace, saved.parent) if saved.parent else None
        pending = [(it.task_id, it.channel, decode(it.cell)) for it in writes]
        return CheckpointTuple(
            _config(run, saved.namespace, saved.id), checkpoint, copy.deepcopy(metadata), parent, pending
        )


def _config(run: str, namespace: str, checkpoint: str) -> RunnableConfig:
    return {"configurable": {"thread_id": run, "checkpoint_ns": namespace, "checkpoint_id": checkpoint}}
