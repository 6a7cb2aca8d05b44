"""Sends LangChain's model, tool, retriever and embedding calls through the call wrapper."""

from __future__ import annotations

from forkpoint.integrations.langchain import (
    cache_hooks,
    embedding_calls,
    event_streams,
    model_calls,
    retriever_calls,
    token_details,
    tool_calls,
)
from forkpoint.integrations.patches import Patches

PATCHES = Patches()


def install() -> None:
    PATCHES.install(
        model_calls.patch,
        event_streams.patch,
        token_details.patch,
        tool_calls.patch,
        cache_hooks.patch,
        retriever_calls.patch,
        embedding_calls.patch,
    )


def uninstall() -> None:
    PATCHES.undo()
