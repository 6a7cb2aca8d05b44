"""The tool calls that an imported thread shows as made. A fork asks before it makes one again."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage

from forkpoint.replay import imported_calls
from forkpoint.values.codec import ValueCodec


class PastToolCalls:
    def __init__(self, codec: ValueCodec) -> None:
        self._codec = codec
        self._asked: dict[tuple[Any, str], None] = {}
        self._answered: set[Any] = set()

    def notice(self, value: Any) -> None:
        for message in _messages(value):
            if isinstance(message, ToolMessage):
                self._answered.add(message.tool_call_id)
            else:
                for call in message.tool_calls:
                    self._asked[call["id"], imported_calls.key_of(self._codec, call["name"], call["args"])] = None

    def keys(self) -> list[str]:
        return sorted({key for call, key in self._asked if call in self._answered})


def _messages(value: Any) -> Iterator[AIMessage | ToolMessage]:
    if isinstance(value, (AIMessage, ToolMessage)):
        yield value
    elif isinstance(value, (dict, list)):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _messages(part)
