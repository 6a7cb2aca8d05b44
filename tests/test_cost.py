"""What calls and runs cost."""

import datetime
from types import SimpleNamespace

import pytest

from forkpoint.integrations import token_usage
from runs.costs import prices

THEN = datetime.datetime(2025, 11, 1, tzinfo=datetime.UTC)
LOCAL = "http://localhost"
ONE_CALL = (600 * 0.15 + 400 * 0.075 + 100 * 0.6) / 1e6  # gpt-4o-mini's list prices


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


def test_a_total_counts_cached_tokens_and_says_what_it_leaves_out(product):
    run = product.finished("comparing", {"models": ["gpt-4o-mini", "my-gpt-4o"]})
    assert [call["cost"] for call in run.calls()] == [pytest.approx(ONE_CALL)] * 2 + [None]
    assert run["usage"] == {"input_tokens": 3000, "output_tokens": 300, "cost": 0.00036, "unpriced_calls": 1}
    with product.signed_in() as pages:
        assert "≥ $0.00036 <small>(1 call not priced)" in pages.get(f"{run.path}/").text
        assert "≥ $0.00036" in pages.get("/", params={"text": run.id}).text
        assert "$0.00018" in pages.get(f"{run.path}/", params={"at": 2, "tab": "calls"}).text
    replayed = run.fork(2, models="strict").wait("finished")
    assert replayed["usage"] == {"input_tokens": 0, "output_tokens": 0, "cost": None, "unpriced_calls": 0}
    assert [call["cost"] for call in replayed.calls()] == [None, None]


def test_a_total_is_the_sum_of_its_calls_on_either_side_of_a_tier(product):
    run = product.finished("comparing", {"models": ["gemini-2.5-pro"] * 3})
    ids = product.sql("select id from runs_call where run_id = %s and name like 'gemini%%'", run.id)
    for (key,), size in zip(ids, (1001, 200_000, 200_001), strict=True):
        product.sql("update runs_call set input_tokens = %s, created_at = %s where id = %s", size, THEN, key)
    costs = sorted(call["cost"] for call in run.calls())
    assert costs[-1] > 1.9 * costs[-2] and run.read()["usage"]["cost"] == pytest.approx(sum(costs))
