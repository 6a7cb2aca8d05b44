"""A smolagents model's calls."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from smolagents.models import (
    ChatMessage,
    ChatMessageStreamDelta,
    ChatMessageToolCallStreamDelta,
    agglomerate_stream_deltas,
)

from forkpoint.approvals import interrupt_payloads
from forkpoint.integrations import model_attributes, model_settings, token_usage
from forkpoint.integrations.langgraph import model_text
from forkpoint.integrations.smolagents.current_callee import CALLEE, inside
from forkpoint.integrations.smolagents.drafts import ModelDraft
from forkpoint.integrations.smolagents.prompt_cache import LastPrompt
from forkpoint.integrations.smolagents.snapshots import lean_message
from forkpoint.recording.calls import Call
from forkpoint.recording.context import left_alone
from forkpoint.recording.requests import CallRequest
from forkpoint.recording.session import Session
from forkpoint.store.calls import CallKind

_PROMPT = LastPrompt()
_DELTAS = "_forkpoint_deltas"  # the attribute of a recorded reply that streamed


def recorded_generate(original: Any) -> Any:
    def generate(model: Any, messages: Any, *args: Any, **kwargs: Any) -> Any:
        if not (making := _model_call(model, messages, args, kwargs)):
            return original(model, messages, *args, **kwargs)
        with making as call:
            if call.answered:
                return _without_deltas(call.result)
            model, send = _sender(call, original, model, messages, args, kwargs)
            with inside(model), model_attributes.calling(model), left_alone():
                return _finish(call, send())

    return generate


def recorded_generate_stream(original: Any) -> Any:
    def generate_stream(model: Any, messages: Any, *args: Any, **kwargs: Any) -> Iterator[Any]:
        if not (making := _model_call(model, messages, args, kwargs)):
            yield from original(model, messages, *args, **kwargs)
            return
        with making as call:
            if call.answered:
                yield from _as_deltas(call.result)
                return
            seen, (model, send) = [], _sender(call, original, model, messages, args, kwargs)
            with model_attributes.calling(model):
                with inside(model), left_alone():
                    stream = iter(send())
                while (delta := _next(model, stream)) is not None:
                    seen.append(delta)
                    call.stream(_delta_text(delta))
                    yield delta
            _finish(call, agglomerate_stream_deltas(copy.deepcopy(seen)), any(delta.token_usage for delta in seen))
            setattr(call.result, _DELTAS, seen)

    return generate_stream


def _model_call(model: Any, messages: Any, args: Any, kwargs: dict[str, Any]) -> AbstractContextManager[Call] | None:
    step = Session.in_step()
    if not step or isinstance(CALLEE.get(), type(model)):
        return None
    return step[0].calls.making(step[1], _request(step[0], model, messages, args, kwargs))


def _sender(
    call: Call, original: Any, model: Any, messages: Any, args: Any, kwargs: Any
) -> tuple[Any, Callable[[], Any]]:
    """The model that is asked, and what asks it."""
    if isinstance(draft := call.draft, ModelDraft):
        return draft.model, functools.partial(draft.send, original)
    return model, functools.partial(original, model, messages, *args, **kwargs)


def _request(session: Session, model: Any, messages: Any, args: Any, kwargs: dict[str, Any]) -> CallRequest:
    options = {key: value for key, value in kwargs.items() if value is not None}
    if tools := options.pop("tools_to_call_from", None):
        options["tools"] = [{"name": it.name, "description": it.description, "inputs": it.inputs} for it in tools]
    options.update({"others": args} if args else {})
    content = {"messages": _PROMPT.lean(messages), **_settings(session, model, options)}
    name = str(getattr(model, "model_id", None) or type(model).__name__)
    return CallRequest(
        CallKind.MODEL,
        name,
        content,
        None,
        words_in=model_text.of_reply,
        as_result=_as_reply,
        provider=token_usage.provider_of(model),
        draft=lambda: ModelDraft(
            model, messages, args, kwargs, lambda it: _request(session, it.model, it.prompt, it.args, it.kwargs)
        ),
    )


def _settings(session: Session, model: Any, options: dict[str, Any]) -> dict[str, Any]:
    if session.compares_only_tuning():
        own = getattr(model, "kwargs", None)
        options = {**options, **(model_settings.tuning(own) if isinstance(own, dict) else {})}
        return {"options": session.codec.look(options)}
    if address := getattr(getattr(model, "client", None), "base_url", None):  # it may come from the environment
        options = {"server": str(address), **options}
    return {"client": type(model).__name__, "options": session.codec.look(model_settings.sent(model, options))}


def _as_reply(value: Any) -> Any:
    return ChatMessage("assistant", interrupt_payloads.as_text(value))


def _finish(call: Call, reply: Any, has_usage: bool = True) -> Any:
    kept = lean_message(reply) if isinstance(reply, ChatMessage) else reply
    call.finish(kept, token_usage.of_reply(reply) if has_usage else None)
    return reply


def _next(model: Any, stream: Iterator[Any]) -> Any:
    with inside(model), left_alone():
        return next(stream, None)


def _delta_text(delta: Any) -> str:
    functions = [call.function for call in delta.tool_calls or () if call.function]
    return (delta.content or "") + "".join(
        f"{it.name + ' ' if it.name else ''}{it.arguments or ''}" for it in functions
    )


def _without_deltas(reply: Any) -> Any:
    getattr(reply, "__dict__", {}).pop(_DELTAS, None)
    return reply


def _as_deltas(reply: Any) -> list[Any]:
    """Those in which it streamed. A reply that did not stream, or was edited, comes as one."""
    deltas: list[Any] = getattr(reply, _DELTAS, [])
    return deltas if deltas and agglomerate_stream_deltas(copy.deepcopy(deltas)) == reply else [_as_delta(reply)]


def _as_delta(reply: Any) -> Any:
    calls = enumerate(reply.tool_calls or ())
    parts = [ChatMessageToolCallStreamDelta(index, call.id, call.type, call.function) for index, call in calls]
    return ChatMessageStreamDelta(reply.content, parts or None, reply.token_usage)
