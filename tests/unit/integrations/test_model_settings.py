"""What identifies a model's call: all that it sends, and nothing that differs from process to process."""

import json
from typing import Any

import pytest
from fakes import Chat
from langchain_core.language_models import FakeListChatModel
from provider_calls import chat
from pydantic import create_model
from smolagents import AzureOpenAIServerModel, OpenAIServerModel

from forkpoint.integrations import model_attributes
from forkpoint.integrations.model_settings import sent, without_keys

URL = "http://127.0.0.1:1"


@pytest.mark.parametrize(
    ("provider", "option"),
    [
        ("anthropic", {"betas": ["context-1m"]}),
        ("anthropic", {"stop_sequences": ["END"]}),
        ("bedrock", {"additional_model_request_fields": {"top_k": 3}}),
        ("gemini", {"thinking_budget": 0}),
        ("ollama", {"num_ctx": 8192}),
        ("openai", {"logit_bias": {50256: -100}}),
    ],
)
def test_a_providers_own_option_counts(provider, option):
    assert sent(chat(provider, URL), {}) == sent(chat(provider, URL), {}) != sent(chat(provider, URL, **option), {})


def test_a_smolagents_models_options_count_and_its_key_does_not():
    def settings(**options):
        return sent(OpenAIServerModel("gpt-4o", **{"api_base": URL, "api_key": "first", **options}), {})

    def azure(version):
        return sent(AzureOpenAIServerModel("blue", azure_endpoint=URL, api_key="first", api_version=version), {})

    assert settings() == settings(api_key="second") != settings(extra_body={"top_k": 1})
    assert "first" not in json.dumps(settings()) and azure("2024-10-21") != azure("2025-01-01")


def test_a_class_given_as_the_format_counts_by_its_schema():
    first, second = (create_model("Rating", stars=(kind, ...)) for kind in (int, str))
    assert sent(Chat(), {"response_format": first}) != sent(Chat(), {"response_format": second})


def test_keys_are_left_out_wherever_they_are():
    def settings(key):
        server = {"url": f"https://me:{key}@mcp.example/sse?team=a&api_key={key}", "authorization_token": key}
        return without_keys({"mcp_servers": [server], "client_kwargs": {"headers": {"X-Api-Key": key}}})

    assert settings("one") == settings("two") == {"mcp_servers": [{"url": "https://mcp.example/sse?team=a"}]}
    assert "k" * 8 not in without_keys(f"https://gateway.example/{'k' * 32}/v1")
    schema = {"properties": {"password": {"type": "string"}, "headers": {"type": "object"}}}
    assert without_keys(schema) == schema


def test_what_a_call_changes_is_no_setting():
    class Logging(FakeListChatModel):
        log: Any
        style: str = "plain"

    model = Logging(responses=["a", "b"], log=[])
    fresh = sent(model, {})
    with model_attributes.calling(model):
        model.log.append(model.invoke("hi").text)
        assert sent(model, {}) == fresh
    assert model.i == 1 and sent(model, {}) == fresh
    assert "log" not in sent(model.model_copy(), {})
    model.style = "formal"
    assert sent(model, {}) == {**fresh, "style": "formal"}
