"""By default a fork makes no tool call that is not in the recording, until a person says so."""

import uuid

import pytest
from playwright.sync_api import expect

from tests.support.people import join
from tests.support.product import replace
from tests.support.samples import HELLO, agent, ran

REWORDED = replace("/trail/1", "asked for by the customer")


@pytest.fixture
def tool():
    return f"refund_{uuid.uuid4().hex[:6]}"


@pytest.fixture
def refunded(case, tool):
    return case("guarding.refunds", {"trail": ["broken", "the customer asked"]}, tool=tool).wait("finished")


def allowed(product):
    return [it["tool"] for it in product.items("/allowed-tools?agent=case")]


def test_a_reworded_call_waits_and_offers_the_nearest_recorded_one(refunded, tool):
    fork = refunded.fork(0, REWORDED).wait("waiting")
    (asked,) = fork.questions()
    assert (asked["kind"], asked["tool"], ran(fork), fork["replay"]["tools"]) == ("unrecorded", tool, [], "guarded")
    assert asked["nearest"]["request"] == {"order": 1, "reason": "the customer asked"}
    assert fork.decide("reuse").wait("finished").output == refunded.output and ran(fork) == []
    assert [it["decision"] for it in fork.product.items(f"/audit?run={fork.id}")] == ["reuse"]
    assert fork.fork(0).wait("finished").output == refunded.output


def test_a_new_call_can_be_run_given_a_result_or_rejected(refunded):
    def decided(decision, **body):
        fork = refunded.fork(0, REWORDED).wait("waiting").decide(decision, **body).wait("finished")
        return fork.output["trail"][-1], ran(fork)

    assert decided("approve") == ("refunded 1 for asked for by the customer", ["refund 1 asked for by the customer"])
    assert decided("respond", value="typed") == ("typed", [])
    assert decided("reject") == (f"A person rejected the call of {refunded.calls()[0]['name']}, so it did not run.", [])
    assert len(ran(refunded.fork(0, REWORDED, tools="reuse").wait("finished"))) == 1


def test_always_is_remembered_for_the_agent_until_it_is_taken_back(refunded, product, tool):
    first, second = (refunded.fork(0, REWORDED).wait("waiting") for _ in "ab")
    assert "only with approve" in first.decide("reject", always=True, expect=422)
    first.decide("approve", always=True)
    later = refunded.fork(0, REWORDED)
    assert [len(ran(it.wait("finished"))) for it in (first, second, later)] == [1, 1, 1] and tool in allowed(product)
    assert ran(refunded.fork(0).wait("finished")) == []  # an identical call is still reused
    strict = refunded.fork(0, REWORDED, tools="strict").wait("waiting")
    assert "guarded fork" in strict.decide("approve", always=True, expect=422)
    strict.do("cancel")

    product.ask("DELETE", f"/allowed-tools?agent=case&tool={tool}", expect=204)
    refunded.fork(0, REWORDED).wait("waiting").do("cancel")
    refused = product.ask("POST", "/allowed-tools", {"agent": "case", "tool": "no such"}, 422)
    assert "has no tool 'no such'" in refused["detail"] and tool not in allowed(product)


def test_an_approver_may_approve_one_call_and_not_allow_the_tool(refunded, product, owner, tool):
    approver = join(owner, product, "guardian", "approver")
    path = f"/approvals/{refunded.fork(0, REWORDED).wait('waiting').questions()[0]['id']}"
    assert "Always run" not in approver.get(f"{path}/").text
    assert approver.api("POST", path, {"decision": "approve", "always": True}).status_code == 403
    assert approver.api("POST", path, {"decision": "approve"}).status_code == 200 and tool not in allowed(product)


def test_a_call_that_failed_asks_unless_a_retry_made_it_good(case):
    failed = case("replaying.stamps", {"trail": ["nobody"]}).wait("finished")
    fork = failed.fork(0).wait("waiting")
    assert "failed when it was recorded" in fork.questions()[0]["description"]
    assert fork.decide("reuse").wait("finished").output == failed.output and ran(fork) == ["a", "z"]
    retried = case("guarding.flaky", {"trail": []}).wait("finished")
    fork = retried.fork(0).wait("finished")
    assert (fork.output, ran(fork), ran(retried)) == (retried.output, [], ["charge", "charge"])


def test_a_call_that_the_graph_itself_asked_about_is_not_asked_about_twice(case):
    run = case("asking.middleware", HELLO, mode="batched").wait("waiting").decide("reject").wait("finished")
    assert ran(run.fork(0).wait("waiting").decide("approve").wait("finished")) == ["refund 120.0 [1042]"]


def test_generated_code_asks_for_a_new_call_and_not_for_its_final_answer(product):
    run = agent(product, {}, code=["x = stamp('a')", "final_answer(x)"]).wait("finished")
    fork = run.fork(run.before("act"), replace("/action", "x = stamp('b')")).wait("waiting")
    assert fork.decide("reuse").wait("finished").output == "stamped a" and ran(fork) == []


def test_the_timeline_the_fork_panel_and_the_agents_page(page, refunded, product, tool):
    fork = refunded.fork(0, REWORDED).wait("waiting")
    page.goto(f"{fork.path}/")
    card = page.locator("#tail .approval")
    expect(card.locator(".nearest del")).to_have_text('"the customer asked"')
    expect(card.locator(".nearest")).to_contain_text("refunded 1 for the customer asked")
    card.get_by_role("button", name="Always run this tool").click()
    expect(card).to_have_count(0)
    assert len(ran(fork.wait("finished"))) == 1

    page.goto("/agents/?agent=case")
    page.get_by_role("button", name=f"Ask again before {tool}").click()
    expect(page.get_by_text(tool, exact=True)).to_have_count(0)
    assert tool not in allowed(product)

    page.goto(f"{refunded.path}/?at=0")
    page.keyboard.press("f")
    page.locator("#fork-options summary").click()
    page.get_by_label(f"Always run {tool}").check()
    expect(page.locator("#fork-outside")).to_contain_text(tool)
    expect(page.get_by_label(f"Always run {tool}")).to_be_visible()
    page.get_by_role("button", name="Start fork").click()
    page.wait_for_url(lambda url: refunded.id not in url)
    assert tool in allowed(product)
