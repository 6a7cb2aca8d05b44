"""Requests for embeddings: OpenAI's, Ollama's, Gemini's, and Titan's and Cohere's on Bedrock."""

from __future__ import annotations

from typing import Any
from urllib.parse import unquote

from forkpoint.integrations.http.model_apis.prompts import (
    are_objects,
    route,
    without,
)
from forkpoint.integrations.http.model_apis.protocol import EmbeddingRequest
from forkpoint.integrations.http.model_apis.replies import (
    Json,
    at,
    text,
    tokens,
)
from forkpoint.store.calls import Tokens

_FIELDS = {  # a body with any other field may store its text, as a vector database does
    *("model", "input", "prompt", "encoding_format", "dimensions", "user", "options", "keep_alive", "truncate"),
    *("input_type", "truncation", "output_dimension", "output_dtype"),
}
_COUNTS = (
    ("usage", "prompt_tokens"),
    ("usage", "total_tokens"),
    ("prompt_eval_count",),
    ("usageMetadata", "promptTokenCount"),
    ("inputTextTokenCount",),
    ("meta", "billed_units", "input_tokens"),
)


def request(path: str, body: Any) -> EmbeddingRequest | None:
    if found := route(r"(?:/deployments/([^/]+))?/embeddings|/api/embed", path, body):
        field = "prompt" if "input" not in body and route("/api/embeddings", path, body) else "input"
        model, deployment = text(body.get("model")), unquote(found[1] or "")
        options = without(body, "model", field) | ({"deployment": deployment} if deployment else {})
        return _request(model or deployment, body.get(field), options) if body.keys() <= _FIELDS else None
    if found := route(r"/models/([^/]+):(?:embedContent|batchEmbedContents)", unquote(path), body):
        return _of_gemini(found[1], body)
    if found := route(r"/model/(.+)/invoke", path, body):
        model = unquote(found[1])
        if "input_type" in body or "embed" in model:  # Titan's text models take an `inputText` too
            name = next((it for it in ("inputText", "texts", "inputs", "images", "inputImage") if body.get(it)), "")
            return _request(model, body.get(name), without(body, name))
    return None


def used_tokens(body: Any) -> Tokens | None:
    return next((used for names in _COUNTS if (used := tokens([at(body, *names)], []))), None)


def _request(model: str, given: Any, options: Json) -> EmbeddingRequest | None:
    if not model or not isinstance(given, str | list):
        return None
    is_one = isinstance(given, str) or (bool(given) and isinstance(given[0], int))  # a text, or its tokens
    return EmbeddingRequest(model, [given] if is_one else list(given), options)


def _of_gemini(model: str, body: Json) -> EmbeddingRequest | None:
    asked = body.get("requests", [body])
    if not are_objects(asked) or not all(are_objects(at(it, "content", "parts")) for it in asked):
        return None
    parts = [it["content"]["parts"] for it in asked]
    texts = [it[0]["text"] if len(it) == 1 and it[0].keys() == {"text"} else it for it in parts]
    rest = [{**it, "content": without(it["content"], "parts")} for it in asked]
    return EmbeddingRequest(model, texts, {**body, "requests": rest} if "requests" in body else rest[0])
