"""A chat model's result as it is recorded, and back in the form that the caller asked for.

A reply is recorded as its message, which is what a person reads and edits. The rest of the result goes in the
message's private attributes, which are stored but not shown.
"""

from __future__ import annotations

import copy
from typing import Any

from langchain_core.messages import AIMessageChunk, message_chunk_to_message
from langchain_core.outputs import ChatGeneration, ChatResult

from forkpoint.approvals import interrupt_payloads
from forkpoint.integrations.langgraph.internals import compatibility

_REST = "forkpoint_result"
# Each holds the reply's fields as they came, and the pieces that they came in.
_CHUNKS, _EVENTS = "forkpoint_chunks", "forkpoint_events"


def recorded(result: ChatResult) -> Any:
    """One message, or a list of them if several were asked for."""
    messages = []
    for generation in result.generations:
        message = generation.message
        if generation.generation_info is not None or result.llm_output is not None:
            message = _with_private(message, _REST, [generation.generation_info, result.llm_output])
        messages.append(message)
    return messages[0] if len(messages) == 1 else messages


def with_chunks(message: Any, chunks: list[Any]) -> Any:
    fields = [{key: it for key, it in vars(chunk).items() if it or key == "content"} for chunk in chunks]
    return _with_private(message, _CHUNKS, copy.deepcopy([vars(message), fields]))


def with_events(message: Any, events: list[Any]) -> Any:
    return _with_private(message, _EVENTS, [copy.deepcopy(vars(message)), events])


def as_chunks(reply: Any) -> list[AIMessageChunk]:
    """Those in which it streamed. A reply that did not stream, or was edited, comes as one."""
    return [AIMessageChunk.model_construct(**fields) for fields in _pieces(reply, _CHUNKS)] or [_as_chunk(reply)]


def events_of(reply: Any) -> list[Any]:
    """There are none if it did not come in events, or was edited."""
    return _pieces(reply, _EVENTS)


def as_result(reply: Any) -> ChatResult:
    parts = [_split(message) for message in (reply if isinstance(reply, list) else [reply])]
    generations = [ChatGeneration(message=message_chunk_to_message(it), generation_info=info) for it, info, _ in parts]
    return ChatResult(generations=generations, llm_output=parts[0][2] if parts else None)


def _as_chunk(reply: Any) -> AIMessageChunk:
    """The whole reply at once."""
    message = _split(reply[0] if isinstance(reply, list) else reply)[0]
    if isinstance(message, AIMessageChunk) and _spells_its_calls(message):
        return message
    fields = {key: value for key, value in dict(message).items() if key not in ("type", "tool_call_chunks")}
    calls = [*message.tool_calls, *message.invalid_tool_calls]
    pieces = [
        {"name": it["name"], "args": interrupt_payloads.as_text(it["args"]), "id": it["id"], "index": at}
        for at, it in enumerate(calls)
    ]
    return AIMessageChunk(**{**fields, "tool_call_chunks": pieces, **compatibility.LAST_CHUNK})


def _spells_its_calls(chunk: AIMessageChunk) -> bool:
    """Adding chunks up makes their tool calls anew from their pieces, which would undo an edit."""
    return AIMessageChunk(content="", tool_call_chunks=chunk.tool_call_chunks).tool_calls == chunk.tool_calls


def _split(message: Any) -> tuple[Any, Any, Any]:
    """The message as the model returned it, its `generation_info`, and the result's `llm_output`."""
    private = dict(message.__pydantic_private__ or {})
    if private.keys().isdisjoint((_REST, _CHUNKS, _EVENTS)):
        return message, None, None
    info, output = private.pop(_REST, (None, None))
    message = message.model_copy()
    message.__pydantic_private__ = {key: it for key, it in private.items() if key not in (_CHUNKS, _EVENTS)} or None
    return message, info, output


def _with_private(message: Any, key: str, value: Any) -> Any:
    message = message.model_copy()
    message.__pydantic_private__ = {**(message.__pydantic_private__ or {}), key: value}
    return message


def _pieces(reply: Any, key: str) -> list[Any]:
    whole, pieces = (getattr(reply, "__pydantic_private__", None) or {}).get(key, (None, []))
    return pieces if pieces and whole == vars(reply) else []
