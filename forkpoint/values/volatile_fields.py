"""The fields of the libraries' own classes that differ between any two runs.

A rule maps a field to True if it is left out, to a test that excuses its two values, or to the rule for what is in it.
"*" stands for any other key or item. A stored value may not name its module, and a subclass has a name of its own, so a
class is known by having all of its fields. A dict is never one of them.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

from forkpoint.values.stored_value import Value

Rule = dict[str, Any]
Rules = tuple[tuple[frozenset[str], Rule], ...]

NOTHING: Rule = {}
MESSAGE = frozenset({"content", "additional_kwargs", "response_metadata", "type", "name", "id"})
CHAT_MESSAGE = frozenset({"role", "content", "tool_calls", "raw", "token_usage"})  # of smolagents
_AI_MESSAGE = MESSAGE | {"tool_calls", "invalid_tool_calls", "usage_metadata"}
_TOOL_MESSAGE = MESSAGE | {"tool_call_id", "artifact", "status"}
_STEP = frozenset({"model_input_messages", "model_output_message", "timing", "token_usage"})
_STORE_ITEM = frozenset({"namespace", "key", "value", "created_at", "updated_at"})
_DRAWN = re.compile(r"(lc_)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def _are_drawn(old: Value | None, new: Value | None) -> bool:
    return all(it and _DRAWN.fullmatch(str(it.scalar)) for it in (old, new))


_IDS: Rule = {"*": {"id": True}}
_ANY_MESSAGE: Rule = {"id": True, "response_metadata": True, "content": {"*": {"id": _are_drawn}}}
_REPLY: Rule = {
    **_ANY_MESSAGE,
    **dict.fromkeys(("tool_calls", "invalid_tool_calls", "tool_call_chunks"), _IDS),
    "usage_metadata": True,
    "additional_kwargs": {"tool_calls": _IDS},
    "content": {"*": {"id": True, "call_id": True}},
}

# What differs even if the models' replies are the same.
OF_A_RUN: Rules = (
    (MESSAGE, {"id": True}),
    (_STEP, {"timing": True}),
    (_STORE_ITEM, {"created_at": True, "updated_at": True}),
)
# Also what a provider makes up anew for each reply, however alike two replies are.
OF_A_REPLY: Rules = (
    (_AI_MESSAGE, _REPLY),
    (_TOOL_MESSAGE, {**_ANY_MESSAGE, "tool_call_id": True}),
    (MESSAGE, _ANY_MESSAGE),
    (_STEP, {"timing": True, "token_usage": True, "tool_calls": _IDS}),
    (CHAT_MESSAGE, {"token_usage": True, "tool_calls": _IDS}),
    *OF_A_RUN,
)
# For a whole state: that of a smolagents agent, and a graph's input, where LangGraph gives ids to messages that are
# still dicts. Once they are in the state, an id of the user's own is a difference.
AGENT_STATE: Rule = {"action": _IDS}
_INPUT_MESSAGES: Rule = {"id": _are_drawn, "*": {"id": _are_drawn}}
GRAPH_INPUT: Rule = {"id": _are_drawn, "*": _INPUT_MESSAGES}


def rule_for(fields: Collection[str], rules: Rules) -> Rule | None:
    """For an object with these fields."""
    return next((rule for needed, rule in rules if needed.issubset(fields)), None)
