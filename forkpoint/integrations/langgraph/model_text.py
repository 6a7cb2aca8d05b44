"""What a model said, for the person who decides on what it wants to do."""

from __future__ import annotations

import re
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from forkpoint.integrations.langgraph.internals.compatibility import text_of, thoughts_of


def of_reply(reply: Any) -> str:
    """Without the code, which the approval shows for itself."""
    if isinstance(reply, BaseMessage):
        return text_of(reply) or "\n".join(thoughts_of(reply))
    content = getattr(reply, "content", None)
    return (
        re.split(r"<code>|```", content)[0].strip().removeprefix("Thought:").strip() if isinstance(content, str) else ""
    )


def in_state(values: dict[str, Any]) -> str:
    """The last words since the user last spoke, in any list of messages."""
    for value in values.values():
        for message in reversed(value) if isinstance(value, list) else ():
            if isinstance(message, HumanMessage) or not isinstance(message, BaseMessage):
                break
            if isinstance(message, AIMessage) and (text := of_reply(message)):
                return text
    return ""
