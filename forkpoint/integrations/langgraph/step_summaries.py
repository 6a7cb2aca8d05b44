"""One line that says what a step did."""

from __future__ import annotations

from typing import Any

from langchain_core.messages import BaseMessage

from forkpoint.integrations.langgraph.internals.compatibility import text_of
from forkpoint.recording.requests import signature
from forkpoint.text import one_line, plural
from forkpoint.values import shapes

LONGEST, MOST_BLOCKS = 160, 20


def of_writes(writes: list[tuple[str, Any]]) -> str:
    return one_line("  ".join(_of_write(key, value) for key, value in writes[:6]), LONGEST)


def of_output(output: Any) -> str:
    """A conversation ends on its last message; any other state on the keys that come last."""
    if not isinstance(output, dict):
        return brief(output)
    said = [text for value in output.values() if (text := _message_text(value))]
    return said[-1] if said else of_writes([(str(key), value) for key, value in reversed(output.items())])


def brief(value: Any) -> str:
    if isinstance(value, str):
        return one_line(str.__str__(value), LONGEST)
    if isinstance(value, (list, tuple, dict, set)) and len(value) > 8:
        return plural(len(value), "item")
    return one_line(shapes.safe_repr(value), LONGEST)


def _of_write(key: str, value: Any) -> str:
    text = _message_text(value)
    return text if text is not None else brief(value) if key.startswith("__") else f"{key}={brief(value)}"


def _message_text(value: Any) -> str | None:
    last = value[-1] if isinstance(value, list) and value else value
    if isinstance(last, dict) and isinstance(last.get("content"), (str, list)) and {"role", "type"} & last.keys():
        blocks = [last["content"]] if isinstance(last["content"], str) else last["content"][:MOST_BLOCKS]
        return one_line(" ".join(map(_block_text, blocks)), LONGEST)
    if not isinstance(last, BaseMessage):
        return None
    calls = [signature(call["name"], call["args"]) for call in getattr(last, "tool_calls", [])]
    return one_line(" ".join([text_of(last), *calls]), LONGEST)


def _block_text(block: Any) -> str:
    """An image or a file stands as its type."""
    said = block.get("text") or f"[{block.get('type')}]" if isinstance(block, dict) else block
    return said if isinstance(said, str) else brief(said)
