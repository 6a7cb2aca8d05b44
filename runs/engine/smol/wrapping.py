"""Sends smolagents' model and tool calls through the call wrapper."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from smolagents import Model, MultiStepAgent, Tool
from smolagents.models import (
    ChatMessage,
    ChatMessageStreamDelta,
    ChatMessageToolCallStreamDelta,
    agglomerate_stream_deltas,
)

from ..approvals import payloads
from ..recording import usage
from ..recording.calls import Call
from ..recording.requests import Request, tuning_of
from ..recording.session import Session
from .prompts import LastPrompt
from .snapshots import lean_message

_SANITIZE = "sanitize_inputs_outputs"
_PROMPT = LastPrompt()
# The model or tool whose call is being made, so that a subclass's `super()` is not a second call.
_CALLEE: ContextVar[Any] = ContextVar("callee", default=None)


def wrap_classes(model: Any = None) -> None:
    """Wraps every model and tool class so far. A model need not be a subclass of `Model`."""
    for kind in {*_family(Model), *(type(model).__mro__ if model else ())}:
        _wrap(kind, "generate", _generate)
        _wrap(kind, "generate_stream", _generate_stream)
    for kind in _family(Tool) | _family(MultiStepAgent):
        _wrap(kind, "__call__", _call_tool)


def _family(kind: type) -> set[type]:
    return {kind}.union(*map(_family, kind.__subclasses__()))


def _wrap(kind: type, name: str, wrapper: Callable[[Any], Any]) -> None:
    original = vars(kind).get(name)
    if callable(original) and not hasattr(original, "is_recorded"):
        wrapped: Any = functools.wraps(original)(wrapper(original))
        wrapped.is_recorded = True
        setattr(kind, name, wrapped)


@contextmanager
def _inside(callee: Any) -> Iterator[None]:
    token = _CALLEE.set(callee)
    try:
        yield
    finally:
        _CALLEE.reset(token)


def _generate(original: Any) -> Any:
    def generate(model: Any, messages: Any, *args: Any, **kwargs: Any) -> Any:
        if not (making := _model_call(model, messages, args, kwargs)):
            return original(model, messages, *args, **kwargs)
        with making as call, _inside(model):
            return call.result if call.answered else _finish(call, original(model, messages, *args, **kwargs))

    return generate


def _generate_stream(original: Any) -> Any:
    def generate_stream(model: Any, messages: Any, *args: Any, **kwargs: Any) -> Iterator[Any]:
        if not (making := _model_call(model, messages, args, kwargs)):
            yield from original(model, messages, *args, **kwargs)
            return
        with making as call:
            if call.answered:
                yield _as_delta(call.result)
                return
            with _inside(model):
                stream = iter(original(model, messages, *args, **kwargs))
            seen = []
            while (delta := _next(model, stream)) is not None:
                seen.append(delta)
                call.stream(_delta_text(delta))
                yield delta
            _finish(call, agglomerate_stream_deltas(seen), any(delta.token_usage for delta in seen))

    return generate_stream


def _call_tool(original: Any) -> Any:
    def call_tool(tool: Any, *args: Any, **kwargs: Any) -> Any:
        here = None if _CALLEE.get() is tool else Session.for_tool(tool.name)
        is_plumbing = tool.name == "final_answer" or isinstance(tool, MultiStepAgent)
        if not here or (is_plumbing and tool.name not in here[0].run.policy.tools):
            return original(tool, *args, **kwargs)
        session, task = here
        options = {key: kwargs[key] for key in (_SANITIZE,) if key in kwargs}
        arguments = _by_name(tool, args, kwargs)
        request = Request("tool", tool.name, arguments, arguments, tool, is_reusable=not is_plumbing)
        if options and tool.name != "final_answer":
            # A ToolCallingAgent's own call. An exception would lose the results of the calls beside it.
            request = replace(request, is_exact=True, as_refusal=str)
        with session.calls.making(task, request) as call, call.entered(), _inside(tool):
            if not call.answered:
                args, kwargs = (args, kwargs) if call.edited is None else ((), {**call.edited, **options})
                call.finish(original(tool, *args, **kwargs))
            return call.result

    return call_tool


def _by_name(tool: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    named = {key: value for key, value in kwargs.items() if key != _SANITIZE}
    inputs = getattr(tool, "inputs", None) or ["task"]
    if len(args) == 1 and not named and isinstance(args[0], dict) and all(key in inputs for key in args[0]):
        return dict(args[0])
    names = [*inputs, *(f"argument {number}" for number in range(len(inputs) + 1, len(args) + 1))]
    return {**dict(zip(names, args, strict=False)), **named}


def _model_call(model: Any, messages: Any, args: Any, kwargs: dict[str, Any]) -> AbstractContextManager[Call] | None:
    here = Session.in_step()
    if not here or isinstance(_CALLEE.get(), type(model)):
        return None
    session, task = here
    own = getattr(model, "kwargs", None)
    options = {key: value for key, value in kwargs.items() if value is not None}
    options.update(tuning_of(own) if isinstance(own, dict) else {})
    if tools := options.pop("tools_to_call_from", None):
        options["tools"] = [{"name": it.name, "description": it.description, "inputs": it.inputs} for it in tools]
    said = _PROMPT.lean(messages)
    content = {"messages": said, "options": session.database.look({**options, **({"others": args} if args else {})})}
    name = str(getattr(model, "model_id", None) or type(model).__name__)
    request = Request("model", name, content, None, as_result=_as_reply, provider=usage.provider_of(model))
    return session.calls.making(task, request)


def _as_reply(value: Any) -> Any:
    return ChatMessage("assistant", payloads.as_text(value))


def _finish(call: Call, reply: Any, has_usage: bool = True) -> Any:
    kept = lean_message(reply) if isinstance(reply, ChatMessage) else reply
    call.finish(kept, usage.of_reply(reply) if has_usage else None)
    return reply


def _next(model: Any, stream: Iterator[Any]) -> Any:
    with _inside(model):
        return next(stream, None)


def _delta_text(delta: Any) -> str:
    functions = [call.function for call in delta.tool_calls or () if call.function]
    return (delta.content or "") + "".join(
        f"{it.name + ' ' if it.name else ''}{it.arguments or ''}" for it in functions
    )


def _as_delta(reply: Any) -> Any:
    calls = enumerate(reply.tool_calls or ())
    parts = [ChatMessageToolCallStreamDelta(index, call.id, call.type, call.function) for index, call in calls]
    return ChatMessageStreamDelta(reply.content, parts or None, reply.token_usage)
