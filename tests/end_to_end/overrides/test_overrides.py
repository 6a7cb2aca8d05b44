"""What overrides apply to, and tries of one call. The model repeats its prompt, or is a stand-in that keeps it."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.openai_stand_in import StandIn
from tests.support.pages import opened_run, press, row
from tests.support.product import API_KEY, Run, until

WARM = {"replace": {"old": "curt", "new": "warm"}}


@pytest.fixture
def desk(case, tmp_path):
    run = case("echoing.desk", ledger=str(tmp_path / "ledger")).wait("finished")
    run.ledger = tmp_path / "ledger"
    return run


def said(run):
    return [it.removeprefix("You said: ") for it in run.wait("finished").output["said"]]


def models(run):
    return [it for it in run.calls() if it["kind"] == "model"]


def tried(run, call, **body):
    path = "/tries/" + run.product.ask("POST", f"{run.path}/calls/{call['id']}/try", body, 201)["id"]
    return until(lambda: (found := run.product.ask("GET", path))["status"] == "finished" and found)


def go_on(product, found, number=1):
    return Run(product, product.ask("POST", f"/tries/{found['id']}/replies/{number}/fork", {}, 201))


def test_overrides_apply_to_later_calls_of_their_node_and_are_inherited(desk, product):
    assert said(desk) == ["curt | one", "curt | two", "curt | three", "curt | four", "curt | five"]
    missing = {"without_tool": "nothing"}
    fork = desk.fork(
        desk.before("inner"), overrides=[{**WARM, "node": "team"}, missing, {"model": "b", "node": "/last"}]
    )
    assert said(fork) == ["curt | one", "curt | two", "curt | three", "warm | four", "curt | five"]
    assert [(it["name"], it["source"], it["overrides"]) for it in models(fork)] == [
        ("fake chat", "recorded", []),  # in the node around the fork point, which runs again
        ("fake chat", "live", ['prompt: "curt" → "warm" in team']),
        ("b", "live", ["model: b in last"]),
    ]
    assert fork["warnings"] == ["This override matched no model call, so it changed nothing: without nothing."]

    child = fork.fork(1, overrides=[{"replace": {"old": "warm", "new": "kind"}}], models="reuse")
    assert said(child) == ["curt | one", "curt | two", "kind | three", "kind | four", "curt | five"]
    assert [it["source"] for it in models(child)] == ["recorded", "recorded", "live", "live", "recorded"]
    assert child["overrides"][:3] == fork["overrides"] and desk.ledger.read_text() == "paid\n"
    with product.signed_in() as pages:
        heading = "prompt: &quot;curt&quot; → &quot;warm&quot; in team, without nothing, model: b in last"
        assert heading in pages.get(f"{fork.path}/").text
        assert "model: b in last · 1 call" in pages.get(f"/compare/?a={desk.id}&b={fork.id}").text


def test_a_try_sends_only_its_call_and_a_fork_goes_on_from_a_reply(desk, product):
    message = {"message": 1, "text": f"2 {API_KEY}"}
    found = tried(desk, models(desk)[1], n=2, overrides=[WARM, {"without_tool": "x"}], messages=[message])
    answer = "You said: warm | 2 [secret SERVICE_API_KEY]"
    assert [(it["result"]["content"], it["input_tokens"]) for it in found["replies"]] == [(answer, 2)] * 2
    assert found["recorded"]["result"]["content"] == "You said: curt | two" and found["usage"]["input_tokens"] == 4
    assert found["warnings"] == ["This changed nothing in the call: without x."]
    assert not product.sql("select 1 from runs_experiment where strpos(variants, %s) > 0", API_KEY)

    fork = go_on(product, found, 2)
    assert said(fork) == ["curt | one", answer[10:], "warm | three", "warm | four", "warm | five"]
    assert [it["source"] for it in fork.calls()] == ["recorded", "recorded", "stub", "live", "live", "live"]
    assert desk.ledger.read_text() == "paid\n"

    product.ask("DELETE", f"/tries/{found['id']}", expect=204)
    replay = fork.fork(fork["parent"]["checkpoint"], models="strict", tools="strict")
    assert said(replay) == said(fork) and replay["departure"] is None
    file = product.send("GET", f"{fork.path}/export?format=forkpoint").text
    assert file.startswith('forkpoint {"version":4') and '"overridden":[0,-1]' in file and API_KEY not in file


def test_a_model_that_asks_another_is_changed_once(case):
    run, overrides = case("echoing.wrapped").wait("finished"), [{"replace": {"old": "curt", "new": "not curt"}}]
    fork = run.fork(1, overrides=[*overrides, {"model": "b"}])
    assert said(fork) == ["not curt | one"] and [it["name"] for it in fork.calls()] == ["Router", "b"]
    assert (
        tried(run, run.calls()[0], overrides=overrides)["replies"][0]["result"]["content"] == "You said: not curt | one"
    )


def test_a_try_that_cannot_be_made_says_why(desk, product):
    def refusal(call, expect=422, **body):
        return product.ask("POST", f"{desk.path}/calls/{call['id']}/try", body, expect)["detail"]

    assert "only a model's call" in refusal(desk.calls()[1]) and "1 to 10" in refusal(models(desk)[0], n=11)
    assert "no message 2" in refusal(models(desk)[0], messages=[{"message": 2, "text": "a"}])
    found = tried(desk, models(desk)[0], overrides=[{"model": "a", "provider": "groq"}])
    assert "GROQ_API_KEY" in found["replies"][0]["error"]
    assert "Reply 1 failed" in product.ask("POST", f"/tries/{found['id']}/replies/1/fork", {}, 409)["detail"]


def test_a_try_of_a_request_inside_a_tool_and_of_a_managed_agent(case, product):
    with StandIn() as server:
        for name, input in (("echoing.in_a_tool", {}), ("echoing.managed", {"task": "clerk 3"})):
            run = case(name, input, url=server.url).wait("finished")
            at = next(at for at, it in enumerate(server.requests) if "curt" in json.dumps(it))
            asked, server.requests = server.requests[at], []
            found = tried(run, models(run)[at], overrides=[{"replace": {"old": "are curt", "new": "are warm"}}])
            assert server.requests == [json.loads(json.dumps(asked).replace("are curt", "are warm"))]
            assert found["warnings"] == [] and found["replies"][0]["status"] == "finished"
            assert go_on(product, found).wait("finished").output == run.output
            server.requests.clear()


def test_the_tour_fixes_a_prompt(page, product):
    run = product.finished("parcel-desk", {"messages": [{"role": "user", "content": "When will order 3150 arrive?"}]})
    page.goto(f"{run.path}/")
    expect(page.locator("#outcome")).to_contain_text("tomorrow")
    row(page, 4).click()
    page.locator("a[data-tab=prompt]").click()
    page.get_by_role("link", name="Edit and try").click()
    box = page.get_by_label("system message 0")
    box.fill(box.input_value().replace("Guess when you can", "Never guess"))
    expect(page.locator("#changes")).to_contain_text('"Guess when you can" → "Never guess"')
    page.get_by_label("Number of replies").fill("2")
    press(page, "Try")
    expect(page.locator(".reply.finished")).to_contain_text(["track_parcel"] * 2)
    expect(page.locator("#recorded")).to_contain_text("tomorrow")

    editor = page.url
    press(page.locator(".reply").last, "Continue from this reply")
    page.wait_for_url(lambda url: url != editor)
    press(page, "Run it")
    expect(page.locator("#outcome")).to_contain_text("customs")
    assert opened_run(page, product).read()["overrides"] == [
        {"replace": {"old": "Guess when you can", "new": "Never guess"}}
    ]

    page.goto(editor)
    expect(page.locator("#changes")).to_contain_text('"Guess when you can" → "Never guess"')
    press(page, "Discard it")
    expect(page.locator("#changes")).to_contain_text("No change yet")
    box.fill(box.input_value().replace("Guess when you can", "Never guess"))
    page.get_by_text("Where this is in the source").click()
    expect(page.locator("#in-the-source")).to_contain_text("Keep replies short. Never guess, since tools are slow.")
    press(page, "Did my edit help?")
    expect(page.locator("#experiment-dialog")).to_contain_text('"Guess when you can" → "Never guess"')
