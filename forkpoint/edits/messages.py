"""LangChain messages from JSON. An edit bypasses `add_messages`, so it does that reducer's converting."""

from __future__ import annotations

import uuid
from typing import Any

from langchain_core import messages
from pydantic import ValidationError

from forkpoint.edits.part_access import InapplicableEditError, misfit_from

CLASSES: dict[str, type] = {
    kind.__name__: kind
    for kind in (messages.AIMessage, messages.HumanMessage, messages.SystemMessage, messages.ToolMessage)
}
_BY_TYPE: dict[str, type[messages.BaseMessage]] = {
    "ai": messages.AIMessage,
    "human": messages.HumanMessage,
    "system": messages.SystemMessage,
    "tool": messages.ToolMessage,
}


def is_message_class(kind: type) -> bool:
    return issubclass(kind, messages.BaseMessage)


def build(data: Any, old: Any, named: type | None = None) -> messages.BaseMessage:
    """Plain text replaces the content of the message that was there, or makes a human message."""
    before = old if isinstance(old, messages.BaseMessage) else None
    if isinstance(data, str) and before:
        return before.model_copy(update={"content": data})
    try:
        if isinstance(data, dict) and "role" not in data and (kind := named or _BY_TYPE.get(str(data.get("type")))):
            message: messages.BaseMessage = kind(**data)
        else:
            message = messages.convert_to_messages([tuple(data) if isinstance(data, list) else data])[0]
    except ValidationError as error:
        raise misfit_from(error) from error
    except (KeyError, NotImplementedError, TypeError, ValueError) as error:
        raise InapplicableEditError(
            'a message looks like {"type": "human", "content": "…"}. Its type is human, ai, system or tool,'
            " and a tool message also needs a tool_call_id."
        ) from error
    message.id = message.id or (before.id if before else None) or str(uuid.uuid4())
    return message
