"""An approver's answer means what they meant, and they can read all that it rests on."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.pages import box, card_of, press, radio, text_of
from tests.support.product import replace
from tests.support.samples import HELLO, SHIP, TRAIL, said

DESK = "Order 2077 arrived broken. I would like my money back, since the top of the desk has split in two."


@pytest.fixture
def opened(page):
    """Shows a run's first approval on a phone. A run that the test leaves waiting is cancelled."""
    runs = []
    page.set_viewport_size({"width": 390, "height": 800})

    def show(run):
        runs.append(run.wait("waiting"))
        page.goto(f"/approvals/{run.questions()[0]['id']}/")
        return card_of(page, run)

    yield show
    for run in runs:
        run.product.send("POST", f"{run.path}/cancel")


def test_typing_false_deletes_nothing(case, opened):
    card = opened(run := case("meaning.deleting", TRAIL))
    expect(radio(card, "Yes or no")).to_be_checked()
    expect(card.get_by_role("textbox")).to_have_count(0)
    radio(card, "Text").check()
    expect(radio(card, "Yes")).to_have_count(0)
    box(card, "Your answer").fill("false")
    expect(card.locator(".sending pre")).to_have_text('"false"')
    press(card, "Respond")
    expect(card.get_by_role("alert")).to_contain_text("only text")
    radio(card, "Yes or no").check()
    radio(card, "No").check()
    expect(card.locator(".sending pre")).to_have_text("false")
    press(card, "Respond")
    expect(card).to_contain_text("answered by owner")
    assert run.wait("finished").output == {"trail": ["kept"]}


def test_a_refused_answer_says_what_is_wrong_once(case, opened):
    card = opened(case("meaning.asking", TRAIL, question="How many seats?"))
    box(card, "Your answer").fill("1,200")
    expect(card.locator(".sending")).to_contain_text("must be a number")
    press(card, "Respond")
    expect(card.get_by_role("alert")).to_contain_text("must be a number")
    expect(card.get_by_text("must be a number").filter(visible=True)).to_have_count(1)
    box(card, "Your answer").fill("1200")
    expect(card.locator(".sending pre")).to_be_visible()


def test_a_missing_choice_marks_both_options_and_not_yes_alone(case, opened):
    card = opened(case("meaning.deleting", TRAIL))
    press(card, "Respond")
    expect(card.locator("[aria-invalid]").get_by_role("radio")).to_have_count(2)
    radio(card, "No").check()
    expect(card.locator("[aria-invalid]")).to_have_count(0)


def test_text_that_reads_as_yes_goes_once_chosen_and_the_trail_tells_it_from_true(case, opened, page, product):
    card = opened(as_text := case("meaning.asking", TRAIL, question="What is the flag called?"))
    box(card, "Your answer").fill("true")
    card.get_by_label("Send “true” as text").check()
    press(card, "Respond")
    expect(card.locator(".outcome pre")).to_have_text('"true" (text)')
    as_yes = case("meaning.deleting", TRAIL).wait("waiting").answer(True)
    assert as_text.wait("finished").output == {"trail": ["true"]}
    for run, shown, exported in (
        (as_text, '"true" (text)', '"answer": "true"'),
        (as_yes, "true (yes)", '"answer": true'),
    ):
        page.goto("/approvals/audit/")
        expect(page.locator(".approval", has=page.locator(f'[href*="{run.id}"]')).locator(".outcome pre")).to_have_text(
            shown
        )
        assert exported in page.request.get(f"/approvals/audit/export/?run={run.id}").text()


def test_the_server_refuses_doubtful_text_and_a_form_that_names_no_kind(case, owner):
    run = case("meaning.deleting", TRAIL).wait("waiting")
    path = f"/approvals/{run.questions()[0]['id']}/"
    for form in (
        {"kind": "text", "text": " False. "},
        {"kind": "text", "text": "no", "as-text": "text yes"},
        {"kind": "yes-no", "text": "no"},
        {"field-0": "false"},
    ):
        assert owner.submit(path, decision="respond", **form).status_code == 422
    assert "false" in owner.submit(f"{path}form/", decision="respond", kind="json", json="false").text
    assert run.decide("respond", value="false").wait("finished").output == {"trail": ["deleted"]}  # the API is typed


def test_a_later_turn_of_the_support_desk_shows_its_own_request_and_yes_refunds(product, opened, page):
    run = product.finished("support-desk", {"messages": ["Hello, are you open?"]})
    card = opened(run.do("continue", {"input": {"messages": [{"role": "user", "content": DESK}]}}))
    expect(card.locator(".request p")).to_have_text(DESK)
    expect(card).not_to_contain_text("are you open")
    assert card.locator(".request p").evaluate("it => it.scrollWidth <= it.clientWidth && it.clientHeight > 30")
    radio(card, "Yes").check()
    press(card, "Respond")
    expect(card).to_contain_text("answered by owner")
    assert "Refunded $650" in said(run)

    fork = run.fork(run.before("decide", 1), replace("/order/amount", 600), tools="live")
    expect(opened(fork).locator(".request p")).to_contain_text(re.compile(f"{DESK}.*edited in a fork.*600", re.S))
    for it in (fork, run):
        product.send("DELETE", it.path)
    page.goto("/approvals/audit/")
    expect(page.locator(".approval", has_text="Its run was deleted").first).to_contain_text(DESK)
    assert [line["request"] for line in product.items(f"/audit?run={run.id}")] == [DESK]


