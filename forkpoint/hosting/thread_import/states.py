"""The whole state at a stored checkpoint, as LangGraph would restore it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from forkpoint.errors import InvalidError
from forkpoint.hosting.thread_import import graph_lookup
from forkpoint.hosting.thread_import.thread import NEWEST_VERSION, SavedCheckpoint, Thread
from forkpoint.hosting.thread_import.unrestored import unrestored
from forkpoint.integrations.langgraph import state_layout
from forkpoint.integrations.langgraph.internals import checkpoints, compatibility
from forkpoint.store import langgraph_names
from forkpoint.store.checkpoints import next_version


@dataclass(frozen=True)
class RestoredState:
    checkpoint: dict[str, Any]
    values: dict[str, Any]
    keys: list[str]
    input_keys: list[str]
    tasks: list[tuple[str, str]]  # the id and the name of each that runs next; the id is empty if unknown
    untracked: list[str]
    is_old: bool  # its writes name channels that graphs no longer have


def of(thread: Thread, saved: SavedCheckpoint, graph: Any, scope: list[str]) -> RestoredState:
    checkpoint = thread.checkpoint(saved)
    is_old = checkpoint["v"] < 3
    if graph is None:
        return _without_graph(saved, checkpoint, is_old)
    graph_lookup.check(graph, checkpoint, scope)
    updates = [
        (write.channel, thread.value(write.blob))
        for write in saved.writes
        if write.task_id == langgraph_names.NO_TASK and write.channel not in langgraph_names.CONTROL_WRITES
    ]
    try:
        channels, tasks = checkpoints.restore(
            graph,
            checkpoint,
            (saved.namespace, saved.step),
            lambda channel: thread.history(saved, channel),
            updates,
            next_version,
        )
    except InvalidError:
        raise
    except Exception as error:  # from the agent's reducers
        raise InvalidError(
            f"The thread does not fit this agent. Its checkpoint {saved.id} cannot be restored:"
            f" {type(error).__name__}: {error}"
        ) from error
    values, keys = checkpoints.values_of(channels), state_layout.state_keys(channels)
    values |= compatibility.sends_outside_channels(checkpoint)
    untracked = checkpoints.untracked_in(channels)
    return RestoredState(
        _current(checkpoint), values, keys, state_layout.input_keys(channels, values), tasks, untracked, is_old
    )


def _without_graph(saved: SavedCheckpoint, checkpoint: dict[str, Any], is_old: bool) -> RestoredState:
    if is_old:
        raise InvalidError(
            f"An older LangGraph wrote the subgraph {saved.namespace!r}, which cannot be read without its graph."
            " Build that graph when the agent is imported, not inside a node."
        )
    values = checkpoint["channel_values"]
    if sends := checkpoint.get("pending_sends"):
        values[langgraph_names.SENDS] = sends
    for name in saved.metadata.get("counters_since_delta_snapshot") or ():
        if name in checkpoint["channel_versions"] and name not in values:
            values[name] = unrestored("DeltaChannel", None, "its graph is built inside a node")
    tasks = [("", name) for name in graph_lookup.triggered(checkpoint)]
    return RestoredState(_current(checkpoint), values, state_layout.state_keys(values), [], tasks, [], is_old)


def _current(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """Version 1 stays, since its task ids are hashed in another way."""
    kept = {key: value for key, value in checkpoint.items() if key not in ("pending_sends", "channel_values")}
    return {**kept, "v": NEWEST_VERSION if checkpoint["v"] > 1 else 1, "updated_channels": None}
