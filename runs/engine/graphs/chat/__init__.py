"""Sends LangChain's model and tool calls through the call wrapper.

It is the one package that uses private names of langchain-core.
"""

from __future__ import annotations

import functools

from langchain_core.language_models import BaseChatModel

from . import models, tools


def install() -> None:
    for owner, name, wrapper in (
        (BaseChatModel, "_generate_with_cache", models.recorded_generate),
        (BaseChatModel, "_agenerate_with_cache", models.recorded_agenerate),
        (BaseChatModel, "stream", models.recorded_stream),
        (BaseChatModel, "astream", models.recorded_astream),
    ):
        original = getattr(owner, name)
        setattr(owner, name, functools.wraps(original)(wrapper(original)))
    tools.install()
