"""How a graph's channels show as `state`, and how an edited state goes back into them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from langgraph.channels import EphemeralValue, LastValue
from langgraph.constants import START

from forkpoint.store import langgraph_names

DRIVER = "__driver__"  # the channel in which the smolagents driver keeps its place


def state_keys(channels: Iterable[str]) -> list[str]:
    return [name for name in channels if not name.startswith(langgraph_names.PLUMBING) and name not in (START, DRIVER)]


def input_keys(channels: dict[str, Any], values: dict[str, Any]) -> list[str]:
    """The keys of a pending input that can show as state without hiding anything.

    On a later turn, input that a reducer will merge with what is there shows under `__start__`.
    """
    pending: Any = values.get(START)
    if not _is_plain(pending):
        return []

    def hides_nothing(key: str) -> bool:
        held = values.get(key)
        empty = held is None or (isinstance(held, (list, dict, set, tuple, str, int, float)) and not held)
        return empty or isinstance(channels[key], (LastValue, EphemeralValue))

    return [key for key in pending if key != START and hides_nothing(key)]


def state_of(values: dict[str, Any], keys: list[str], shown_input: list[str]) -> dict[str, Any]:
    state = {key: values[key] for key in keys if key in values}
    if START in values:
        pending = values[START]
        if not _is_plain(pending):
            state[START] = pending
        elif rest := {key: value for key, value in pending.items() if key not in shown_input}:
            state[START] = rest
        state.update({key: pending[key] for key in shown_input})
    return state


def input_of(state: dict[str, Any], shown_input: list[str]) -> Any:
    """The pending input in an edited state."""
    rest = state.get(START, {})
    return {**{key: state[key] for key in shown_input if key in state}, **rest} if _is_plain(rest) else rest


def _is_plain(value: Any) -> Any:
    return type(value) is dict and all(type(key) is str for key in value)
