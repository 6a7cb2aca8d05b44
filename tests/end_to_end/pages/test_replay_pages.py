"""Replay from the fork panel, in Chromium."""

from playwright.sync_api import expect

from tests.support.pages import opened_run, row, start_fork, value_at
from tests.support.samples import ran


def test_the_panel_lists_what_may_happen_again_with_a_choice_for_each(page, case, product):
    run = case("replaying.stamps", {"trail": ["a@b"]}).wait("finished")
    page.goto(f"{run.path}/?at=1")
    page.get_by_role("button", name="Fork from here").click()
    expect(page.locator("#by-tool")).to_contain_text('mail(to="a@b")')
    page.locator("#fork-options summary").click()
    page.get_by_label("Choice for mail").select_option("stub")
    page.get_by_label("Stub result for mail").press_sequentially("not sent")
    page.get_by_label("Hold z").check()
    page.reload()
    expect(page.get_by_label("Stub result for mail")).to_have_value("not sent")
    start_fork(page)
    fork = opened_run(page, product).wait("waiting")
    expect(row(page, 3).locator(".tag")).to_have_text(["recorded", "stub"])
    assert ran(fork) == ["a"] and fork.decide("approve").wait("finished").output["trail"][-2] == "not sent"


def test_a_result_is_edited_and_the_strict_fork_shows_where_it_leaves_the_recording(page, case, product):
    run = case("asking.tools", {"messages": ["hi"]}).wait("finished")
    page.goto(f"{run.path}/?at=3&tab=calls")
    value_at(page, f"#{run.calls()[1]['id']}/content").locator("[data-act=edit]").first.click()
    page.get_by_label("New value for the result/content").fill("declined")
    expect(page.locator("#preview ins")).to_have_text('"declined"')
    expect(page.locator("#fork-at")).to_have_text("2")
    page.locator("#fork-options summary").click()
    page.get_by_role("button", name="Strict replay").click()
    expect(page.get_by_label("Allow the network")).to_be_visible()
    start_fork(page)
    expect(page.locator("#departure")).to_contain_text("now: declined")
    expect(row(page, 3)).to_contain_text("differs")
    expect(page.locator(".approval")).to_contain_text("Call fake chat for real?")
    assert ran(opened_run(page, product).do("cancel")) == []
