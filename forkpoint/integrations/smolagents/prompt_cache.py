"""Skips encoding the messages that the last prompt had too. smolagents builds every prompt anew."""

from __future__ import annotations

import marshal
from typing import Any

from smolagents.models import ChatMessage

from forkpoint.integrations.smolagents.snapshots import lean_message


class LastPrompt:
    def __init__(self) -> None:
        self._messages: dict[Any, Any] = {}

    def lean(self, messages: Any) -> list[Any]:
        """To record: for a message of plain text, our own copy, which the encoder has met before."""
        last, kept = self._messages, {}
        said = []
        for message in messages:
            if key := _key(message):
                kept[key] = last.get(key) or ChatMessage(message.role, marshal.loads(key[2]))
            said.append(kept[key] if key else lean_message(message) if isinstance(message, ChatMessage) else message)
        self._messages = kept
        return said


def _key(message: Any) -> Any:
    if type(message) is not ChatMessage or message.tool_calls is not None or message.token_usage is not None:
        return None
    parts = message.content if isinstance(message.content, list) else [{"text": message.content}]
    is_text = all(type(part) is dict and all(type(it) is str for it in part.values()) for part in parts)
    return (type(message.role), message.role, marshal.dumps(message.content, 2)) if is_text else None
