"""What a LangChain chat model is asked."""

from __future__ import annotations

import functools
import weakref
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import ensure_config
from pydantic import BaseModel

from forkpoint.approvals import interrupt_payloads
from forkpoint.integrations import model_attributes, model_settings, token_usage
from forkpoint.integrations.langchain.drafts import ChatDraft, name_of
from forkpoint.integrations.langgraph import model_text
from forkpoint.recording.requests import CallRequest
from forkpoint.recording.session import Session
from forkpoint.store.calls import CallKind
from forkpoint.values import shapes
from forkpoint.values.codec import Looked, ValueCodec
from forkpoint.values.long_texts import with_verbatim

# Every model has these, and they stay in the process. `output_version` shapes the reply.
_LOCAL = frozenset(BaseChatModel.model_fields) - {"output_version"}
# Copies of a reply's content and tool calls.
_COPIES = ("parsed", "tool_calls", "function_call")
# Only some kinds of message have these.
_OPTIONAL = ("tool_calls", "invalid_tool_calls", "role", "status")

_Parts = tuple[Any, dict[str, Any]]  # what a message says and its extras, as JSON
_LAST_PROMPT: weakref.WeakKeyDictionary[ValueCodec, dict[str, _Parts]] = weakref.WeakKeyDictionary()  # by cell


def request_of(session: Session, model: Any, messages: list[BaseMessage], stop: Any, kwargs: Any) -> CallRequest:
    given, look = {**({"stop": stop} if stop else {}), **kwargs}, session.codec.look
    parts = _parts_of(session.codec, messages)
    said = Looked(words for words, _ in parts)
    if session.compares_only_tuning():
        options = {**model_settings.tuning(vars(model)), **given}
        identity, rest = Looked([said, look(options)]), {"options": look(model_settings.without_keys(options))}
    else:
        if address := getattr(getattr(model, "root_client", None), "base_url", None):  # the environment may give it
            given = {"server": str(address), **given}
        rest = {"client": type(model).__name__, "options": look(model_settings.sent(model, given, _left_out(model)))}
        if extras := {str(at): found for at, (_, found) in enumerate(parts) if found}:
            rest["extras"] = extras
        identity = Looked([said, rest])
    return CallRequest(
        CallKind.MODEL,
        name_of(model),
        {"messages": list(messages), **rest},
        identity,
        as_result=lambda value: AIMessage(interrupt_payloads.as_text(value)),
        words_in=model_text.of_reply,
        provider=token_usage.provider_of(model),
        draft=lambda: ChatDraft(
            model, messages, stop, kwargs, lambda it: request_of(session, it.model, it.prompt, it.stop, it.options)
        ).copy(),
        agent_names=_agent_names,
    )


def _parts_of(codec: ValueCodec, messages: list[BaseMessage]) -> list[_Parts]:
    """A prompt mostly repeats the one before it, and a message with the same cell has the same parts."""
    cells, known = codec.encoder().known(messages), _LAST_PROMPT.get(codec, {})
    parts = [known.get(cell) or _parts(codec, message) for cell, message in zip(cells, messages, strict=True)]
    _LAST_PROMPT[codec] = {cell: it for cell, it in zip(cells, parts, strict=True) if cell}
    return parts


def _parts(codec: ValueCodec, message: BaseMessage) -> _Parts:
    said = message.type, message.content, _fields(message).get("tool_calls")
    return with_verbatim(codec.look(said)), (extras := _extras(message)) and codec.look(extras)


def _agent_names() -> list[str]:
    """The name that `create_agent` was given, as for a subagent of deepagents."""
    name = ensure_config()["metadata"].get("lc_agent_name")
    return [name] if isinstance(name, str) else []


def _left_out(model: Any) -> set[str]:
    """Also a provider's fields that have their defaults, so that a release with a new field changes nothing."""
    declared = type(model).model_fields if model_attributes.is_providers(type(model)) else {}
    plain = {name: value for name, value in vars(model).items() if name in declared and shapes.is_scalar(value)}
    return {*_LOCAL, *(name for name, value in plain.items() if value == declared[name].default)}


def _extras(message: Any) -> dict[str, Any]:
    """What a message sends besides its content and its tool calls, without the ids that each run draws anew."""
    fields = _fields(message)
    role, is_error, invalid = fields.get("role"), fields.get("status") == "error", fields.get("invalid_tool_calls", ())
    if message.name is None and role is None and not (message.additional_kwargs or is_error or invalid):
        return {}
    extras = {
        **{key: it for key, it in message.additional_kwargs.items() if key not in _COPIES},
        "name": message.name,
        "role": role,
        "is_error": is_error,
        "invalid_tool_calls": [[it["name"], it["args"]] for it in invalid],
    }
    return {key: it for key, it in extras.items() if it is not False and not model_settings.is_empty(it)}


def _fields(message: BaseMessage) -> dict[str, Any]:
    """With each optional attribute that it has. Pydantic is slow to tell `getattr` that one is missing."""
    kind: type = type(message)
    if _has_only_fields(kind) and not message.__pydantic_extra__:
        return vars(message)
    return {name: getattr(message, name) for name in _OPTIONAL if hasattr(message, name)}


@functools.lru_cache(256)
def _has_only_fields(kind: type) -> bool:
    """Whether no property or other code of the class can supply an optional attribute."""
    own = (vars(it) for it in kind.__mro__ if it not in BaseModel.__mro__)
    return issubclass(kind, BaseModel) and all(it.keys().isdisjoint((*_OPTIONAL, "__getattr__")) for it in own)
