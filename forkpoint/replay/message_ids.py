"""Matches the ids of messages and tool calls, which are new in every run, so that a reused result gets the new ones."""

from __future__ import annotations

import copy
import dataclasses
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.types import Command, Send

from forkpoint.values.volatile_fields import CHAT_MESSAGE, MESSAGE

_KEYS = ("id", "tool_call_id")
_SAID = ("type", "role", "content", "name", "id", "tool_call_id", "tool_calls")


def taken_out(data: Any, ids: list[Any], is_message: bool = False) -> Any:
    """JSON with only what its messages say. Their ids go to the list, in order."""
    if isinstance(data, list):
        return [taken_out(item, ids, is_message) for item in data]
    if not isinstance(data, dict):
        return data
    if "$type" in data and (MESSAGE.issubset(data) or CHAT_MESSAGE.issubset(data)):
        data, is_message = {key: data[key] for key in _SAID if key in data}, True
        data["type"] = str(data.get("type")).lower().removesuffix("messagechunk")
    dropped = _KEYS if is_message else ()
    ids += [data[key] for key in dropped if key in data]
    return {
        key: taken_out(item, ids, is_message and key in ("tool_calls", "content"))
        for key, item in data.items()
        if key not in dropped
    }


def renewed(value: Any, new: dict[str, str]) -> Any:
    """Changes a decoded result in place, as far as it can be changed."""
    if isinstance(value, Command):
        return dataclasses.replace(value, update=renewed(value.update, new), goto=renewed(value.goto, new))
    if isinstance(value, Send):
        value = copy.copy(value)
        value.arg = renewed(value.arg, new)
    elif isinstance(value, BaseMessage):
        renewed(vars(value), new)
    elif type(value) in (list, tuple):
        return type(value)(renewed(item, new) for item in value)
    elif isinstance(value, dict):
        for key, item in value.items():
            value[key] = new.get(item, item) if key in _KEYS and isinstance(item, str) else renewed(item, new)
    return value
