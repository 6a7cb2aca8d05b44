"""Tells a request to a model API by its path and its body, and never by its host, so that proxies work too."""

from __future__ import annotations

from typing import Any

from forkpoint.integrations.http.model_apis import drawn_ids, embeddings
from forkpoint.integrations.http.model_apis.anthropic_messages import AnthropicMessages, AnthropicOnBedrock
from forkpoint.integrations.http.model_apis.bedrock_converse import BedrockConverse
from forkpoint.integrations.http.model_apis.gemini import Gemini
from forkpoint.integrations.http.model_apis.ollama import OllamaChat, OllamaGenerate
from forkpoint.integrations.http.model_apis.openai_chat import OpenAIChat
from forkpoint.integrations.http.model_apis.openai_responses import OpenAIResponses
from forkpoint.integrations.http.model_apis.protocol import EmbeddingRequest, ModelApi, Prompt
from forkpoint.store.calls import Tokens

APIS: tuple[ModelApi, ...] = (
    OpenAIChat(),
    OpenAIResponses(),
    AnthropicMessages(),
    AnthropicOnBedrock(),
    Gemini(),
    BedrockConverse(),
    OllamaChat(),
    OllamaGenerate(),
)


def recognise(path: str, body: Any) -> tuple[ModelApi, Prompt] | None:
    """For a POST. `path` has its query, and `body` is any JSON."""
    return next(((api, prompt) for api in APIS if (prompt := api.prompt(path, body))), None)


def recognise_embedding(path: str, body: Any) -> EmbeddingRequest | None:
    return embeddings.request(path, body)


def embedding_tokens(body: Any) -> Tokens | None:
    """From the JSON of a response."""
    return embeddings.used_tokens(body)


def without_ids(messages: list[Any]) -> list[Any]:
    """The messages with a number in the place of each id that a provider draws, such as a tool call's."""
    return drawn_ids.numbered(messages)
