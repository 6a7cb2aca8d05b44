"""What a price depends on: a model call's tokens, and where the call went."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

_ADDRESSES = (
    "root_client.base_url",
    "client.base_url",
    "anthropic_api_url",
    "api_base",
    "base_url",
    "endpoint",
    "groq_api_base",
)
_CLIENTS = {"litellm": "litellm", "bedrock": "aws", "groq": "groq", "cohere": "cohere", "ollama": "ollama"}
_MOST = (1 << 31) - 1


@dataclass(frozen=True)
class Tokens:
    """The fields are columns of a call. The cached tokens are a part of the input."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


def of_message(message: Any) -> Tokens | None:
    """A LangChain message's. Anthropic reports its cache writes in all, or by how long they last, or both."""
    if not (usage := getattr(message, "usage_metadata", None)):
        return None
    details = usage.get("input_token_details") or {}
    read = sum(_count(count) for name, count in details.items() if name.endswith("cache_read"))
    lasting = sum(_count(count) for name, count in details.items() if name.startswith("ephemeral_"))
    return Tokens(usage["input_tokens"], usage["output_tokens"], read, _count(details.get("cache_creation")) or lasting)


def of_reply(reply: Any) -> Tokens | None:
    """A smolagents reply's. Only the server's raw answer has the cached tokens, and a streamed reply has none."""
    if not (usage := getattr(reply, "token_usage", None)):
        return None
    read, written = (
        _count(_follow(reply, f"raw.usage.{path}"))
        for path in ("prompt_tokens_details.cached_tokens", "cache_creation_input_tokens")
    )
    return Tokens(usage.input_tokens, usage.output_tokens, read, written)


def provider_of(model: Any) -> str:
    """The scheme and host of the model's server, or else a word for its client, or nothing.

    The rest of an address is left out, since it can hold a key.
    """
    for path in _ADDRESSES:
        try:
            address = urlsplit(str(_follow(model, path) or ""))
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
