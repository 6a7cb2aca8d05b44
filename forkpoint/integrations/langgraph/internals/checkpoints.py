"""The channels of a checkpoint, and the nodes that they make run next."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from langgraph.channels import UntrackedValue

from forkpoint.integrations.langgraph.internals import compatibility
from forkpoint.integrations.langgraph.internals.compatibility import DEFAULT_RECURSION_LIMIT, MISSING, algo, names
from forkpoint.store.langgraph_names import PLUMBING


def whole(channel: Any) -> Any:
    if compatibility.is_stored_as_deltas(channel):
        return channel.get() if channel.is_available() else MISSING
    return channel.checkpoint()


def values_of(channels: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, channel in channels.items() if (value := whole(channel)) is not MISSING}


def untracked_in(channels: dict[str, Any]) -> list[str]:
    return [name for name, channel in channels.items() if isinstance(channel, UntrackedValue)]


def has_default(channel: Any) -> bool:
    return whole(channel.from_checkpoint(MISSING)) is not MISSING


def next_nodes(checkpoint: Any, nodes: Any, channels: Any, managed: Any) -> list[str]:
    return [task.name for task in compatibility.next_tasks(checkpoint, nodes, channels, managed, {names.CONF: {}}, 0)]


def retrigger(
    graph: Any, checkpoint: Any, writes: list[tuple[str, Any]], version: Any
) -> tuple[dict[str, Any], list[str]]:
    """Applies routing writes to a checkpoint. Returns every channel's value, and the nodes that run next."""
    held = {name: at for name, at in checkpoint["channel_versions"].items() if name in checkpoint["channel_values"]}
    whole_values: Any = {**checkpoint, "channel_versions": held}  # so that no channel looks for a history
    channels, managed = compatibility.channels_of(graph.channels, whole_values)
    routing = algo.PregelTaskWrites((), "__route__", writes, [names.PUSH])
    plumbing = {name: channel for name, channel in channels.items() if name.startswith(PLUMBING)}
    algo.apply_writes(checkpoint, plumbing, [routing], version, graph.trigger_to_nodes)
    del checkpoint["versions_seen"][routing.name]
    checkpoint["updated_channels"] = None
    values = {name: value for name, channel in plumbing.items() if (value := whole(channel)) is not MISSING}
    return values | compatibility.sends_outside_channels(checkpoint), next_nodes(
        checkpoint, graph.nodes, channels, managed
    )


def restore(
    graph: Any,
    checkpoint: Any,
    place: tuple[str, int],
    history: Callable[[str], Any],
    updates: list[tuple[str, Any]],
    version: Any,
) -> tuple[dict[str, Any], list[tuple[str, str]]]:
    """The channels of a checkpoint that another saver wrote, and the id and name of each task that runs next.

    `place` is its namespace and step. `updates` came with a `Command`. The checkpoint is migrated in place.
    """
    graph._migrate_checkpoint(checkpoint)
    checkpoint.update({**compatibility.as_loaded(checkpoint), **checkpoint})
    config: Any = {names.CONF: {names.CONFIG_KEY_CHECKPOINT_NS: place[0]}}
    channels, managed = compatibility.channels_with_history(graph.channels, checkpoint, config, history)
    if updates:
        given = algo.PregelTaskWrites((), names.INPUT, updates, [])
        algo.apply_writes(checkpoint, channels, [given], version, graph.trigger_to_nodes)
    tasks = compatibility.next_tasks(checkpoint, graph.nodes, channels, managed, config, place[1] + 1)
    return dict(channels), [(task.id, task.name) for task in tasks]


def managed_values(graph: Any, step: int, budget_from: int, limit: int | None) -> dict[str, Any]:
    """`RemainingSteps` and the like, as they were during a step."""
    stop = budget_from + (limit or DEFAULT_RECURSION_LIMIT) + 1
    return {name: compatibility.managed_value(manager, step, stop) for name, manager in graph.builder.managed.items()}
