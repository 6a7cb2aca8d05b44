"""The price of one model call."""

import datetime
from types import SimpleNamespace

import pytest

from forkpoint.integrations import token_usage
from runs.costs import prices

THEN = datetime.datetime(2025, 11, 1, tzinfo=datetime.UTC)
LOCAL = "http://localhost"


def cost(provider, name, **tokens):
    return prices.cost(provider, name, THEN, **{"input_tokens": 100_000, "output_tokens": 0, **tokens})


@pytest.mark.parametrize(
    ("provider", "name", "dollars"),
    [
        ("https://api.openai.com", "gpt-4o-mini", 0.015),
        ("https://openrouter.ai", "openai/gpt-4o-mini", 0.015),
        (LOCAL, "gpt-4o-mini-2024-07-18", 0.015),
        ("", "claude-sonnet-4-5-20250929", 0.3),
        ("litellm", "anthropic/claude-sonnet-4-5", 0.3),
        ("litellm", "gemini/gemini-2.5-flash", 0.03),
        ("", "models/gemini-2.5-flash", 0.03),
        ("litellm", "groq/llama-3.3-70b-versatile", 0.059),
    ],
)
def test_a_hosted_model_has_its_list_price(provider, name, dollars):
    assert cost(provider, name) == pytest.approx(dollars)


@pytest.mark.parametrize(
    ("provider", "name"),
    [
        ("", "scripted model"),
        ("", "claude-sonnet-4-5-distill"),
        ("", "fake-claude-3-haiku"),
        ("", "openai/gpt-oss-20b"),
        ("", "google/gemma-3-27b-it"),
        ("", "mistralai/Mistral-7B-Instruct-v0.3"),
        (LOCAL, "deepseek-r1:8b"),
        (LOCAL, "deepseek-r1"),
        (LOCAL, "gpt-oss-20b"),
        (LOCAL, "command-r"),
        ("ollama", "gpt-4o"),
        ("litellm", "ollama_chat/deepseek-r1"),
        ("litellm", "openai/llama3"),
        ("https://api.openai.com", "gpt-unheard-of"),
    ],
)
def test_a_local_or_unknown_model_has_none(provider, name):
    assert cost(provider, name) is None


def test_counts_that_are_absent_or_contradict_each_other_give_no_price():
    assert cost("", "gpt-4o-mini", input_tokens=0) is cost("", "gpt-4o-mini", cache_read_tokens=200_000) is None


def test_a_provider_is_recorded_without_the_secrets_in_its_address():
    model = SimpleNamespace(client=SimpleNamespace(base_url="https://me:secret@API.openai.com:443/v1?key=secret"))
    assert token_usage.provider_of(model) == "https://api.openai.com"
    assert token_usage.provider_of(type("LiteLLMModel", (), {"api_base": None})()) == "litellm"
