"""Fits a checkpoint to a graph whose channels have changed since it was stored, or says why it does not fit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from langgraph.channels import UntrackedValue
from langgraph.constants import END

from forkpoint.errors import RestoreError
from forkpoint.integrations.langgraph import state_layout, untracked_channels
from forkpoint.integrations.langgraph.internals import channels as kinds
from forkpoint.store import langgraph_names
from forkpoint.store.checkpoints import CheckpointInfo, StoredCheckpoint
from forkpoint.store.protocols import Reader
from forkpoint.values.codec import ValueCodec


def kinds_in(channels: dict[str, Any]) -> dict[str, str]:
    """What a checkpoint keeps of its channels, so that a change can be seen later."""
    names = [*state_layout.state_keys(channels), *kinds.joins_in(channels)]
    return {name: kind for name in names if (kind := kinds.kind_of(channels[name]))}


def fit(checkpoint: Any, channels: dict[str, Any]) -> None:
    """Changes a checkpoint that is being loaded into the form that today's channels read."""
    values = checkpoint["channel_values"]
    if changed := kinds.with_todays_deferring(values, channels):
        values.update(changed)
        checkpoint["updated_channels"] = None
    for name in state_layout.state_keys(channels):
        hidden = untracked_channels.PREFIX + name
        old, new = (name, hidden) if isinstance(channels[name], UntrackedValue) else (hidden, name)
        if old in values:
            values[new] = values.pop(old)


def rescheduled(codec: ValueCodec, graph: Any, stored: StoredCheckpoint, values: dict[str, Any]) -> StoredCheckpoint:
    """A fork's own checkpoint, with the nodes that run next now that some are deferred or no longer are."""
    if not (changed := kinds.with_todays_deferring(values, graph.channels)):
        return stored
    triggers, following = kinds.deferred_anew(graph, {**stored.checkpoint, "channel_values": values}, changed)
    cells = {**stored.cells, **{name: codec.encoder().exact(value) for name, value in triggers.items()}}
    checkpoint = {**stored.checkpoint, "channel_values": cells, "updated_channels": None}
    return replace(stored, checkpoint=checkpoint, info=replace(stored.info, next=following))


def check_values(channels: dict[str, Any], info: CheckpointInfo, values: dict[str, Any]) -> None:
    for name in state_layout.state_keys(channels):
        then = None if info.channels is None else info.channels.get(name, "")
        if name in values and (reason := kinds.misfit(channels[name], values[name], then)):
            raise RestoreError(
                f"The state's {name!r} has changed since this checkpoint. {reason}"
                " Fork with an edit that makes it fit, or from a checkpoint at which it has no value."
            )


def check_joins(
    reader: Reader,
    channels: dict[str, Any],
    stored: StoredCheckpoint,
    values: dict[str, Any],
    finished: Sequence[str] = (),
) -> None:
    """A join that has lost count would never run its node. `finished` are the nodes that are done in the next step."""
    joins, info = kinds.joins_in(channels), stored.info
    for name in values.keys() - joins.keys():
        if name.startswith(langgraph_names.JOIN) and (arrived := kinds.arrived(values[name])):
            raise _changed_join(name, arrived, "no longer has that edge")
    for name, sources in joins.items():
        if info.number is None or name in (stored.checkpoint["channel_versions"] | (info.channels or {})):
            continue
        arrived = set()
        rows = reader.timeline(reader.run(stored.thread).spans(info.number))
        for row in (it for it in rows if it.namespace == stored.namespace):
            arrived = (set() if arrived == sources else arrived) | sources.intersection(row.ran)
        if arrived := arrived | sources.intersection(finished):
            raise _changed_join(name, arrived, "has that edge, which was not there to count it")


def _changed_join(name: str, arrived: set[str], change: str) -> RestoreError:
    _, sources, node = name.split(":")
    ran = " and ".join(map(repr, sorted(arrived)))
    return RestoreError(
        f"The edge from {sources.split('+')} to {node!r} has changed since this checkpoint: {ran} had already run,"
        f" and today's graph {change}. Fork from a checkpoint before {ran} ran."
    )


def notes(graph: Any, info: CheckpointInfo, values: dict[str, Any]) -> list[str]:
    """Where today's edges would have led elsewhere. Those of the nodes that have run are not followed again."""
    waiting = [
        name.removeprefix(langgraph_names.TRIGGER) for name in values if name.startswith(langgraph_names.TRIGGER)
    ]
    edges = sorted(getattr(getattr(graph, "builder", None), "edges", ()))
    return [
        *(
            f"{name} was waiting to run, but today's graph has no such node."
            for name in waiting
            if name not in graph.nodes
        ),
        *(
            f"Today's graph has an edge from {start} to {end}, but {start} has already run. To follow that edge,"
            " fork from the checkpoint before."
            for start, end in edges
            if start in info.succeeded and end not in (END, *waiting, *info.next)
        ),
    ]
