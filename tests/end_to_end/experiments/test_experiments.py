"""Did my edit help?"""

import pytest
from playwright.sync_api import expect

from tests.support.experiments import ONE_CALL, drawn, start, when
from tests.support.product import Run, replace, until

BONUS = replace("/bonus", 1)


def counts(found, *sides):
    totals = {name: sum(found[side]["counts"][name] for side in sides) for name in found["edited"]["counts"]}
    return {name: count for name, count in totals.items() if count}


def test_an_edit_that_helps_is_found_from_the_fork_panel(product, page, tmp_path):
    run = drawn(product, sent=str(tmp_path / "sent"))
    page.goto(f"{run.path}/?at=2&tab=state")
    page.click("""[data-path='"/bonus"'] [data-act=edit]""")
    page.locator(".editor textarea:visible").fill("1")
    expect(page.locator("#preview ins")).to_have_text("1.0")
    page.click("#open-experiment")
    page.fill("#experiment-form [name=n]", "4")
    expect(page.locator("#estimate")).to_contain_text("$0.0014 for 8 forks")
    page.fill("#experiment-form [name=check]", "outptu.score >= 1")
    page.click("#start-experiment")
    expect(page.locator("#experiment-form [data-error]")).to_contain_text("column 1")
    page.fill("#experiment-form [name=check]", "output.score >= 1")
    page.click("#start-experiment")
    expect(page.locator("#experiment #status")).to_have_text("finished")
    expect(page.locator("#finding")).to_contain_text("The edit helped. Fisher's exact test, two-sided: p = 0.029")
    expect(page.locator("#variant-1-figures .rate")).to_contain_text("4 of 4 · 51–100%")

    (found,) = product.items(f"/experiments?run={run.id}")
    assert found["unedited"]["rate"] == 0 and found["unedited"]["usage"]["cost"] == pytest.approx(4 * ONE_CALL)
    forks = product.items(f"/runs?experiment={found['id']}")
    assert len({fork["output"]["drawn"] for fork in forks}) == 8
    assert (tmp_path / "sent").read_text() == "ann\n"
    assert not {fork["id"] for fork in forks} & {listed["id"] for listed in product.items("/runs?agent=comparing")}
    page.goto(f"{run.path}/")
    expect(page.locator("#family .branch")).to_have_count(2)
    product.ask("DELETE", run.path, expect=204)
    assert {fork["id"] for fork in forks} <= {listed["id"] for listed in product.items("/runs?agent=comparing")}
    page.goto(f"/experiments/{found['id']}/")
    expect(page.locator("h1")).to_contain_text("a deleted run")
    expect(page.locator("#variant-1-figures .rate")).to_contain_text("4 of 4")
    product.ask("DELETE", f"/experiments/{found['id']}", expect=204)
    assert product.sql("select count(*) from runs_run where family = %s", run.id) == [(0,)]


def test_a_tool_runs_only_if_chosen_and_waiting_forks_stay_out_of_the_inbox(product, tmp_path):
    run = drawn(product, sent=str(tmp_path / "sent"))
    waiting = when(product, start(run, 1, by_tool={"send": "ask"}), lambda it: it["edited"]["counts"]["waiting"])
    assert waiting["edited"]["rate"] is None and waiting["verdict"] == "open"
    (question,) = Run(product, {"id": waiting["edited"]["forks"][0]["run"]}).questions()
    with product.signed_in() as pages:
        assert question["id"] not in pages.get("/approvals/").text
    product.ask("POST", f"/experiments/{waiting['id']}/cancel")
    assert product.ask("GET", f"/approvals/{question['id']}")["status"] == "withdrawn"
    assert (tmp_path / "sent").read_text() == "ann\n"
    when(product, start(run, 1, replace("/to", "bob"), by_tool={"send": "live"}))
    assert sorted((tmp_path / "sent").read_text().split()) == ["ann", "ann", "bob"]


