"""Sends LangChain's model and tool calls through the call wrapper.

It is the one module that uses private names of langchain-core.
"""

from __future__ import annotations

import functools
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolMessage, message_chunk_to_message
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import BaseTool
from langchain_core.tools.base import FILTERED_ARGS
from langgraph.store.base import BaseStore

from .. import settings
from ..approvals import payloads, tools
from ..recording import usage
from ..recording.activity import Task
from ..recording.calls import Call
from ..recording.requests import Request, tuning_of
from ..recording.session import Session
from ..replay import code

STREAM = settings.is_on("FORKPOINT_STREAM_TOKENS", default=True)


class _Listener(BaseCallbackHandler):
    run_inline = True

    def __init__(self, call: Call) -> None:
        self._call = call
        self._last: Any = None

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **kwargs: Any) -> None:
        if chunk is None:
            self._call.stream(str(token))
        elif chunk is not self._last:
            self._last = chunk
            self._call.stream(_chunk_text(chunk.message))


class _StreamingListener(_Listener):
    """A handler with these two methods makes a model stream even when it is invoked."""

    def tap_output_iter(self, run_id: Any, output: Any) -> Any:
        return output

    def tap_output_aiter(self, run_id: Any, output: Any) -> Any:
        return output


def install() -> None:
    for owner, name, wrapper in (
        (BaseChatModel, "_generate_with_cache", _generate),
        (BaseChatModel, "_agenerate_with_cache", _agenerate),
        (BaseChatModel, "stream", _stream),
        (BaseChatModel, "astream", _astream),
        (BaseTool, "run", _run_tool),
        (BaseTool, "arun", _arun_tool),
    ):
        original = getattr(owner, name)
        setattr(owner, name, functools.wraps(original)(wrapper(original)))


def _generate(original: Any) -> Any:
    def generate(model: Any, messages: Any, stop: Any = None, run_manager: Any = None, **kwargs: Any) -> Any:
        if not (here := Session.in_step()):
            return original(model, messages, stop, run_manager, **kwargs)
        with here[0].calls.making(here[1], _model_request(here[0], model, messages, stop, kwargs)) as call:
            if call.answered:
                return _as_result(call.result)
            options = _listen(call, model, run_manager, kwargs, False)
            return _finish(call, original(model, messages, stop, run_manager, **options))

    return generate


def _agenerate(original: Any) -> Any:
    async def generate(model: Any, messages: Any, stop: Any = None, run_manager: Any = None, **kwargs: Any) -> Any:
        if not (here := Session.in_step()):
            return await original(model, messages, stop, run_manager, **kwargs)
        with await here[0].calls.making_later(here[1], _model_request(here[0], model, messages, stop, kwargs)) as call:
            if call.answered:
                return _as_result(call.result)
            options = _listen(call, model, run_manager, kwargs, True)
            return _finish(call, await original(model, messages, stop, run_manager, **options))

    return generate


def _stream(original: Any) -> Any:
    def stream(model: Any, input: Any, config: Any = None, *, stop: Any = None, **kwargs: Any) -> Iterator[Any]:
        chunks = original(model, input, config, stop=stop, **kwargs)
        if not (here := _streams_here(model, kwargs, False)):
            yield from chunks
            return
        request = _model_request(here[0], model, model._convert_input(input).to_messages(), stop, kwargs)
        with here[0].calls.making(here[1], request) as call:
            if call.answered:
                with suppress(GeneratorExit):
                    yield _as_chunk(call.result)
                return
            seen: list[AIMessageChunk] = []
            with suppress(GeneratorExit):  # what a node read before it stopped reading is the reply
                for chunk in chunks:
                    yield _note(call, seen, chunk)
            _finish_stream(call, seen)

    return stream


