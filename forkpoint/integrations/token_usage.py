"""Reads what a price depends on from a model and its reply: the tokens, and where the call went."""

from __future__ import annotations

from typing import Any
from urllib.parse import urlsplit

from forkpoint.store.calls import Tokens

_ADDRESSES = (
    "root_client.base_url",
    "client.base_url",
    "client._client.base_url",
    "anthropic_api_url",
    "api_base",
    "base_url",
    "endpoint",
    "groq_api_base",
)
_CLIENTS = {"litellm": "litellm", "bedrock": "aws", "groq": "groq", "cohere": "cohere", "ollama": "ollama"}
_RAW_DETAILS = {  # as OpenAI and LiteLLM report them
    "cache_write_1h_tokens": "prompt_tokens_details.cache_creation_token_details.ephemeral_1h_input_tokens",
    "input_audio_tokens": "prompt_tokens_details.audio_tokens",
    "output_audio_tokens": "completion_tokens_details.audio_tokens",
    "output_image_tokens": "completion_tokens_details.image_tokens",
}
_MOST = (1 << 31) - 1


def of_message(message: Any, heard: dict[str, int]) -> Tokens | None:
    """A LangChain message's, with the details that were heard from the provider.

    Anthropic reports its cache writes in all, or by how long they last, or both.
    """
    if not (usage := getattr(message, "usage_metadata", None)):
        return None
    given, made = (usage.get(f"{side}_token_details") or {} for side in ("input", "output"))
    read, written = (  # a service tier may come before the name
        sum(_count(count) for name, count in given.items() if name.endswith(ending))
        for ending in ("cache_read", "cache_creation")
    )
    lasting = sum(_count(count) for name, count in given.items() if name.startswith("ephemeral_"))
    details = {
        "cache_write_1h_tokens": _count(given.get("ephemeral_1h_input_tokens")),
        "input_audio_tokens": _count(given.get("audio")),
        "output_audio_tokens": _count(made.get("audio")),
    }
    return Tokens(
        usage["input_tokens"], usage["output_tokens"], read, written or lasting, _counted({**details, **heard})
    )


def of_reply(reply: Any) -> Tokens | None:
    """A smolagents reply's. Only the server's raw answer has the parts, and a streamed reply has none."""
    if not (usage := getattr(reply, "token_usage", None)):
        return None

    def raw(path: str) -> int:
        return _count(_follow(reply, f"raw.usage.{path}"))

    written = raw("cache_creation_input_tokens") or raw("prompt_tokens_details.cache_write_tokens")
    details = {name: raw(path) for name, path in _RAW_DETAILS.items()}
    return Tokens(
        usage.input_tokens, usage.output_tokens, raw("prompt_tokens_details.cached_tokens"), written, _counted(details)
    )


def provider_of(model: Any) -> str:
    """The scheme and host of the model's server, or else a word for its client, or nothing.

    The rest of an address is left out, since it can hold a key.
    """
    for path in _ADDRESSES:
        if not (given := _follow(model, path)):
            continue
        try:
            address = urlsplit(str(given))
        except ValueError:
            continue
        if address.scheme in ("http", "https") and address.hostname:
            return f"{address.scheme}://{address.hostname}"
    kind = type(model).__name__.lower()
    return next((name for word, name in _CLIENTS.items() if word in kind), "")


def _follow(subject: Any, path: str) -> Any:
    try:
        for name in path.split("."):
            subject = getattr(subject, name)
    except Exception:  # a property of the user's may raise anything
        return None
    return subject


def _count(value: Any) -> int:
    return value if isinstance(value, int) and 0 <= value <= _MOST else 0


def _counted(details: dict[str, int]) -> dict[str, int]:
    return {name: count for name, count in details.items() if _count(count)}