def test_failures_count_as_not_passed_and_one_request_cancels_the_rest(product, tmp_path):
    run = drawn(product, queue=str(tmp_path), fates=["", "", "fail", "forget", *["hang"] * 20])
    started = start(run, 10, check="state.score >= 0")
    when(product, started, lambda it: counts(it, "edited", "unedited").keys() >= {"passed", "failed", "check_error"})
    found = product.ask("POST", f"/experiments/{started['id']}/cancel")
    assert counts(found, "edited", "unedited") == {"passed": 1, "failed": 1, "check_error": 1, "cancelled": 17}
    for side in ("edited", "unedited"):
        judged = 10 - found[side]["counts"]["cancelled"] - found[side]["counts"]["check_error"]
        assert found[side]["rate"] == (found[side]["counts"]["passed"] / judged if judged else None)
    assert (found["status"], found["verdict"]) == ("cancelled", "unchecked")
    assert {it["status"] for it in product.items(f"/runs?experiment={found['id']}")} <= {
        "finished",
        "failed",
        "cancelled",
    }
    product.ask("POST", f"/experiments/{started['id']}/cancel", expect=409)


def test_the_edit_can_be_to_a_models_reply(product):
    run = drawn(product)
    found = when(product, start(run, 1, replace("/content", "7"), call=run.calls()[1]["id"], check="output.score == 7"))
    assert (counts(found, "edited"), counts(found, "unedited")) == ({"passed": 1}, {"missed": 1})


def test_a_wrong_experiment_is_refused_and_stores_nothing(product):
    run = drawn(product)
    assert start(run, 50, BONUS, route="estimate", expect=200)["usage"]["cost"] == pytest.approx(100 * ONE_CALL)
    assert "1 to 50" in start(run, 51, expect=422)["detail"]
    assert "takes no 'tools'" in start(run, 2, tools="live", expect=422)["detail"]
    assert "column" in start(run, 2, check="output.score >", expect=422)["detail"]
    assert "/nowhere" in start(run, 2, replace("/nowhere/x", 1), expect=422)["detail"]
    assert "Nothing runs after" in start(run, 2, at=4, expect=422)["detail"]
    assert product.items(f"/experiments?run={run.id}") == []


def test_a_check_is_tried_on_the_run_first_and_its_errors_are_never_a_comparison(product, page):
    run = drawn(product)
    assert "Did you mean 'score'?" in start(run, 5, BONUS, check="output.scroe >= 1", expect=422)["detail"]
    assert "not true or false" in start(run, 5, BONUS, check="output.score", expect=422)["detail"]
    page.goto(f"{run.path}/?at=2&tab=state")
    page.click("""[data-path='"/bonus"'] [data-act=edit]""")
    page.locator(".editor textarea:visible").fill("1")
    expect(page.locator("#preview ins")).to_have_text("1.0")
    page.click("#open-experiment")
    plan, late = page.locator("#experiment-form [hx-target='#experiment-plan']").get_attribute("hx-post"), []
    page.route(f"**{plan}", lambda route: late.append(route))
    page.fill("#experiment-form [name=check]", "output.scroe >= 1")
    page.click("#start-experiment")
    error = page.locator("#experiment-form [data-error]")
    expect(error).to_contain_text("The check names scroe")
    assert product.items(f"/experiments?run={run.id}") == []

    until(lambda: page.title() and late, "the request for the estimate")[0].fulfill(body="A late estimate")
    expect(page.locator("#experiment-plan")).to_have_text("A late estimate")
    expect(page.locator("#experiment-form [name=despite_error]")).to_be_visible()
    page.unroute(f"**{plan}")
    page.fill("#experiment-form [name=check]", "output.score >= 1")
    expect(error).to_be_hidden()

    page.goto(f"/experiments/{start(run, 10, BONUS, check='output.scroe >= 1', despite_error=True)['id']}/")
    expect(page.locator("#finding h2")).to_contain_text("The check gave errors, so the sides cannot be compared")
    found = when(product, product.items(f"/experiments?run={run.id}")[0])
    assert (found["status"], found["verdict"], found["p_value"]) == ("failed", "unchecked", None)
    assert found["edited"]["rate"] is None and counts(found, "edited", "unedited")["cancelled"]


def test_sides_on_which_every_fork_failed_are_not_compared(product, tmp_path):
    found = when(product, start(drawn(product, queue=str(tmp_path), fates=["", "fail", "fail"]), 1))
    assert (found["verdict"], found["p_value"]) == ("unchecked", None)
