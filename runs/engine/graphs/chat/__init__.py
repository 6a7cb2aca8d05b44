"""Sends LangChain's model and tool calls through the call wrapper.

It is the one package that uses private names of langchain-core.
"""

from __future__ import annotations

import functools

from langchain_core.language_models import BaseChatModel

from ..internals import handlers, task_ends
from . import events, listening, models, token_details, tools


def install() -> None:
    wrappers = {
        "_generate_with_cache": models.recorded_generate,
        "_agenerate_with_cache": models.recorded_agenerate,
        "stream": models.recorded_stream,
        "astream": models.recorded_astream,
    }
    if hasattr(BaseChatModel, "_iter_v2_events"):  # the source of the version 3 events, where there are any
        wrappers.update(_iter_v2_events=events.recorded_events, _aiter_v2_events=events.recorded_aevents)
        task_ends.install()
    for name, wrapper in wrappers.items():
        original = getattr(BaseChatModel, name)
        setattr(BaseChatModel, name, functools.wraps(original)(wrapper(original)))
    handlers.install(listening.streaming_handlers)
    token_details.install()
    tools.install()
