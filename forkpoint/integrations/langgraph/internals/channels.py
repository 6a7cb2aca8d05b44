"""What each kind of channel stores, for a checkpoint that meets a graph which has changed since."""

from __future__ import annotations

import numbers
import typing
from collections import abc
from typing import Any

from langgraph.channels.base import BaseChannel
from langgraph.channels.last_value import LastValue, LastValueAfterFinish
from langgraph.channels.named_barrier_value import NamedBarrierValue, NamedBarrierValueAfterFinish
from langgraph.constants import START
from typing_extensions import NotRequired, Required

from forkpoint.integrations.langgraph.internals.checkpoints import next_nodes, values_of
from forkpoint.integrations.langgraph.internals.compatibility import as_loaded, channels_of
from forkpoint.store.langgraph_names import JOIN, PLUMBING, TRIGGER

_MERGING = ("BinaryOperatorAggregate", "DeltaChannel", "TranscriptChannel", "Topic")
_STORING_THE_VALUE = (*_MERGING, "LastValue", "AnyValue", "EphemeralValue", "UntrackedValue")
_MERGED_TYPES: dict[str, Any] = {
    "str": str,
    "list": (list, tuple),
    "dict": abc.Mapping,
    "set": abc.Set,
    "number": numbers.Number,
}


def kind_of(channel: Any) -> str:
    """Its class and, if it merges writes into a value, the type of that value. Most channels have no kind."""
    if type(channel) is LastValue or not isinstance(channel, BaseChannel):
        return ""
    name = type(channel).__name__
    return f"{name} {_merged_type(channel.ValueType)}".strip() if name in _MERGING else name


def _merged_type(hint: Any) -> str:
    while typing.get_origin(hint) in (typing.Annotated, Required, NotRequired):
        hint = typing.get_args(hint)[0]
    kind = typing.get_origin(hint) or hint
    if kind in (abc.Sequence, abc.MutableSequence):
        return "list"
    return next((name for name, it in _MERGED_TYPES.items() if isinstance(kind, type) and issubclass(kind, it)), "")


def misfit(channel: Any, value: Any, then: str | None) -> str:
    """Why a channel cannot take a value that one of the kind `then` stored. That is None if it is not known."""
    now = kind_of(channel)
    if then == now:
        return ""
    (name, _, merged), old_name = (now or "LastValue").partition(" "), (then or "LastValue").partition(" ")[0]
    if then is not None and name != old_name and not {name, old_name} <= set(_STORING_THE_VALUE):
        return f"Its channel was a {old_name} and is now a {name}, which stores its value in another form."
    if then is not None and merged and not isinstance(value, _MERGED_TYPES[merged]):
        return f"It holds a {type(value).__name__}, and today's graph merges each update into a {merged}."
    try:
        channel.from_checkpoint(value)
    except Exception as error:
        return f"Its channel is now a {name}, which cannot read it: {error}"
    return ""


def joins_in(channels: Any) -> dict[str, set[str]]:
    """The nodes that each join waits for."""
    kinds = (NamedBarrierValue, NamedBarrierValueAfterFinish)
    return {name: set(it.names) for name, it in channels.items() if name.startswith(JOIN) and isinstance(it, kinds)}


def arrived(join: Any) -> set[str]:
    """The nodes that a join's stored value has counted."""
    return set(join[0] if isinstance(join, tuple) else join)


def with_todays_deferring(values: dict[str, Any], channels: Any) -> dict[str, Any]:
    """New values for the triggers of nodes whose `defer` was switched. A node that was to run next still does."""
    changed = {}
    for name in values.keys() & channels.keys():
        value, channel = values[name], channels[name]
        is_deferred = isinstance(channel, (LastValueAfterFinish, NamedBarrierValueAfterFinish))
        if name.startswith((TRIGGER, JOIN)) and is_deferred != isinstance(value, tuple):
            is_due = name.startswith(TRIGGER) or value == channel.names
            changed[name] = (value, is_due) if is_deferred else value[0]
    return changed


def deferred_anew(graph: Any, checkpoint: Any, changed: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Makes newly deferred nodes wait for the others. Returns the triggers' values, and the nodes that run next."""
    checkpoint = as_loaded(checkpoint)
    waiting = {name: (value[0], False) if isinstance(value, tuple) else value for name, value in changed.items()}
    values = {name: it for name, it in checkpoint["channel_values"].items() if name.startswith((*PLUMBING, START))}
    bare: Any = {**checkpoint, "channel_values": values | waiting, "channel_versions": {}}  # none looks for a history
    channels, managed = channels_of(graph.channels, bare)
    triggers = {name: channels[name] for name in values if name.startswith((TRIGGER, JOIN)) and name in channels}
    if not next_nodes(checkpoint, graph.nodes, channels, managed):
        for channel in triggers.values():
            channel.finish()
    return values_of(triggers), next_nodes(checkpoint, graph.nodes, channels, managed)
