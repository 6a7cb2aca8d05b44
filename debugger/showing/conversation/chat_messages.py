"""An item of a list of messages: one of LangChain's objects, a dict, a pair or a text."""

from __future__ import annotations

from debugger.showing.conversation import content_blocks
from debugger.showing.conversation.messages import (
    Fields,
    Message,
    Part,
    fields_of,
    is_text,
    items_of,
    surplus,
    text_of,
    word,
)
from forkpoint.values.stored_value import Value

_ROLES = {
    "human": "user",
    "user": "user",
    "ai": "model",
    "assistant": "model",
    "system": "system",
    "developer": "system",
    "tool": "tool",
    "function": "tool",
}
_REFUSALS = ("A person rejected ", "Nobody decided in time on ", "User rejected the tool call ")


def is_message(item: Value) -> bool:
    fields = fields_of(item)
    has_role = _role_in(fields) in _ROLES or item.type.endswith(("Message", "MessageChunk"))
    return has_role and bool(fields.keys() & {"content", "tool_calls"})


def is_pair(item: Value) -> bool:
    return item.kind == "list" and item.size == 2 and text_of(item.get("0")) in _ROLES


def read(item: Value, path: str, is_input: bool = False) -> Message:
    """A bare text is the user's only in an input. Anywhere else, nothing says who wrote it."""
    if is_text(item):
        return Message("user" if is_input else "text", [Part("text", item, path)])
    if is_pair(item):
        role = _ROLES[text_of(item.get("0"))]
        return Message(role, content_blocks.parts_of(item.get("1"), f"{path}/1", _text_kind(role)))
    fields = fields_of(item)
    if _role_in(fields) == "remove":
        return Message("removal", [Part("note", label=f"Removes the message {word(fields, 'id')}.")])
    if not (_role_in(fields) and fields.keys() & {"content", "tool_calls", "refusal"}):
        return Message("item", [Part("data", item)])
    role, extras = _ROLES.get(_role_in(fields), _role_in(fields)), fields_of(fields.get("additional_kwargs"))
    content = content_blocks.parts_of(fields.get("content"), f"{path}/content", _text_kind(role))
    parts = [*_reasoning(extras | fields, content), *_with_calls(content, fields, path), *_remarks(extras | fields)]
    said = [it for it in parts if it.kind != "text" or it.whole]
    message = Message(
        role, said or parts, word(fields, "id"), word(fields, "name"), answers=word(fields, "tool_call_id")
    )
    message.tag = _tag(message, fields, extras)
    return message


def _role_in(fields: Fields) -> str:
    return word(fields, "role", "type").removesuffix("MessageChunk").lower()


def _text_kind(role: str) -> str:
    return "plain" if role in ("tool", "system") else "text"


def _reasoning(fields: Fields, content: list[Part]) -> list[Part]:
    """DeepSeek, Ollama and others keep it beside the content."""
    found = fields.get("reasoning_content") or fields.get("reasoning")
    is_new = found and (found.size or found.scalar) and all(it.kind != "reasoning" for it in content)
    return [content_blocks.reasoning_of(found)] if found and is_new else []


def _with_calls(content: list[Part], fields: Fields, path: str) -> list[Part]:
    """A provider's block repeats a call of `tool_calls`. That is the copy which runs, so it takes the block's place."""
    calls = [content_blocks.call_of(it, f"{path}/tool_calls/{key}") for key, it in items_of(fields.get("tool_calls"))]
    for _, invalid in items_of(fields.get("invalid_tool_calls")):
        calls.append(call := content_blocks.call_of(invalid, None))
        call.tag = "not valid"
    by_id = {it.call_id: it for it in calls if it.call_id}
    parts = [by_id.get(it.call_id, it) for it in content]
    placed = set(map(id, parts))
    return [*parts, *(it for it in calls if id(it) not in placed), *surplus(fields.get("tool_calls"), "call")]


def _remarks(fields: Fields) -> list[Part]:
    refusal = [Part("refusal", fields["refusal"])] if text_of(fields.get("refusal")) else []
    return [*refusal, *content_blocks.citations_of(fields.get("annotations"))]


def _tag(message: Message, fields: Fields, extras: Fields) -> str:
    source, decision = word(extras, "lc_source"), word(fields_of(extras.get("lc_data")), "decision")
    if word(fields, "status") == "error":
        return "rejected" if decision == "reject" or is_refusal(message.gist) else "failed"
    if decision == "respond":
        return "answered by a person"
    if source and message.role == "user":
        message.role = "summary" if source == "summarization" else "notice"
        return "added by middleware"
    ending = word(fields_of(fields.get("response_metadata")), "finish_reason", "stop_reason")
    return "cut off at the token limit" if ending.lower() in ("length", "max_tokens") else ""


def is_refusal(error: str) -> bool:
    """Whether it is what Forkpoint or LangChain tells a model about a call that was not allowed."""
    return error.startswith(_REFUSALS)
