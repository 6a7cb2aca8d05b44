"""A LangChain chat model's calls."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatResult

from forkpoint.integrations import model_attributes, token_usage
from forkpoint.integrations.langchain import cache_hooks, providers, replies
from forkpoint.integrations.langchain.drafts import ChatDraft
from forkpoint.integrations.langchain.model_cache import CachedCall
from forkpoint.integrations.langchain.model_requests import request_of
from forkpoint.integrations.langchain.token_details import hear_in
from forkpoint.integrations.langchain.token_listener import chunk_text, listen
from forkpoint.integrations.langgraph.internals import compatibility
from forkpoint.integrations.patches import Patches
from forkpoint.recording.calls import Call
from forkpoint.recording.context import each_left_alone, each_left_alone_later, left_alone
from forkpoint.recording.session import Session
from forkpoint.recording.steps import Task


def patch(patches: Patches) -> None:
    patches.wrap(BaseChatModel, "_generate_with_cache", recorded_generate)
    patches.wrap(BaseChatModel, "_agenerate_with_cache", recorded_agenerate)
    patches.wrap(BaseChatModel, "stream", recorded_stream)
    patches.wrap(BaseChatModel, "astream", recorded_astream)


def recorded_generate(original: Any) -> Any:
    def generate(model: Any, messages: Any, stop: Any = None, run_manager: Any = None, **kwargs: Any) -> Any:
        if not (step := Session.in_step()):
            return original(model, messages, stop, run_manager, **kwargs)
        with step[0].calls.making(step[1], request_of(step[0], model, messages, stop, kwargs)) as call:
            if isinstance(draft := call.draft, ChatDraft):
                model, messages, stop, kwargs = draft.model, draft.prompt, draft.stop, draft.options
            cached = CachedCall(model, call)
            if known := _known(call, cached):
                if announce := getattr(model, "_replay_v2_events_for_cache_hit", None):
                    announce(known.generations, run_manager=run_manager, **kwargs)
                return known
            listen(call, run_manager)
            heard = hear_in({})
            with cache_hooks.model_lookups() as found, model_attributes.calling(model), left_alone():
                return _finish(call, cached, original(model, messages, stop, run_manager, **kwargs), found, heard)

    return generate


def recorded_agenerate(original: Any) -> Any:
    async def generate(model: Any, messages: Any, stop: Any = None, run_manager: Any = None, **kwargs: Any) -> Any:
        if not (step := Session.in_step()):
            return await original(model, messages, stop, run_manager, **kwargs)
        with await step[0].calls.making_later(step[1], request_of(step[0], model, messages, stop, kwargs)) as call:
            if isinstance(draft := call.draft, ChatDraft):
                model, messages, stop, kwargs = draft.model, draft.prompt, draft.stop, draft.options
            cached = CachedCall(model, call)
            if known := _known(call, cached):
                if announce := getattr(model, "_areplay_v2_events_for_cache_hit", None):
                    await announce(known.generations, run_manager=run_manager, **kwargs)
                return known
            listen(call, run_manager)
            heard = hear_in({})
            with cache_hooks.model_lookups() as found, model_attributes.calling(model), left_alone():
                return _finish(call, cached, await original(model, messages, stop, run_manager, **kwargs), found, heard)

    return generate


def recorded_stream(original: Any) -> Any:
    def stream(model: Any, input: Any, config: Any = None, *, stop: Any = None, **kwargs: Any) -> Iterator[Any]:
        chunks = original(model, input, config, stop=stop, **kwargs)
        if not (step := _streams_here(model, kwargs, False)):
            yield from chunks
            return
        request = request_of(step[0], model, model._convert_input(input).to_messages(), stop, kwargs)
        with step[0].calls.making(step[1], request) as call:
            if call.answered:
                with suppress(GeneratorExit):
                    yield from replies.as_chunks(call.result)
                return
            if isinstance(draft := call.draft, ChatDraft):
                model, chunks = (
                    draft.model,
                    original(draft.model, draft.prompt, config, stop=draft.stop, **draft.options),
                )
            seen: list[AIMessageChunk] = []
            heard = hear_in({})
            # What a node read before it stopped reading is the reply.
            with suppress(GeneratorExit), model_attributes.calling(model):
                for chunk in each_left_alone(chunks):
                    yield _note(call, seen, chunk)
                    hear_in(heard)
            _finish_stream(call, seen, heard)

    return stream


def recorded_astream(original: Any) -> Any:
    async def stream(
        model: Any, input: Any, config: Any = None, *, stop: Any = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        chunks = original(model, input, config, stop=stop, **kwargs)
        if not (step := _streams_here(model, kwargs, True)):
            async for chunk in chunks:
                yield chunk
            return
        request = request_of(step[0], model, model._convert_input(input).to_messages(), stop, kwargs)
        with await step[0].calls.making_later(step[1], request) as call:
            if call.answered:
                with suppress(GeneratorExit):
                    for chunk in replies.as_chunks(call.result):
                        yield chunk
                return
            if isinstance(draft := call.draft, ChatDraft):
                model, chunks = (
                    draft.model,
                    original(draft.model, draft.prompt, config, stop=draft.stop, **draft.options),
                )
            seen: list[AIMessageChunk] = []
            heard = hear_in({})
            with suppress(GeneratorExit), model_attributes.calling(model):
                async for chunk in each_left_alone_later(chunks):
                    yield _note(call, seen, chunk)
                    hear_in(heard)
            _finish_stream(call, seen, heard)

    return stream


def _streams_here(model: Any, kwargs: Any, is_async: bool) -> tuple[Session, Task] | None:
    """One that cannot stream falls back to invoke, which is recorded."""
    return Session.in_step() if model._should_stream(async_api=is_async, **{**kwargs, "stream": True}) else None


def _note(call: Call, seen: list[AIMessageChunk], chunk: AIMessageChunk) -> AIMessageChunk:
    seen.append(chunk)
    call.stream(chunk_text(chunk))
    if _needs_parsed(call) and getattr(chunk, "chunk_position", None) == "last":
        providers.add_parsed(chunk, "".join(map(compatibility.text_of, seen)))
    return chunk


def _finish_stream(call: Call, seen: list[AIMessageChunk], heard: dict[str, int]) -> None:
    message = seen[0] + seen[1:]
    call.finish(replies.with_chunks(message, seen), token_usage.of_message(message, heard))


def _needs_parsed(call: Call) -> bool:
    return isinstance(call.draft, ChatDraft) and call.draft.needs_parsed


def _known(call: Call, cached: CachedCall) -> ChatResult | None:
    """The result, if the recording or a fork's cache has it."""
    if call.answered:
        result = replies.as_result(call.result)
        cached.answered(result)
        return result
    if hit := cached.look_up():
        call.is_cached = True
        call.finish(replies.recorded(hit))
    return hit


def _finish(call: Call, cached: CachedCall, result: ChatResult, found: list[Any], heard: dict[str, int]) -> ChatResult:
    """A reply from the cache used no tokens, whatever its message says."""
    for generation in result.generations if _needs_parsed(call) else ():
        providers.add_parsed(generation.message)
    is_hit = call.is_cached = bool(found) and isinstance(found[0], list)
    cached.made(result, is_hit)
    tokens = token_usage.of_message(result.generations[0].message, heard) if result.generations and not is_hit else None
    call.finish(replies.recorded(result), tokens)
    return result
