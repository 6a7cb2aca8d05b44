"""Finding the deciding step of real agents. The model errs only in the run itself, so no result is left to chance."""

import re

from playwright.sync_api import expect

from tests.support.bisects import LIVE, check_for, ended, ledger_run, slipped_at, start, unlucky_run
from tests.support.pages import press, row, text_of
from tests.support.product import Run, replace


def page_of(product, found):
    with product.signed_in() as pages:
        return text_of(pages.get(f"/bisects/{found['id']}/"))


def test_it_names_the_step_in_which_a_code_agents_model_erred(product, tmp_path):
    run = unlucky_run(product, tmp_path, "code")
    found = ended(product, start(run, check_for("code"), unrecorded=LIVE))
    slip = slipped_at(run)
    assert (found["status"], found["finding"], found["checkpoint"]) == ("finished", "step", slip)
    assert run.checkpoints()[found["step"]]["ran"] == ["think"] and found["confidence"] >= 0.97
    assert all(it["rate"] == (it["checkpoint"] <= slip) for it in found["points"])
    passing = Run(product, {"id": found["passing_fork"]}).read()
    assert (passing["parent"]["checkpoint"], passing.output) == (slip, "sum=30")

    assert [it["id"] for it in product.items(f"/bisects?run={run.id}")] == [found["id"]]
    assert product.items(f"/experiments?run={run.id}") == []
    product.ask("POST", f"/bisects/{found['id']}/cancel", expect=409)
    product.ask("DELETE", f"/bisects/{found['id']}", expect=204)
    product.ask("GET", passing.path, expect=404)


def test_the_pages_start_a_search_draw_it_and_open_the_step_beside_a_fork_that_passed(product, page, tmp_path):
    run = unlucky_run(product, tmp_path, "graph", fails=True)
    step = run.before("fetch", 1)
    page.goto(f"/runs/{run.id}/")
    watching = page.context.new_page()
    watching.goto(page.url)
    press(page, "Find the deciding step")
    page.get_by_label("Most forks").fill("2")
    expect(page.locator("#bisect-estimate")).to_contain_text("This budget will probably end first")
    page.get_by_label("Most forks").fill("40")
    page.get_by_role("radio", name="an expression is true").check()
    page.get_by_label("Expression", exact=True).fill("true")
    page.get_by_label("Rule for all other calls").select_option("live")
    press(page, "Start the search")

    expect(page.locator("#finding h2")).to_have_text(f"Step {step} decided it.")
    expect(row(watching, step).locator(".decided")).to_be_visible()
    expect(row(watching, step).locator(".odds")).to_contain_text("0/")
    press(watching, "Find the deciding step")
    expect(watching.get_by_label("Rule for all other calls")).to_have_value("live")
    expect(watching.locator(".for-real")).to_contain_text("every call that has no rule", use_inner_text=True)
    watching.get_by_label("Rule for all other calls").select_option("stop")
    expect(watching.locator(".for-real")).to_be_hidden()
    watching.keyboard.press("Escape")
    watching.get_by_role("link", name="Compare with a fork that passed").click()
    expect(watching.get_by_role("region", name="The chosen row")).to_contain_text(re.compile(r"entry\s*A\s*99\s*B\s*1"))

    page.context.clear_cookies()  # what one person let run for real is not another's default
    page.goto(product.link)
    page.goto(f"/runs/{run.id}/")
    press(page, "Find the deciding step")
    expect(page.get_by_label("Rule for all other calls")).to_have_value("nearest")
    page.get_by_label("Most forks").fill("2")
    page.get_by_role("radio", name="an expression is true").check()
    page.get_by_label("Expression", exact=True).fill("true")
    page.get_by_label("Rule for all other calls").select_option("stub")
    page.get_by_label("Stub result for all other calls").fill('"12"')
    press(page, "Start the search")
    expect(page.locator("#finding h2")).to_be_visible()
    page.goto(f"/runs/{run.id}/")
    press(page, "Find the deciding step")
    expect(page.get_by_label("Stub result for all other calls")).to_have_value('"12"')


def test_forks_that_got_another_calls_result_do_not_show_that_it_fails_from_the_start(product, tmp_path):
    run = unlucky_run(product, tmp_path, "graph", entries=1, slip=0)
    found = ended(product, start(run, check_for("graph", 1)))
    assert found["finding"] == "range" and found["range"]["first"] <= slipped_at(run) <= found["range"]["last"]
    assert "search again and let the tool run for real" in page_of(product, found)


def test_a_run_that_fails_from_the_start_has_no_deciding_step(product):
    run = ledger_run(product, "graph", 1, 0, chance=1)
    found = ended(product, start(run, check_for("graph", 1)))
    assert (found["finding"], found["checkpoint"], found["range"]) == ("start", None, None)
    assert "the prompt, the code, the input or a recorded tool result" in page_of(product, found)


def test_a_failure_that_does_not_repeat_blames_no_step(product, tmp_path):
    run = unlucky_run(product, tmp_path, "graph", 1, -1, flaky=True)
    found = ended(product, start(run, "true"))
    assert (run["status"], found["finding"], found["checkpoint"]) == ("failed", "not_repeated", None)


def test_parallel_branches_that_call_models_are_one_step(product, tmp_path):
    run = unlucky_run(product, tmp_path, "twins", 1, 0)
    found = ended(product, start(run, check_for("twins", 1), unrecorded=LIVE))
    assert (found["checkpoint"], found["step"]) == (run.before("hasty"), len(run.checkpoints()) - 1)
    assert "several branches side by side" in page_of(product, found)


def test_it_keeps_within_its_budget_and_then_gives_a_range(product, tmp_path):
    run, check = unlucky_run(product, tmp_path, "graph"), check_for("graph")
    found = ended(product, start(run, check, budget={"forks": 2}))
    assert (found["finding"], found["limit"], found["checkpoint"]) == ("range", "forks", None)
    assert sum(len(it["forks"]) for it in found["points"]) == 2
    assert found["range"]["first"] <= slipped_at(run) <= found["range"]["last"]

    whole = run["usage"]["cost"]
    found = ended(product, start(run, check, budget={"dollars": 1.5 * whole}, unrecorded={"read": "stop"}))
    assert (found["finding"], found["limit"]) == ("range", "dollars") and 0 < found["usage"]["cost"] <= 1.5 * whole
    stopped = [fork for it in found["points"] for fork in it["forks"] if fork["outcome"] == "stopped"]
    assert stopped and all(fork["passed"] is None for fork in stopped)
    assert "more than the whole budget" in start(run, check, 422, budget={"dollars": whole / 2})["detail"]


def test_it_refuses_what_has_no_answer_and_searches_an_edited_fork_from_its_edit(product, tmp_path):
    run = unlucky_run(product, tmp_path, "graph")
    assert "This run passes the check" in start(run, "true", 422)["detail"]
    assert "Did you mean 'answer'" in start(run, "output.anser == 1", 422)["detail"]
    assert "whole number from 1" in start(run, "false", 422, budget={"forks": True})["detail"]
    at = run.before("choose", 2)
    paused = run.fork(at, paused=True)
    assert "This run is paused" in start(paused, "false", 409)["detail"]

    edited = run.fork(at, replace("/seen", "amount=1 amount=2")).wait("finished")
    firsts = [it.do("resume").wait("finished") if it is paused else it for it in (paused, edited)]
    assert [product.ask("POST", f"{it.path}/bisect/estimate", {})["first"] for it in firsts] == [0, at]
