"""What each fork changed, and how its outcome differs from its parent's."""

import pytest

from tests.support.families import described
from tests.support.product import API_KEY, Run, add, replace

TICKET = {"messages": ["Order 1042 arrived broken. Can I get a refund?"]}


@pytest.fixture
def desk(product):
    return product.finished("support-desk", TICKET)


def test_edits_calls_and_rejections_are_named(product, desk):
    less = desk.fork(5, replace("/order/amount", 40), tools="live").wait("finished")
    assert described(product, less) == (
        "#1 order.amount 120 → 40, tools: live @5",
        "called refund(order=1042, amount=40), another answer",
    )
    refused = less.fork(5, replace("/order/amount", 30)).wait("waiting")
    assert described(product, refused) == ("#2 order.amount 40 → 30 @5", "")
    assert described(product, refused.decide("reject").wait("finished"))[1] == "refund rejected, another answer"
    stubbed = desk.fork(5, by_tool={"refund": {"stub": "no"}}, overrides=[{"options": {"temperature": 0}}]).rest()
    assert described(product, stubbed) == ('#3 temperature=0, refund stubbed: "no" @5', "another answer")
    lookup = next(it["id"] for it in desk.calls() if it["kind"] == "tool")
    spoilt = Run(product, product.ask("POST", f"{desk.path}/calls/{lookup}/fork", {"edits": [replace("", "x")]}, 201))
    assert described(product, spoilt.wait("failed")) == ('#4 result of look_up_order: 4 keys → "x" @3', "new error")


def test_forks_with_no_change_are_numbered_and_end_the_same(product, desk):
    forks = [desk.fork(4), desk.fork(4), desk.fork(0, models="strict", tools="strict"), desk.fork(5, code="recorded")]
    names = ["#1 no change @4", "#2 no change @4", "#3 strict replay @0", "#4 recorded code @5"]
    assert [described(product, it.wait("finished")) for it in forks] == [(name, "same outcome") for name in names]
    product.ask("DELETE", desk.path, expect=204)
    assert described(product, forks[0]) == ("#1 no change @4", "")


def test_the_same_is_not_claimed_where_it_is_not_known(product, case):
    unsaved = case("unsaveable").wait("finished")
    assert described(product, unsaved.fork(1).wait("finished"))[1] == ""
    long = "x" * 100_000
    run = product.finished("chat", {"messages": [long]})
    late = run.fork(1, replace("/messages/0/content", f"{long}y")).wait("finished")
    assert described(product, late) == ("#1 messages.0.content changed @1", "another answer")
    product.sql("update runs_run set sees_world = false where id = %s", run.id)
    assert described(product, run.fork(1).wait("finished"))[1] == "same answer"


def test_a_fork_whose_values_have_gone_is_still_listed(product):
    run = product.finished("chat", {"messages": ["one"]})
    fork = run.fork(1, replace("/messages/0/content", "two")).wait("finished")
    product.sql("update runs_run set output = %s where id = %s", f'{{"#":"{"0" * 32}"}}', run.id)
    assert described(product, fork) == ('#1 content="two" @1', "")
    for it in (fork, run):
        product.ask("DELETE", it.path, expect=204)


def test_routing_errors_and_other_outputs(product, case):
    run = case("routed", {"value": 20}).wait("finished")
    routed = run.fork(run.before("high"), replace("/value", 5), reroute=True).wait("finished")
    name, ending = described(product, routed)
    assert "value 20 → 5, routed to " in name and "low" in name and ending == 'seen "high" → "low"'
    kept = run.fork(run.before("high"), replace("/value", 5)).wait("finished")
    assert described(product, kept)[1] == "output differs only where edited"
    failed = case("noisy", {"other": 0}).wait("failed")
    forks = [failed.fork(failed.before("divide"), replace("/other", it)).rest() for it in (0, "a", 2)]
    assert [described(product, it)[1] for it in forks] == ["same error", "another error", "no error"]


def test_a_fork_is_compared_with_the_same_turn_of_its_parent(product):
    run = product.finished("chat", {"messages": ["one"]})
    end = run.checkpoints()[-1]["number"]
    run.do("continue", {"input": {"messages": ["two"]}}).wait("finished")
    again = run.fork(1).wait("finished")
    assert described(product, again)[1] == "same answer"
    again.do("continue", {"input": {"messages": ["three"]}}).wait("finished")
    assert described(product, again) == ('#1 later asked "three" @1', "another answer")
    later = run.fork(end + 2).wait("finished").do("continue", {"input": {"messages": ["four"]}}).wait("finished")
    assert described(product, later) == (f'#2 later asked "four" @{end + 2}', "1 more turn")


def test_settings_are_named_and_no_secret_shows(product, case):
    typed = "typed-into-the-fork-0123456789"
    run = case("settings_seen", user="u1").wait("finished")
    fork = run.fork(1, add("/value", f"use {API_KEY}"), config={"user": "u2", "api_key": typed}).wait("finished")
    assert described(product, fork)[0] == (
        '#1 value + "use [secret SERVICE_API_KEY]", config.user "u1" → "u2", config.api_key + "••••••••" @1'
    )
    with product.signed_in() as pages:
        shown = pages.get("/", params={"text": fork.id}).text + pages.get("/compare/", params={"a": fork.id}).text
    assert "config.user" in shown and not any(it in shown for it in (typed[:12], API_KEY[:12], "sealed:"))