def _astream(original: Any) -> Any:
    async def stream(
        model: Any, input: Any, config: Any = None, *, stop: Any = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        chunks = original(model, input, config, stop=stop, **kwargs)
        if not (here := _streams_here(model, kwargs, True)):
            async for chunk in chunks:
                yield chunk
            return
        request = _model_request(here[0], model, model._convert_input(input).to_messages(), stop, kwargs)
        with await here[0].calls.making_later(here[1], request) as call:
            if call.answered:
                with suppress(GeneratorExit):
                    yield _as_chunk(call.result)
                return
            seen: list[AIMessageChunk] = []
            with suppress(GeneratorExit):
                async for chunk in chunks:
                    yield _note(call, seen, chunk)
            _finish_stream(call, seen)

    return stream


def _run_tool(original: Any) -> Any:
    def run(tool: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        if not (here := Session.for_tool(tool.name)):
            return original(tool, tool_input, *args, **kwargs)
        session, task = here
        with session.calls.making(task, _tool_request(tool, tool_input, kwargs)) as call, call.entered():
            if call.answered:
                return call.result
            return _finish_tool(call, original(tool, _input_for(call, tool, tool_input), *args, **kwargs))

    return run


def _arun_tool(original: Any) -> Any:
    async def run(tool: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        if not (here := Session.for_tool(tool.name)):
            return await original(tool, tool_input, *args, **kwargs)
        session, task = here
        with await session.calls.making_later(task, _tool_request(tool, tool_input, kwargs)) as call, call.entered():
            if call.answered:
                return call.result
            return _finish_tool(call, await original(tool, _input_for(call, tool, tool_input), *args, **kwargs))

    return run


def _model_request(session: Session, model: Any, messages: list[BaseMessage], stop: Any, kwargs: Any) -> Request:
    named = (getattr(model, field, None) for field in ("model_name", "model", "model_id"))
    name = next((name for name in named if isinstance(name, str)), type(model).__name__)
    options = session.database.look({**tuning_of(vars(model)), **({"stop": stop} if stop else {}), **kwargs})
    said = [(message.type, message.content, getattr(message, "tool_calls", None)) for message in messages]
    content = {"messages": list(messages), "options": options}
    return Request(
        "model",
        name,
        content,
        [said, options],
        as_result=lambda value: AIMessage(payloads.as_text(value)),
        provider=usage.provider_of(model),
    )


def _streams_here(model: Any, kwargs: Any, is_async: bool) -> tuple[Session, Task] | None:
    """One that cannot stream falls back to invoke, which is recorded."""
    return Session.in_step() if model._should_stream(async_api=is_async, **{**kwargs, "stream": True}) else None


def _tool_request(tool: Any, tool_input: Any, kwargs: Any) -> Request:
    """A call with an id is a model's, and its result is a message for that model."""
    arguments, call_id = _arguments(tool, tool_input), kwargs.get("tool_call_id")
    injected = (
        {key: it for key, it in tool_input.items() if key not in arguments} if isinstance(tool_input, dict) else {}
    )
    request = Request("tool", tool.name, arguments, arguments, tool, given=_given(tool, injected))
    if call_id is None:
        return request
    return replace(
        request,
        is_exact=True,
        given={"id": call_id, **request.given},
        as_result=lambda value: ToolMessage(payloads.as_text(value), tool_call_id=call_id, name=tool.name),
        as_refusal=lambda words: ToolMessage(words, tool_call_id=call_id, name=tool.name, status="error"),
    )


def _given(tool: Any, injected: dict[str, Any]) -> dict[str, Any]:
    """A runtime's state only if the tool's code names it."""
    given = {}
    for name, value in injected.items():
        if hasattr(value, "tool_call_id") and hasattr(value, "state"):
            given.update({"state": value.state} if "state" in code.names_in(tool) else {})
        elif name not in FILTERED_ARGS and not isinstance(value, BaseStore):
            given[f"{name} injected"] = value
    return given


def _arguments(tool: Any, tool_input: Any) -> dict[str, Any]:
    """Without those that LangGraph injects, such as the state."""
    if isinstance(tool_input, dict):
        return dict(tool._filter_injected_args(tool_input))
    return {next(iter((tools.schema_of(tool) or {}).get("properties") or ()), "input"): tool_input}


def _input_for(call: Call, tool: Any, tool_input: Any) -> Any:
    if call.edited is None:
        return tool_input
    if not isinstance(tool_input, dict):
        return (
            call.edited["input"]
            if list(call.edited) == ["input"] and isinstance(call.edited["input"], str)
            else call.edited
        )
    shown = _arguments(tool, tool_input)
    return {**_arguments(tool, call.edited), **{key: item for key, item in tool_input.items() if key not in shown}}


def _listen(call: Call, model: Any, run_manager: Any, kwargs: dict[str, Any], is_async: bool) -> dict[str, Any]:
    """Hears the tokens. Returns the options for the call."""
    if run_manager is None:
        return kwargs
    streamed = model._should_stream(async_api=is_async, run_manager=run_manager, **kwargs)
    listener = _StreamingListener(call) if STREAM and _streams_the_same(model, kwargs) else _Listener(call)
    run_manager.handlers = [*run_manager.handlers, listener]
    now_streams = not streamed and model._should_stream(async_api=is_async, run_manager=run_manager, **kwargs)
    # An OpenAI-compatible server reports the usage of a streamed reply only when asked.
    loses_usage = now_streams and getattr(model, "stream_usage", True) is not True
    return {"stream_usage": True, **kwargs} if loses_usage and hasattr(model, "_should_stream_usage") else kwargs


def _streams_the_same(model: Any, kwargs: dict[str, Any]) -> bool:
    """Streaming must not skip a subclass's own `_generate`, or drop a part of the reply."""
    if "response_format" in kwargs or getattr(model, "n", None) not in (None, 1):
        return False
    for kind in type(model).__mro__:
        defined = vars(kind).keys()
        if {"_stream", "_astream"} & defined:
            return not kind.__module__.startswith("langchain_core.")  # its fakes drop tool calls
        if {"_generate", "_agenerate"} & defined:
            return False
    return False


def _chunk_text(chunk: Any) -> str:
    calls = getattr(chunk, "tool_call_chunks", [])
    return str(chunk.text) + "".join(
        f"{call['name'] + ' ' if call['name'] else ''}{call['args'] or ''}" for call in calls
    )


def _note(call: Call, seen: list[AIMessageChunk], chunk: AIMessageChunk) -> AIMessageChunk:
    seen.append(chunk)
    call.stream(_chunk_text(chunk))
    return chunk


def _finish_stream(call: Call, seen: list[AIMessageChunk]) -> None:
    message = seen[0] + seen[1:]
    call.finish(message, usage.of_message(message))


def _finish(call: Call, result: ChatResult) -> ChatResult:
    messages = [generation.message for generation in result.generations]
    call.finish(messages[0] if len(messages) == 1 else messages, usage.of_message(messages[0]) if messages else None)
    return result


def _as_result(recorded: Any) -> ChatResult:
    messages = recorded if isinstance(recorded, list) else [recorded]
    return ChatResult(generations=[ChatGeneration(message=message_chunk_to_message(it)) for it in messages])


def _as_chunk(recorded: Any) -> AIMessageChunk:
    """The whole reply at once. Its pieces are made from its tool calls, which may have been edited."""
    fields = {key: value for key, value in dict(recorded).items() if key not in ("type", "tool_call_chunks")}
    calls = [*recorded.tool_calls, *recorded.invalid_tool_calls]
    pieces = [
        {"name": it["name"], "args": payloads.as_text(it["args"]), "id": it["id"], "index": at}
        for at, it in enumerate(calls)
    ]
    return AIMessageChunk(**{**fields, "tool_call_chunks": pieces, "chunk_position": "last"})


def _finish_tool(call: Call, result: Any) -> Any:
    failed = isinstance(result, ToolMessage) and result.status == "error"
    call.finish(result, error=str(result.text) or "The tool reported an error." if failed else "")
    return result
