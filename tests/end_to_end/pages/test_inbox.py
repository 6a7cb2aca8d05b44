"""The inbox, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.pages import HOSTILE, card_of, opened_run, press
from tests.support.samples import HELLO, HOLD_REFUND, ran, said


@pytest.fixture
def held(case, page):
    """Opens the inbox on a phone, and then starts a run that needs it."""
    page.set_viewport_size({"width": 390, "height": 800})

    def start(**settings):
        page.goto("/approvals/")
        run = case("asking.tools", HELLO, HOLD_REFUND, **settings).wait("waiting")
        return run, card_of(page, run)

    return start


@pytest.fixture(autouse=True)
def empty_inbox(product):
    for run in product.items("/runs?status=waiting"):
        product.send("POST", f"/runs/{run['id']}/cancel")


def test_an_approval_arrives_by_itself_and_is_approved(page, held):
    run, card = held(calls=[("refund", {"amount": 120, "orders": [1042], "note": HOSTILE})])
    expect(card).to_contain_text("Run refund?")
    expect(card).to_contain_text(HOSTILE)
    expect(page).to_have_title(re.compile(r"^\(1\) "))
    assert page.evaluate("document.documentElement.scrollWidth") <= 390 and not page.locator("#injected").count()
    press(card, "Approve")
    expect(card).to_contain_text("approved by owner")
    expect(page).to_have_title(re.compile("^Approvals"))
    assert "refunded 120" in said(run)


def test_an_edit_is_typed_and_a_wrong_one_keeps_what_was_typed(case, held):
    run, card = held()
    press(card, "Edit")
    card.get_by_label("amount").fill("forty")
    card.get_by_role("textbox", name="orders, item 1").fill("1")
    press(card, "Add an item to orders")
    card.get_by_role("textbox", name="orders, item 2").fill("2")
    press(card, "Approve with edits")
    expect(card.get_by_role("alert")).to_contain_text("amount must be a number")
    expect(card_of(card.page, case("asking.tools", HELLO, HOLD_REFUND).wait("waiting"))).to_be_visible()
    expect(card.get_by_role("textbox", name="orders, item 2")).to_have_value("2")
    card.get_by_label("amount").fill("40.5")
    press(card, "Approve with edits")
    expect(card).to_contain_text("edited by owner")
    assert ran(run.wait("finished")) == ["refund 40.5 [1, 2]"]


@pytest.mark.parametrize(
    ("decision", "field", "button", "past"),
    [("Reject", "Reason", "Reject", "rejected"), ("Type a result", "The result", "Send this result", "answered")],
)
def test_the_agent_reads_a_reason_or_a_response(page, held, decision, field, button, past):
    run, card = held()
    press(card, decision)
    card.get_by_role("textbox", name=field).fill("Typed by a person.")
    press(card, button)
    expect(card).to_contain_text(f"{past} by owner")
    assert "Typed by a person." in said(run) and ran(run) == []
    page.get_by_role("link", name="Past decisions").click()
    expect(page.locator(".approval").first).to_contain_text("Typed by a person.")


def test_of_two_people_deciding_at_once_the_second_is_told_who_and_what(page, held):
    run, card = held()
    other = page.context.new_page()
    other.route_web_socket(re.compile("/ws/"), lambda socket: None)  # so the first decision has not reached it yet
    other.goto("/approvals/")
    late = card_of(other, run)
    press(card, "Reject")
    card.get_by_label("Reason").fill("Too much.")
    press(card, "Reject")
    expect(card).to_contain_text("rejected by owner")
    press(late, "Approve")
    expect(late.get_by_role("alert")).to_contain_text("owner chose to reject (Too much.)")
    assert ran(run.wait("finished")) == []


def test_a_hold_is_set_in_the_start_form_and_a_past_decision_is_forked(page, product):
    product.finished("support-desk", {"messages": ["Order 1042 arrived broken"]})  # the form starts from the last run
    page.goto("/agents/?agent=support-desk")
    page.get_by_text("Hold for approval").click()
    page.get_by_role("group", name="tools").get_by_label("refund", exact=True).check()
    press(page, "Start run")
    run = opened_run(page, product).wait("waiting")
    press(card_of(page, run), "Approve")
    expect(page.locator("#outcome")).to_be_visible()  # until then, new rows move the timeline under a click
    page.locator("[data-checkpoint]", has_text="approved").click()
    page.locator("a[data-tab=approvals]").click()
    press(page, "Fork and decide again")
    page.wait_for_url(lambda url: run.id not in url)
    card = card_of(page, opened_run(page, product).wait("waiting"))
    expect(card).to_contain_text(re.compile(r"In the original,\s+approved by owner"))
    product.finished("support-desk", {"messages": ["Order 1042 arrived broken"]})  # the form remembers the last holds
