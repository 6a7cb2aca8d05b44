"""Numbers the ids that a provider draws, so that two prompts that differ only by them are equal."""

from __future__ import annotations

from typing import Any

from forkpoint.integrations.http.model_apis.prompts import (
    is_name,
)
from forkpoint.integrations.http.model_apis.replies import (
    at,
    text,
)

_IN_MESSAGE = ("call_id", "tool_call_id")
_IN_ITEM = ("id", "call_id", "approval_request_id")
_IN_BLOCK = {
    **dict.fromkeys(("toolUse", "toolResult"), "toolUseId"),
    **dict.fromkeys(("functionCall", "functionResponse", "function_call", "function_response"), "id"),
    "caller": "tool_id",
}


def numbered(messages: list[Any]) -> list[Any]:
    numbers: dict[str, int] = {}

    def number(value: Any, *names: str) -> Any:
        if not isinstance(value, dict):
            return value
        return value | {it: numbers.setdefault(value[it], len(numbers) + 1) for it in names if is_name(value.get(it))}

    def in_block(block: Any) -> Any:
        block = number(block, "id" if text(at(block, "type")).endswith("tool_use") else "tool_use_id")
        inner = {name: number(block[name], field) for name, field in _IN_BLOCK.items() if at(block, name)}
        return block | inner if inner else block

    def in_item(item: Any) -> Any:
        """A reference keeps its id, which is all that says what the model is given."""
        return item if at(item, "type") in (None, "item_reference") else number(item, *_IN_ITEM)

    def in_message(said: Any) -> Any:
        is_item = at(said, "type") or at(said, "role") == "assistant"
        said = number(said, *(["id"] if is_item else []), *_IN_MESSAGE)
        if (
            isinstance(at(said, "content"), list)
            and said.get("type") not in ("function_call_output", "custom_tool_call_output")
            and "tool_call_id" not in said
        ):
            said["content"] = list(map(in_item if said.get("sent_as") == "item" else in_block, said["content"]))
        if isinstance(at(said, "tool_calls"), list):
            said["tool_calls"] = [number(it, "id") for it in said["tool_calls"]]
        return said

    return [in_message(it) for it in messages]
