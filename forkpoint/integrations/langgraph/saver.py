"""The checkpointer that a run's graph gets. LangGraph resumes from it, and gives it the writes of tasks."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)

from forkpoint.integrations.langgraph.graph_variables import GraphVariables
from forkpoint.integrations.langgraph.internals import compatibility
from forkpoint.store import langgraph_names
from forkpoint.store.checkpoints import TaskWrite, next_version
from forkpoint.store.protocols import PagesToWake, Writer
from forkpoint.threads import in_thread

Writes = Sequence[tuple[str, Any]]


class GraphSaver(BaseCheckpointSaver[str]):
    """Fits a store's saver to this release of LangGraph, and to async graphs."""

    def __init__(self, stored: BaseCheckpointSaver[str]) -> None:
        super().__init__(serde=stored.serde)
        self._stored = stored

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        values = checkpoint["channel_values"] | compatibility.sends_outside_channels(checkpoint)
        stored: Any = {**compatibility.as_stored(checkpoint), "channel_values": values}
        return self._stored.put(config, stored, metadata, new_versions)

    def put_writes(self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = "") -> None:
        self._stored.put_writes(config, writes, task_id, task_path)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        found = self._stored.get_tuple(config)
        return _as_loaded(found) if found else None

    def list(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        return map(_as_loaded, self._stored.list(config, **options))

    def delete_thread(self, thread_id: str) -> None:
        self._stored.delete_thread(thread_id)

    def get_next_version(self, current: str | None, channel: None = None) -> str:
        return next_version(current)

    def get_delta_channel_history(self, *, config: RunnableConfig, channels: Sequence[str]) -> Any:
        """A channel with a value has it whole in every checkpoint, so there is never a history."""
        return {channel: {"writes": []} for channel in channels}

    # An async saver would fail when an async node invokes a subgraph synchronously.
    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return await in_thread(lambda: self.put(config, checkpoint, metadata, new_versions))

    async def aput_writes(self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = "") -> None:
        await in_thread(lambda: self.put_writes(config, writes, task_id, task_path))

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await in_thread(lambda: self.get_tuple(config))

    async def alist(self, config: RunnableConfig | None, **options: Any) -> AsyncIterator[CheckpointTuple]:
        for found in await in_thread(lambda: [*self.list(config, **options)]):
            yield found

    async def adelete_thread(self, thread_id: str) -> None:
        await in_thread(lambda: self.delete_thread(thread_id))

    async def aget_delta_channel_history(self, *, config: RunnableConfig, channels: Sequence[str]) -> Any:
        return self.get_delta_channel_history(config=config, channels=channels)


class RunSaver(GraphSaver):
    """Keeps a run in its own thread, while the agent sees one thread id across the family."""

    def __init__(self, stored: BaseCheckpointSaver[str], writer: Writer, variables: GraphVariables) -> None:
        super().__init__(stored)
        self._writer, self._variables = writer, variables
        self._writes: dict[str, Callable[[], Writes]] = {}
        self._recorded: set[tuple[str, int]] = set()
        self.single_steps: dict[str, str] = {}  # by namespace, the last checkpoint, if its step has one node

    def skip(self, namespace: str, step: int) -> None:
        """The hook in the loop records that checkpoint, so there is nothing to put."""
        self._recorded.add((namespace, step))

    def expect_writes(self, task: str, writes: Callable[[], Writes]) -> None:
        """Has these stored in place of the task's next writes, from which LangGraph removes untracked values."""
        self._writes[task] = writes

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        given = config["configurable"]
        namespace = given.get("checkpoint_ns", "")
        if (place := (namespace, metadata["step"])) in self._recorded:
            self._recorded.remove(place)
        else:
            with self._committing():
                super().put(self._own(config), checkpoint, kept_metadata(metadata), new_versions)
        return _seen_as({"configurable": {"checkpoint_ns": namespace, "checkpoint_id": checkpoint["id"]}}, config)

    def put_writes(self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = "") -> None:
        writes, given = self._writes.pop(task_id, lambda: writes)(), config["configurable"]
        writes = self._variables.added_to(task_id, writes)
        namespace, checkpoint = given["checkpoint_ns"], given["checkpoint_id"]
        is_special = any(name in WRITES_IDX_MAP or name == langgraph_names.RETURN for name, _ in writes)
        if self.single_steps.get(namespace) == checkpoint and 0 < len(writes) < 50 and not is_special:
            encode = self._writer.codec.encoder().exact  # its checkpoint follows at once
            cells = [TaskWrite(task_id, task_path, at, name, encode(it)) for at, (name, it) in enumerate(writes)]
            self._writer.add_writes_later(namespace, checkpoint, cells)
        else:
            with self._committing():
                super().put_writes(self._own(config), writes, task_id, task_path)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        found = super().get_tuple(self._own(config))
        return self._as_seen(found, config) if found else None

    def list(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        config = config or {"configurable": {}}
        return (self._as_seen(found, config) for found in super().list(self._own(config), **options))

    def _as_seen(self, found: CheckpointTuple, asked: RunnableConfig) -> CheckpointTuple:
        parent = _seen_as(found.parent_config, asked) if found.parent_config else None
        writes = self._variables.taken_from(found.checkpoint["id"], found.pending_writes or [])
        return found._replace(config=_seen_as(found.config, asked), parent_config=parent, pending_writes=writes)

    def _committing(self) -> AbstractContextManager[Any]:
        return self._writer.commit(PagesToWake.NOBODY, durable=False)  # the next checkpoint's commit makes it durable

    def _own(self, config: RunnableConfig) -> RunnableConfig:
        return {"configurable": {**config["configurable"], "thread_id": self._writer.run.id}}


def kept_metadata(metadata: Any) -> Any:
    """The rest is copied from the config, and may hold keys."""
    return {key: metadata.get(key) for key in ("source", "step", "parents")}


def _as_loaded(found: CheckpointTuple) -> CheckpointTuple:
    return found._replace(checkpoint=compatibility.as_loaded(found.checkpoint))


def _seen_as(own: RunnableConfig, asked: RunnableConfig) -> RunnableConfig:
    return {"configurable": {**own["configurable"], "thread_id": asked["configurable"].get("thread_id")}}
