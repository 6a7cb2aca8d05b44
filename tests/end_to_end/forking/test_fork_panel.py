"""The fork panel's three answers, in Chromium."""

import json

from playwright.sync_api import expect

from tests.support.pages import edit, opened_run, press, row, start_fork, text_of, value_at


def test_a_pending_call_that_has_the_old_value_is_changed_with_one_click(page, product):
    run = product.finished("support-desk", {"messages": "Order 1042 arrived broken."})
    page.goto(f"{run.path}/")
    row(page, 7).click()
    page.locator("a[data-tab=state]").click()
    expect(page.locator(".frame")).to_have_id("shown-7-state")
    edit(page, "/order/amount", "40")
    expect(page.locator(".pending")).to_have_text("refund(order=1042, amount=120)")
    expect(page.locator("#fork-outside")).to_contain_text("Can reuse 1 recorded call of refund")
    press(page, "Change it too")
    expect(page.locator(".pending")).to_have_text("refund(order=1042, amount=40)")
    press(page, "Undo the change to messages.1.tool_calls.0.args.amount")
    expect(page.locator(".offer")).to_contain_text("The call of refund still has 120.")
    press(page, "Change it too")
    expect(page.locator(".offer")).to_have_count(0)
    start_fork(page)
    assert "sent $40" in opened_run(page, product).wait("waiting").decide("approve").wait("finished").logs()


def test_so_are_sends_and_an_agents_code(page, product, case, coder):
    page.goto(f"{case('stepping.priced', {'rate': 7}).wait('finished').path}/?at=1&tab=state")
    edit(page, "/rate", "9")
    expect(page.locator(".pending").first).to_have_text('work(model="gpt-4o", rate=7)')
    press(page, "Change it too")
    expect(page.locator(".pending").first).to_have_text('work(model="gpt-4o", rate=9)')
    start_fork(page)
    assert opened_run(page, product).wait("finished").output["trail"] == ["at 9", "at 9"]

    page.goto(f"{case('stepping.priced', {'rate': 7}, by_command=True).wait('finished').path}/?at=2&tab=state")
    edit(page, "/rate", "8")
    press(page, "Change it before it is sent")
    expect(page.locator("#fork-next")).to_contain_text("boss")
    start_fork(page)
    assert opened_run(page, product).wait("finished").output["trail"] == ["at 8", "at 8"]

    missing = []
    page.on("response", lambda response: response.status == 404 and missing.append(response.url))
    run = coder("x = 120", "if x:\n    if x:\n        final_answer(x + 120)").wait("finished")
    page.goto(f"{run.path}/?at=3&tab=state")
    edit(page, "/variables/x", "40")
    press(page, "Change it too")
    expect(page.locator(".pending")).to_contain_text("final_answer(x + 40)")
    expect(page.locator(".ace_line").last).to_contain_text("40")
    start_fork(page)
    assert (opened_run(page, product).wait("finished").output, missing) == (80, [])


def test_a_removed_call_takes_its_result_along_and_paths_stay_as_they_were_seen(page, product, case):
    run = case("asking.tools", {"messages": ["hi"]}).wait("finished")
    page.goto(f"{run.path}/?at=4&tab=state")
    value_at(page, "/messages/1").locator("[data-act=remove]").first.click()
    edit(page, "/messages/3/content", "Bye.")
    expect(page.locator("#preview ins")).to_have_text('"Bye."')
    press(page, "Remove it too")
    expect(page.locator("#fork-changes .path")).to_have_text(["messages.1", "messages.3.content", "messages.2"])
    expect(page.locator("#fork-changes del").last).to_have_text("tool: refunded 120")
    start_fork(page)
    assert [it["content"] for it in opened_run(page, product).wait("finished").state(4)["messages"]] == ["hi", "Bye."]


def test_items_without_ids_keep_their_places_too(product, case):
    run = case("mapped", {"jobs": ["a", "b", "c"]}).wait("finished")
    typed = [("remove", "/jobs/0", ""), ("replace", "/jobs/1", "x"), ("add", "/jobs/-", "d")]
    edits = [{"op": op, "path": path, "text": text, "mode": "text"} for op, path, text in typed]
    with product.signed_in() as client:
        shown = text_of(
            client.post(
                f"{run.path}/preview/",
                data={"at": 2, "edits": json.dumps(edits), "config-json": json.dumps(run["config"])},
            )
        )
    assert 'jobs.0 removed "a" undo jobs.1 "b" → "x" undo jobs.3 + "d" undo Next' in shown


def test_settings_and_refused_edits_have_an_undo(page, product):
    page.goto(f"{product.finished('chat', {'messages': ['one']}).path}/?at=1&tab=state")
    press(page, "Fork from here")
    page.locator("#fork-options summary").click()
    page.fill("[name=config-json]", '{"configurable": {"tone": "warm"}}')
    page.fill("[name=overrides-json]", '[{"model": "other"}]')
    expect(page.locator(".undoable")).to_have_count(2)
    for left in (1, 0):
        page.locator(".undoable button").first.click()
        expect(page.locator(".undoable")).to_have_count(left)
    edit(page, "/messages/0/content", "two")
    page.get_by_label("JSON", exact=True).check()
    page.get_by_label("New value for /messages/0/content").fill("{broken")
    press(page.locator("#unchecked"), "undo")
    expect(page.locator("#fork-changes")).to_contain_text("None yet")


def test_a_variable_that_could_not_be_saved_is_named(page, case):
    run = case("outside_state.lazy_connection", {"trail": []}).wait("finished")
    page.goto(f"{run.path}/?at=2&tab=state")
    edit(page, "/trail/0", "other")
    expect(page.locator("dt:text('Not restored') + dd")).to_contain_text("outside_state._connection Connection")
