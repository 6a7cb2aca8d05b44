"""Hears the token counts that a provider reports and its LangChain client drops, where they change the price.

Gemini's are by modality. Anthropic's, in a stream, say how long a cache write lasts.
"""

from __future__ import annotations

import contextlib
import functools
from collections import Counter
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from forkpoint.integrations.patches import Patches

_HEARD: ContextVar[dict[str, int] | None] = ContextVar("token_details", default=None)
_MODALITIES = {"AUDIO": "audio", "IMAGE": "image", "DOCUMENT": "image", "VIDEO": "video"}
_GEMINI = {
    "prompt_tokens_details": "input_{}_tokens",
    "tool_use_prompt_tokens_details": "input_{}_tokens",
    "cache_tokens_details": "cache_{}_read_tokens",
    "candidates_tokens_details": "output_{}_tokens",
}
_ANTHROPIC_EVENT = "_make_message_chunk_from_anthropic_event"


def patch(patches: Patches) -> None:
    def watch_anthropic(module: Any) -> None:
        for owner in (module, module.ChatAnthropic):  # releases differ in where it is
            _watch(patches, owner, _ANTHROPIC_EVENT, _of_anthropic)

    patches.after_import(
        "langchain_google_genai.chat_models", lambda it: _watch(patches, it, "_response_to_result", _of_gemini)
    )
    patches.after_import("langchain_anthropic.chat_models", watch_anthropic)


def hear_in(details: dict[str, int]) -> dict[str, int]:
    """Until another call does the same. So a stream repeats it each time that its reader comes back."""
    _HEARD.set(details)
    return details


def _watch(patches: Patches, owner: Any, name: str, read: Callable[[Any], dict[str, int]]) -> None:
    """`read` is given the function's argument that comes from the provider."""
    if (original := getattr(owner, name, None)) is None:
        return

    @functools.wraps(original)
    def watched(*args: Any, **kwargs: Any) -> Any:
        if (heard := _HEARD.get()) is not None:
            with contextlib.suppress(AttributeError, IndexError, TypeError):  # this piece reports no counts
                heard.update(read(args[isinstance(owner, type)]))
        return original(*args, **kwargs)

    patches.replace(owner, name, watched)


def _of_gemini(response: Any) -> dict[str, int]:
    """Each piece of a stream has the counts so far."""
    found = Counter[str]()
    for field, unit in _GEMINI.items():
        for part in getattr(response.usage_metadata, field, None) or ():
            if modality := _MODALITIES.get(getattr(part.modality, "name", "")):
                found[unit.format(modality)] += part.token_count or 0
    return dict(found)


def _of_anthropic(event: Any) -> dict[str, int]:
    return {"cache_write_1h_tokens": event.message.usage.cache_creation.ephemeral_1h_input_tokens}
