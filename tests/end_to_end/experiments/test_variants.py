"""More than two sides, more than one run, and checks that are not expressions."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.experiments import ONE_CALL, SAID, asked, drawn, outcomes, start, when
from tests.support.product import replace, until


def test_models_are_compared_in_rate_cost_and_time_and_an_idle_override_is_reported(product):
    run, check = drawn(product), 'calls.exists(c, c.name == "gpt-4o")'
    variants = [{"overrides": [{"model": "gpt-4o"}]}, {"name": "idle", "overrides": [{"without_tool": "send"}]}]
    estimate = start(run, 1, check=check, variants=variants, route="estimate", expect=200)
    found = when(product, start(run, 1, check=check, variants=variants))
    dearer, idle = found["variants"]
    assert [(it["name"], it["rate"]) for it in (found["baseline"], dearer, idle)] == [
        ("unedited", 0),
        ("model: gpt-4o", 1),
        ("idle", 0),
    ]
    assert (dearer["each"]["cost"], idle["each"]["cost"]) == pytest.approx((0.003, ONE_CALL))
    assert estimate["forks"] == 3 and estimate["usage"]["cost"] == pytest.approx(0.0035 + 2 * ONE_CALL)  # not cached
    assert dearer["each"]["seconds"] > 0 and not dearer["warnings"] and not found["baseline"]["warnings"]
    assert [("matched no model call" in it["text"], it["forks"]) for it in idle["warnings"]] == [(True, 1)]

    assert "1 to 4 variants" in start(run, 1, variants=[{}] * 5, expect=422)["detail"]
    assert "give edits inside" in start(run, 1, replace("/bonus", 1), variants=[{}], expect=422)["detail"]
    wrong = [{}, {"edits": [replace("/nowhere/x", 1)]}]
    assert start(run, 1, variants=wrong, expect=422)["detail"].startswith("Variant 2: ")


def test_several_runs_are_forked_from_their_start_and_judged_by_a_model_and_a_function(product, page, tmp_path):
    short, long = asked(product, tmp_path, "send").wait("finished"), asked(product, tmp_path, "send").wait("finished")
    long.do("continue", {"input": {"messages": [["user", "mail"]]}}).wait("finished")
    body = {
        "runs": [{"run": short.id, "check": "outcome_checks.py:ends_as_before"}, long.id],
        "n": 1,
        "check": {"question": "Was it done?"},
        "unrecorded": {"mail": {"stub": "queued"}},
    }
    found = when(product, product.ask("POST", "/experiments", body, 201))
    assert [it["baseline"]["rate"] for it in found["runs"]] == [1, 0]
    assert [(it["detail"], it["judged_by"]) for it in found["baseline"]["forks"]] == [
        ("It said send done.", None),
        ("It says <b>queued</b>.", "gpt-4o-mini"),
    ]
    assert found["check_usage"]["cost"] == pytest.approx(2 * ONE_CALL)
    assert (tmp_path / "sent").read_text().split() == ["send", "send", "mail"]
    assert [it["id"] for it in product.items(f"/experiments?run={long.id}")] == [found["id"]]
    page.goto(f"/experiments/{found['id']}/")
    expect(page.locator("#baseline .reason").last).to_have_text("gpt-4o-mini says no It says <b>queued</b>.")
    expect(page.locator("#by-run tbody tr")).to_have_count(2)


def test_the_dialog_takes_models_other_runs_and_rules(product, page, tmp_path):
    (tmp_path / "other").mkdir()
    other, run = (asked(product, *it).wait("finished") for it in ((tmp_path / "other", "send"), (tmp_path, "mail")))
    page.goto(f"{run.path}/?at=1")
    page.click("#fork-here")
    page.click("#fork details:has([name=config-json]) summary")
    page.fill("[name=config-json]", json.dumps({"configurable": {**run["config"]["configurable"], "tone": "warm"}}))
    page.click("#open-experiment")
    page.fill("[name=other-models]", "llama3:8b, openai:gpt-4o")
    expect(page.locator("#sides")).to_contain_text('tone: "warm"; model: llama3:8b; model: gpt-4o of openai against')
    page.fill("[name=other-models]", "")
    page.click("#other-runs summary")
    page.check(f"[name=also][value='{other.id}']")
    page.fill(f"[name='check:{other.id}']", f'{SAID} == "send done"')
    page.check("[name=check-kind][value=expression]")
    page.fill("#experiment-form [name=check]", f'{SAID} == "queued"')
    page.select_option("[name='rule:mail']", "stub")
    page.fill("[name='rule-stub:mail']", "queued")
    page.fill("#experiment-form [name=n]", "1")
    expect(page.locator("#sides")).to_contain_text('tone: "warm" against unedited, from the start of 2 runs')
    page.click("#start-experiment")
    expect(page.locator("#experiment #status")).to_have_text("finished")
    expect(page.locator("#variant-1-figures .rate")).to_contain_text("2 of 2")
    expect(page.locator("#variant-1")).to_contain_text("In 1 of 2 forks: send got the nearest recorded result")
    edited = product.items(f"/experiments?run={other.id}")[0]["edited"]["forks"][1]
    settings = product.ask("GET", f"/runs/{edited['run']}")["config"]["configurable"]
    assert settings == {**other["config"]["configurable"], "tone": "warm"}


def test_a_slow_check_holds_up_nothing_else(product, tmp_path):
    run, gate = drawn(product), tmp_path / "gate"
    assert "Did you mean 'waits'" in start(run, 1, check="outcome_checks.py:wait", expect=422)["detail"]
    edit, check = replace("/to", str(gate)), "outcome_checks.py:waits"
    slow = start(run, 1, edit, check=check, baseline={"edits": [replace("/to", "")]}, despite_error=True)
    when(product, slow, lambda it: outcomes(it["baseline"]) == ["passed"])
    until(lambda: product.sql('select 1 from runs_check where "order" like %s', f"%Judge%{gate}%"))
    assert when(product, start(run, 1))["status"] == "finished"
    assert outcomes(product.ask("GET", f"/experiments/{slow['id']}")["edited"]) == ["running"]
    gate.touch()
    assert outcomes(when(product, slow)["edited"]) == ["passed"]
