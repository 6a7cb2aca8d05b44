"""What calls and runs cost."""

import datetime

import pytest

THEN = datetime.datetime(2025, 11, 1, tzinfo=datetime.UTC)
ONE_CALL = (600 * 0.15 + 400 * 0.075 + 100 * 0.6) / 1e6  # gpt-4o-mini's list prices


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
