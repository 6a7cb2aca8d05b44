"""A chat model's calls through `stream_events(version="v3")` and its async twin."""

from __future__ import annotations

import copy
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, closing, suppress
from typing import Any

from langchain_core.language_models import BaseChatModel

from forkpoint.integrations import model_attributes, token_usage
from forkpoint.integrations.langchain import replies
from forkpoint.integrations.langchain.drafts import ChatDraft
from forkpoint.integrations.langchain.model_requests import request_of
from forkpoint.integrations.langchain.token_details import hear_in
from forkpoint.integrations.langchain.token_listener import event_text, is_heard
from forkpoint.integrations.langgraph.internals import task_ends
from forkpoint.integrations.patches import Patches
from forkpoint.recording.calls import Call
from forkpoint.recording.context import each_left_alone, each_left_alone_later
from forkpoint.recording.session import Session


def patch(patches: Patches) -> None:
    if hasattr(BaseChatModel, "_iter_v2_events"):  # the source of the version 3 events, where there are any
        patches.wrap(BaseChatModel, "_iter_v2_events", recorded_events)
        patches.wrap(BaseChatModel, "_aiter_v2_events", recorded_aevents)


def recorded_events(original: Any) -> Any:
    def events(
        model: Any, messages: Any, *, run_manager: Any, stream: Any, stop: Any = None, **kwargs: Any
    ) -> Iterator[Any]:
        live = original(model, messages, run_manager=run_manager, stream=stream, stop=stop, **kwargs)
        if is_heard(run_manager) or not (step := Session.in_step()):
            yield from live
            return
        with ExitStack() as open_call:
            making = step[0].calls.making(step[1], request_of(step[0], model, messages, stop, kwargs))
            call = open_call.enter_context(making)
            if call.answered:
                open_call.close()
                for event in _replayed(call, stream):
                    run_manager.on_stream_event(event)
                    yield event
                return
            if isinstance(draft := call.draft, ChatDraft):
                model, given = draft.model, {"run_manager": run_manager, "stream": stream, "stop": draft.stop}
                live = original(model, draft.prompt, **given, **draft.options)
            open_call.enter_context(model_attributes.calling(model))
            heard = hear_in({})
            end = _follow(call, stream, open_call, heard)
            task_ends.at_end(end)  # a stream that is left half read is not closed until the garbage is collected
            with suppress(GeneratorExit), closing(live):
                for event in each_left_alone(live):
                    yield event
                    hear_in(heard)
            end()

    return events


def recorded_aevents(original: Any) -> Any:
    async def events(
        model: Any, messages: Any, *, run_manager: Any, stream: Any, stop: Any = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        live = original(model, messages, run_manager=run_manager, stream=stream, stop=stop, **kwargs)
        if is_heard(run_manager) or not (step := Session.in_step()):
            async for event in live:
                yield event
            return
        with ExitStack() as open_call:
            making = await step[0].calls.making_later(step[1], request_of(step[0], model, messages, stop, kwargs))
            call = open_call.enter_context(making)
            if call.answered:
                open_call.close()
                for event in _replayed(call, stream):
                    await run_manager.on_stream_event(event)
                    yield event
                return
            if isinstance(draft := call.draft, ChatDraft):
                model, given = draft.model, {"run_manager": run_manager, "stream": stream, "stop": draft.stop}
                live = original(model, draft.prompt, **given, **draft.options)
            open_call.enter_context(model_attributes.calling(model))
            heard = hear_in({})
            end = _follow(call, stream, open_call, heard)
            async for event in each_left_alone_later(live):
                yield event
                hear_in(heard)
            end()

    return events


def _follow(call: Call, stream: Any, open_call: ExitStack, heard: dict[str, int]) -> Callable[[], None]:
    """Shows the tokens, and ends the call with its last event: the reader goes on from there, and asks for no more.

    Returns the function that ends it with what has come so far. Once it has ended, that changes nothing.
    """
    dispatch, events = stream.dispatch, list[Any]()

    def end() -> None:
        with call.guard():
            message = stream.output_message or stream._assemble_message()
            call.finish(replies.with_events(message, events), token_usage.of_message(message, heard))
            open_call.close()

    def dispatched(event: Any) -> None:
        with call.guard():
            events.append(copy.deepcopy(event))
        dispatch(event)
        with call.guard():
            call.stream(event_text(event))
            if event["event"] == "error":
                error = RuntimeError(event.get("message", "Unknown error"))
                open_call.__exit__(RuntimeError, error, None)
            elif stream.done:
                end()

    stream.dispatch = dispatched
    return end


def _replayed(call: Call, stream: Any) -> Iterator[Any]:
    """Feeds the recorded reply to the stream, whose output is then that very message."""
    from langchain_core.language_models._compat_bridge import message_to_events  # as new as the API itself

    message = replies.as_result(call.result).generations[0].message
    stream._assemble_message = lambda: message
    for event in replies.events_of(call.result) or message_to_events(
        message, message_id=message.id or stream.message_id
    ):
        stream.dispatch(event)
        yield event
