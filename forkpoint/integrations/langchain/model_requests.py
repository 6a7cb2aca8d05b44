"""What a LangChain chat model is asked."""

from __future__ import annotations

from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage

from forkpoint.approvals import interrupt_payloads
from forkpoint.integrations import model_attributes, model_settings, token_usage
from forkpoint.integrations.langgraph import model_text
from forkpoint.recording.requests import CallRequest
from forkpoint.recording.session import Session
from forkpoint.store.calls import CallKind
from forkpoint.values import shapes

# Every model has these, and they stay in the process. `output_version` shapes the reply.
_LOCAL = frozenset(BaseChatModel.model_fields) - {"output_version"}
# Copies of a reply's content and tool calls.
_COPIES = ("parsed", "tool_calls", "function_call")


def request_of(session: Session, model: Any, messages: list[BaseMessage], stop: Any, kwargs: Any) -> CallRequest:
    named = (getattr(model, field, None) for field in ("model_name", "model", "model_id"))
    name = next((name for name in named if isinstance(name, str)), type(model).__name__)
    given, look = {**({"stop": stop} if stop else {}), **kwargs}, session.codec.look
    said = [(message.type, message.content, getattr(message, "tool_calls", None)) for message in messages]
    if session.compares_only_tuning():
        options = {**model_settings.tuning(vars(model)), **given}
        identity, rest = [said, look(options)], {"options": look(model_settings.without_keys(options))}
    else:
        if address := getattr(getattr(model, "root_client", None), "base_url", None):  # the environment may give it
            given = {"server": str(address), **given}
        rest = {"client": type(model).__name__, "options": look(model_settings.sent(model, given, _left_out(model)))}
        if extras := {str(at): found for at, it in enumerate(messages) if (found := _extras(it))}:
            rest["extras"] = look(extras)
        identity = [said, rest]
    return CallRequest(
        CallKind.MODEL,
        name,
        {"messages": list(messages), **rest},
        identity,
        as_result=lambda value: AIMessage(interrupt_payloads.as_text(value)),
        words_in=model_text.of_reply,
        provider=token_usage.provider_of(model),
    )


def _left_out(model: Any) -> set[str]:
    """Also a provider's fields that have their defaults, so that a release with a new field changes nothing."""
    declared = type(model).model_fields if model_attributes.is_providers(type(model)) else {}
    plain = {name: value for name, value in vars(model).items() if name in declared and shapes.is_scalar(value)}
    return {*_LOCAL, *(name for name, value in plain.items() if value == declared[name].default)}


def _extras(message: Any) -> dict[str, Any]:
    """What a message sends besides its content and its tool calls, without the ids that each run draws anew."""
    extras = {
        **{key: it for key, it in message.additional_kwargs.items() if key not in _COPIES},
        "name": message.name,
        "role": getattr(message, "role", None),
        "is_error": getattr(message, "status", None) == "error",
        "invalid_tool_calls": [[it["name"], it["args"]] for it in getattr(message, "invalid_tool_calls", ())],
    }
    return {key: it for key, it in extras.items() if it is not False and not model_settings.is_empty(it)}
