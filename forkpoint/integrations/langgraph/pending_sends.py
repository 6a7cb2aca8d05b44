"""Finds the `Send`s that an edit should reach. Each carries its own copy of its arguments."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage
from langgraph.types import Send

from forkpoint.forking.fork_request import EditedCheckpoint, unchanged_send_note
from forkpoint.store import langgraph_names
from forkpoint.values.codec import ValueCodec

ToolCalls = dict[Any, Any]


def tool_calls(state: dict[str, Any]) -> ToolCalls:
    """The tool calls of the last AI message in each list of messages, by id."""
    found = {}
    for value in state.values():
        replies = [item for item in value if isinstance(item, AIMessage)] if isinstance(value, list) else []
        found.update({call.get("id"): copy.deepcopy(call) for reply in replies[-1:] for call in reply.tool_calls})
    return found


def follow(
    codec: ValueCodec, edited: EditedCheckpoint, pending: list[Send], before: ToolCalls, state: dict[str, Any]
) -> EditedCheckpoint:
    """Sends that carry a tool call follow the message that it is in. Others stay, and the panel says so."""
    after = tool_calls(state)
    carrying = [send for send in pending if (call := _call_in(send.arg)) and call["id"] in before]
    kept = []
    for send in pending:
        call = _call_in(send.arg) if any(send is other for other in carrying) else None
        if call is None:
            kept.append(send)
        elif call["id"] in after:
            kept.append(_with_call(send, after[call["id"]], state))
    kept += [_with_call(carrying[0], call, state) for key, call in after.items() if carrying and key not in before]
    others = dict.fromkeys(send.node for send in pending if not any(send is other for other in carrying))
    return replace(
        edited,
        cells={**edited.cells, langgraph_names.SENDS: codec.encoder().exact(kept)},
        next=[send.node for send in kept] + edited.next[len(pending) :],
        notes=edited.notes + [unchanged_send_note(name) for name in others],
        has_sends=bool(kept),
    )


def _call_in(argument: Any) -> Any:
    if isinstance(argument, list) and len(argument) == 1:
        argument = argument[0]
    call = argument.get("tool_call", argument) if isinstance(argument, dict) else None
    return call if isinstance(call, dict) and {"id", "name", "args"} <= call.keys() else None


def _with_call(send: Send, call: Any, state: dict[str, Any]) -> Send:
    send = copy.copy(send)
    if isinstance(send.arg, list):
        send.arg = [call]
    elif "tool_call" in send.arg:
        send.arg = {**send.arg, "tool_call": call}
        if isinstance(send.arg.get("state"), dict):
            send.arg["state"] = {**send.arg["state"], **state}
    else:
        send.arg = call
    return send
