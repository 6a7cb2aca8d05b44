"""Costs through the providers' real clients. The oracle is genai-prices, given the provider's own reply."""

import genai_prices
import pytest

from tests.support import providers_stand_in as protocols
from tests.support.product import until


def by_modality(**counts):
    return [{"modality": name, "tokenCount": count} for name, count in counts.items()]


ANTHROPIC = {
    "input_tokens": 100,
    "output_tokens": 50,
    "cache_read_input_tokens": 2000,
    "cache_creation_input_tokens": 11_000,
    "cache_creation": {"ephemeral_5m_input_tokens": 1000, "ephemeral_1h_input_tokens": 10_000},
}
GEMINI_IMAGE = {
    "promptTokenCount": 268,
    "candidatesTokenCount": 1300,
    "totalTokenCount": 1568,
    "promptTokensDetails": by_modality(TEXT=10, IMAGE=258),
    "candidatesTokensDetails": by_modality(IMAGE=1290),
}
GEMINI_AUDIO = {
    "promptTokenCount": 9000,
    "cachedContentTokenCount": 5000,
    "candidatesTokenCount": 20,
    "thoughtsTokenCount": 300,
    "totalTokenCount": 9320,
    "promptTokensDetails": by_modality(TEXT=2000, AUDIO=7000),
    "cacheTokensDetails": by_modality(TEXT=1000, AUDIO=4000),
}
OPENAI_AUDIO = {
    "prompt_tokens": 500,
    "completion_tokens": 300,
    "total_tokens": 800,
    "prompt_tokens_details": {"audio_tokens": 400, "cached_tokens": 0},
    "completion_tokens_details": {"audio_tokens": 250},
}


def list_price(seller, name, usage):
    reply = {"modelVersion": name, "usageMetadata": usage} if seller == "google" else {"model": name, "usage": usage}
    flavor = "chat" if seller == "openai" else "default"
    return float(genai_prices.extract_usage(reply, provider_id=seller, api_flavor=flavor).calc_price().total_price)


@pytest.mark.parametrize(
    "calls",
    [
        [
            ("anthropic", protocols.anthropic, "anthropic", "claude-sonnet-4-5", ANTHROPIC),
            ("gemini", protocols.gemini, "google", "gemini-2.5-flash-image", GEMINI_IMAGE),
            ("openai", protocols.openai_chat, "openai", "gpt-audio", OPENAI_AUDIO),
        ],
        [("gemini", protocols.gemini, "google", "gemini-2.5-flash", GEMINI_AUDIO)],
    ],
)
def test_every_part_of_a_reply_has_its_own_price(case, calls):
    with protocols.Providers() as server:
        server.usage = {protocol: usage for _, protocol, _, _, usage in calls}
        models = [[client, name] for client, _, _, name, _ in calls]
        run = case("pricing.every_way", url=server.url, models=models).wait("finished")
    prices = [list_price(*call[2:]) for call in calls for _ in range(4)]
    assert [call["cost"] for call in run.calls()] == pytest.approx(prices)
    assert (run["usage"]["cost"], run["usage"]["unpriced_calls"]) == (pytest.approx(sum(prices)), 0)


def test_a_hit_in_langchains_cache_costs_nothing_in_any_total(product, case):
    price = pytest.approx(list_price("openai", "gpt-4o", {"prompt_tokens": 11, "completion_tokens": 7}))
    one_call = {"input_tokens": 11, "output_tokens": 7, "cost": price, "unpriced_calls": 0}
    with protocols.Providers() as server:
        run = case("pricing.cached", url=server.url).wait("finished")
        assert len(server.take()) == 1 and run["usage"] == one_call
        assert [(call["source"], call["cost"]) for call in run.calls()] == [("live", price), ("cached", None)]

        plan = {"n": 1, "check": "size(state.seen) == 2"}
        estimate = product.ask("POST", f"{run.path}/checkpoints/1/estimate", plan)
        assert (estimate["model_calls"], estimate["usage"]["unpriced_calls"]) == (4, 2)
        path = f"/experiments/{product.ask('POST', f'{run.path}/checkpoints/1/experiment', plan, 201)['id']}"
        until(lambda: product.ask("GET", path)["status"] == "finished")
        assert [product.ask("GET", path)[side]["usage"] for side in ("edited", "unedited")] == [one_call] * 2
        assert len(server.take()) == 2

    replayed = run.fork(1, models="strict").wait("finished")
    assert replayed["departure"] is None and replayed["usage"]["cost"] is None
    own = product.ask("GET", f"/compare?a={run.id}&b={replayed.id}")["a"]["own"]
    assert (own["usage"], own["model_calls"], own["not_live"]) == (one_call, 2, 1)
    exported = product.ask("GET", f"{run.path}/export?format=json")["runs"][0]["usage"]
    assert (exported["input_tokens"], exported["output_tokens"]) == (11, 7)
    with product.signed_in() as pages:
        assert "≥" not in pages.get(f"{run.path}/").text + pages.get("/", params={"text": run.id}).text
