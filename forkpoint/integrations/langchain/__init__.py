"""Sends LangChain's model and tool calls through the call wrapper.

It is the one package that uses private names of langchain-core.
"""

from __future__ import annotations

import functools

from langchain_core.language_models import BaseChatModel

from forkpoint.integrations.langchain import event_streams, model_calls, token_details, token_listener, tool_calls
from forkpoint.integrations.langgraph.internals import handlers, task_ends


def install() -> None:
    wrappers = {
        "_generate_with_cache": model_calls.recorded_generate,
        "_agenerate_with_cache": model_calls.recorded_agenerate,
        "stream": model_calls.recorded_stream,
        "astream": model_calls.recorded_astream,
    }
    if hasattr(BaseChatModel, "_iter_v2_events"):  # the source of the version 3 events, where there are any
        wrappers.update(_iter_v2_events=event_streams.recorded_events, _aiter_v2_events=event_streams.recorded_aevents)
        task_ends.install()
    for name, wrapper in wrappers.items():
        original = getattr(BaseChatModel, name)
        setattr(BaseChatModel, name, functools.wraps(original)(wrapper(original)))
    handlers.install(token_listener.streaming_handlers)
    token_details.install()
    tool_calls.install()
