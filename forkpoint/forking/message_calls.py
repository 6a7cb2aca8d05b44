"""The tool calls and results in stored messages: LangChain's, and plain dicts in OpenAI's or Anthropic's form."""

from __future__ import annotations

from dataclasses import dataclass

from forkpoint.values.stored_value import Value

Path = tuple[str, ...]


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    path: Path
    arguments: Value
    arguments_path: Path


def text_at(value: Value | None, key: str) -> str:
    found = value.get(key) if value and value.kind in ("dict", "object") else None
    return found.scalar if found and isinstance(found.scalar, str) else ""


def call_in(entry: Value, path: Path) -> ToolCall | None:
    function = entry.get("function")
    holder, inside = (function, (*path, "function")) if function else (entry, path)
    for key in ("args", "arguments", "input"):
        if (arguments := holder.get(key)) and text_at(holder, "name"):
            return ToolCall(text_at(entry, "id"), text_at(holder, "name"), path, arguments, (*inside, key))
    return None


def calls_in(message: Value, path: Path) -> list[ToolCall]:
    if listed := message.get("tool_calls"):
        entries = [(it, (*path, "tool_calls", key)) for key, it in listed.entries()]
    else:
        entries = _blocks(message, path, "tool_use")
    return [call for entry, place in entries if (call := call_in(entry, place))]


def results_in(message: Value, path: Path) -> dict[str, Path]:
    """Where each result is, by the id of its call."""
    if answered := text_at(message, "tool_call_id"):
        return {answered: path}
    return {text_at(block, "tool_use_id"): place for block, place in _blocks(message, path, "tool_result")}


def says_more(message: Value) -> bool:
    """Whether it has text besides its calls and results."""
    return bool(text_at(message, "content").strip() or _blocks(message, (), "text"))


def is_conversation(value: Value) -> bool:
    last = value.get(str(value.size - 1)) if value.kind == "list" else None
    return bool(last and last.kind in ("dict", "object") and (text_at(last, "role") or text_at(last, "type")))


def unanswered(messages: Value, path: Path) -> list[ToolCall]:
    """The calls of the last reply that have no result yet. Only results may follow that reply."""
    answered: set[str] = set()
    for index in reversed(range(messages.size)):
        ((key, message),) = messages.entries(index, index + 1)
        if not (results := results_in(message, (*path, key))):
            return [call for call in calls_in(message, (*path, key)) if call.id not in answered]
        answered.update(results)
    return []


def _blocks(message: Value, path: Path, kind: str) -> list[tuple[Value, Path]]:
    content = message.get("content")
    entries = content.entries() if content and content.kind == "list" else []
    return [(block, (*path, "content", key)) for key, block in entries if text_at(block, "type") == kind]