def test_lists_and_objects_are_edited_field_by_field(case, opened):
    card = opened(run := case("meaning.reviewed", HELLO, calls=[("ship", {**SHIP, "note": " two\r\nlines "})]))
    press(card, "Edit")
    expect(box(card, "street required")).to_have_value("1 High St")
    box(card, "orders, item 2").fill("1,200")
    press(card, "Approve with edits")
    expect(card.get_by_role("alert")).to_have_text(
        "orders, item 2 must be a whole number, such as 1200. Leave out commas and spaces."
    )
    expect(box(card, "orders, item 2")).to_have_attribute("aria-invalid", "true")
    press(card, "Remove orders, item 1")
    box(card, "orders, item 1").fill("1200")
    press(card, "Add an item to orders")
    box(card, "orders, item 2").fill("50")
    box(card, "orders, item 2").press("Enter")  # sends nothing
    press(card, "Add an item to parcels")
    expect(box(card, "contents").nth(1)).to_be_focused()
    expect(card.locator(".sending")).to_contain_text("parcels, item 2, contents is required")
    box(card, "contents").nth(1).fill("desk")
    box(card, "weight").nth(1).fill("45")
    expect(card.locator(".sending")).to_contain_text("parcels, item 2, weight must be at most 30.")
    box(card, "weight").nth(1).fill("25.5")
    press(card, "Add bill to")
    box(card, "street").nth(1).fill("2 Low St")
    expect(card.locator(".sending pre")).to_contain_text("2 Low St")
    shown = card.locator(".sending pre").text_content()
    assert card.page.evaluate("document.documentElement.scrollWidth") <= 390
    press(card, "Approve with edits")
    expect(card).to_contain_text("edited by owner")
    parcels = [*SHIP["parcels"], {"contents": "desk", "weight": 25.5}]
    wanted = {
        **SHIP,
        "orders": [1200, 50],
        "parcels": parcels,
        "note": " two\r\nlines ",
        "bill_to": {"street": "2 Low St"},
    }
    (line,) = run.product.items(f"/audit?run={run.id}")
    assert json.dumps(line["answer"]) == json.dumps(json.loads(shown)) == json.dumps(wanted)
    assert "[[1200, 50], Address(street='1 High St'" in said(run)


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_the_middlewares_cards_have_no_dump_and_belong_together(case, opened, page, mode):
    card = opened(run := case("meaning.reviewed", HELLO, mode=mode, calls=[("ship", SHIP), ("query", {"sql": "a"})]))
    assert [it["description"] for it in run.questions()] == ["Tool execution requires approval"] * 2
    expect(card).to_contain_text(re.compile(r"1 of 2 asked together.*2 still wait", re.S))
    press(card, "Approve")
    expect(card).to_contain_text("1 still waits")
    expect(opened(run)).to_contain_text("2 of 2 asked together")


def test_questions_that_follow_each_other_are_not_together(case, owner):
    run = case("asking.shrinking", TRAIL).wait("waiting").answer(False).wait("waiting")
    for approval in run.product.items(f"/approvals?run={run.id}"):
        assert "asked together" not in owner.get(f"/approvals/{approval['id']}/").text
    run.do("cancel")


@pytest.mark.parametrize("lines", [300, 3000])
def test_the_last_line_of_long_code_is_read_before_and_after_the_decision(case, owner, lines):
    sql, request = "select 1;\n" * lines + "drop table users;", "Tidy up. " * lines + "Keep the users."
    run = case("meaning.reviewed", {"messages": [request]}, calls=[("query", {"sql": sql})]).wait("waiting")
    key = run.questions()[0]["id"]
    before = text_of(owner.get(f"/approvals/{key}/"))
    assert "drop table users;" in before and "Keep the users." in before
    run.decide("edit", value={"sql": f"{sql}\ndrop table orders;"}).wait("finished")
    assert "drop table orders;" in text_of(owner.get(f"/approvals/{key}/"))
    listed = owner.get("/approvals/audit/")
    assert (f"/approvals/audit/{key}/" in listed.text) == (lines == 3000)
    after = text_of(listed if lines == 300 else owner.get(f"/approvals/audit/{key}/"))
    assert all(words in after for words in ("drop table users;", "drop table orders;", "Keep the users."))


@pytest.mark.parametrize("is_told_at_once", [True, False])
def test_someone_whose_edit_lost_a_race_is_told_that_it_went_unused(case, opened, page, is_told_at_once):
    if not is_told_at_once:
        page.route_web_socket(re.compile("/ws/"), lambda socket: None)
    card = opened(run := case("meaning.reviewed", HELLO, calls=[("query", {"sql": "drop all"})]))
    press(card, "Edit")
    box(card, "sql").fill("drop nothing")
    run.decide("approve")
    if not is_told_at_once:
        press(card, "Approve with edits")
    expect(card.get_by_role("alert")).to_contain_text("Your edit was not used")
    expect(card).to_contain_text("approved by owner" if is_told_at_once else "owner chose to approve")


def test_an_unused_edit_is_reported_on_the_runs_page_too_where_its_card_goes(case, page):
    run = case("meaning.reviewed", HELLO, calls=[("query", {"sql": "drop all"})]).wait("waiting")
    page.goto(f"{run.path}/")
    card = card_of(page, run).first
    press(card, "Edit")
    box(card, "sql").fill("drop nothing")
    run.decide("approve")
    expect(page.get_by_role("alert").filter(has_text="Your edit was not used")).to_be_visible()
