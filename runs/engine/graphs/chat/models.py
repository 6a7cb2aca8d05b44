"""A LangChain chat model's calls."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, message_chunk_to_message
from langchain_core.outputs import ChatGeneration, ChatResult

from ...approvals import payloads
from ...recording import usage
from ...recording.activity import Task
from ...recording.calls import Call
from ...recording.requests import Request, tuning_of
from ...recording.session import Session
from .listening import chunk_text, listen


def recorded_generate(original: Any) -> Any:
    def generate(model: Any, messages: Any, stop: Any = None, run_manager: Any = None, **kwargs: Any) -> Any:
        if not (here := Session.in_step()):
            return original(model, messages, stop, run_manager, **kwargs)
        with here[0].calls.making(here[1], _model_request(here[0], model, messages, stop, kwargs)) as call:
            if call.answered:
                return _as_result(call.result)
            options = listen(call, model, run_manager, kwargs, False)
            return _finish(call, original(model, messages, stop, run_manager, **options))

    return generate


def recorded_agenerate(original: Any) -> Any:
    async def generate(model: Any, messages: Any, stop: Any = None, run_manager: Any = None, **kwargs: Any) -> Any:
        if not (here := Session.in_step()):
            return await original(model, messages, stop, run_manager, **kwargs)
        with await here[0].calls.making_later(here[1], _model_request(here[0], model, messages, stop, kwargs)) as call:
            if call.answered:
                return _as_result(call.result)
            options = listen(call, model, run_manager, kwargs, True)
            return _finish(call, await original(model, messages, stop, run_manager, **options))

    return generate


def recorded_stream(original: Any) -> Any:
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


def recorded_astream(original: Any) -> Any:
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


def _note(call: Call, seen: list[AIMessageChunk], chunk: AIMessageChunk) -> AIMessageChunk:
    seen.append(chunk)
    call.stream(chunk_text(chunk))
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
