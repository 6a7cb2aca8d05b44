"""What a real program records, in the API and on the pages."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support import pages
from tests.support.front_desk import FrontDesk, delete_recorded
from tests.support.people import join
from tests.support.product import Run, replace, until

NOTHING = {"notes": []}


@pytest.fixture(scope="module")
def desk(product):
    running = FrontDesk(product)
    yield running
    running.close()
    delete_recorded(product)


def said(text):
    return {"messages": [{"role": "user", "content": text}]}


def in_a_fork(run, verb, body=None):
    before = run.stored()
    fork = Run(run.product, run.product.ask("POST", f"{run.path}/{verb}", body, 201))
    assert fork["parent"]["run"] == run.id and fork["replay"]["tools"] == "guarded" and fork["recorded"] is None
    assert fork.rest() and run.stored() == before
    return fork


def answered_in_a_fork(run, question, **decision):
    answer = run.product.ask("POST", f"/approvals/{question['id']}", decision, 201)
    assert answer["run"] != run.id and answer["status"] == "decided"
    return Run(run.product, {"id": answer["run"]})


def test_turns_join_one_run_and_a_fork_has_the_config_of_its_turn(desk, page):
    thread = desk.thread("greeter")
    first = thread.call(NOTHING, user="ann", tags=["web"], metadata={"request": 1, "plan": "a b"})
    second = thread.call({"notes": ["again"]}, user="bo", tags=["eu"], metadata={"request": 2})
    run = thread.run
    assert run.output == second and run.steps() == ["greet", "greet"]
    assert run["recorded"]["tags"] == ["web", "eu"] and run["recorded"]["program"].endswith("front_desk.py")
    for query, count in [
        ("tag=web&tag=eu", 1),
        ("metadata=request=1&metadata=plan=a b", 1),
        ("metadata=request=2", 1),
        ("metadata=request=3", 0),
        ("tag=web&tag=us", 0),
    ]:
        assert len(desk.product.items(f"/runs?thread={thread.id}&{query}")) == count, query
    assert "KEY=VALUE" in desk.product.ask("GET", "/runs?metadata=request", expect=422)["detail"]
    assert run.fork(run.before("greet")).wait("finished").output == first

    page.goto(f"/runs/{run.id}/")
    expect(page.locator("#program")).to_contain_text("front_desk.py")
    pages.row(page, run.before("greet")).click()
    expect(page.locator("[name=config-json]")).to_have_value(re.compile("ann"))
    page.locator("#fork-here").click()
    pages.start_fork(page)
    assert pages.opened_run(page, desk.product).wait("finished").output == first

    page.goto(f"/runs/{run.id}/")
    page.get_by_role("link", name=f"thread {thread.id}").click()
    expect(page.locator("table.runs tbody tr")).to_have_count(1)
    page.get_by_label("Tag").fill("us")
    expect(page.get_by_text("No run matches")).to_be_visible()
    page.goto(f"/agents/?agent={run['agent']}")
    expect(page.locator('#graph [data-node="greet"]')).to_be_visible()
    expect(page.locator("#start")).to_have_count(0)
    refusal = desk.product.ask("POST", "/runs", {"agent": run["agent"], "input": NOTHING}, 422)
    assert "recorded from a program" in refusal["detail"]


def test_a_turn_sent_here_goes_to_a_fork_and_the_programs_own_still_joins(desk, page):
    thread = desk.thread("chat")
    thread.call(said("one"))
    page.goto(f"/runs/{thread.run.id}/")
    expect(page.locator("h1")).to_contain_text("one")
    expect(page.locator("#send")).to_have_text("Send in a fork")
    pages.say(page, "two")
    page.wait_for_url(lambda url: thread.run.id not in url)
    fork = pages.opened_run(page, desk.product).wait("finished")
    assert [it["content"] for it in fork.output["messages"]] == thread.call(said("two"))["messages"]
    assert fork.do("continue", {"input": said("three")}).wait("finished")["parent"]["run"] == thread.run.id


def test_a_programs_questions_stay_out_of_the_inbox_and_show_its_answers(desk, owner):
    product, thread = desk.product, desk.thread("asker")
    thread.call(NOTHING)
    thread.call(resume="yes")
    run = thread.run.wait("waiting")
    (question,) = run.questions()
    assert question["value"] == "second?" and question["id"] not in owner.get("/approvals/").text
    assert question not in product.items("/approvals?status=pending")
    assert "does not reach the program" in pages.text_of(owner.get(f"/runs/{run.id}/"))
    for verb in ("pause", "cancel", "resume"):
        assert "fork" in run.do(verb, expect=409)
    decision = {"decision": "respond", "value": "no"}
    approver = join(owner, product, "dee", "approver")
    assert approver.api("POST", f"/approvals/{question['id']}", decision).status_code == 403

    fork = answered_in_a_fork(run, question, **decision).wait("finished")
    assert run.read()["status"] == "waiting" and run.questions() == [question]
    assert fork.output == thread.call(resume="no") == run.read().output
    assert run.steps() == ["greet", "ask_twice"]
    assert [it["decided_by"] for it in product.items(f"/approvals?run={run.id}")] == ["the program"] * 2
    last = run.checkpoints()[-1]["number"]
    assert "answered by the program" in pages.text_of(owner.get(f"/runs/{run.id}/?at={last}&tab=approvals"))


def test_questions_of_parallel_subgraphs_are_answered_in_one_fork(desk):
    thread = desk.thread("both")
    asked = thread.call(NOTHING)["__interrupt__"]
    run = thread.run
    fork = answered_in_a_fork(run, run.questions()[0], decision="respond", value="x")
    assert len(fork.wait("waiting").questions()) == 1
    assert fork.answer("x").wait("finished").output == thread.call(resume=dict.fromkeys(asked, "x"))
    assert sorted(run.steps()) == ["left", "left/ask_left", "right", "right/ask_right"]
    assert desk.product.sql(
        "select count(distinct metadata -> 'forkpoint' -> 'born') from checkpoints where thread_id = %s", run.id
    ) == [(3,)]


def test_approving_on_the_page_opens_a_fork_that_makes_the_call(desk, page):
    thread = desk.thread("refunds")
    thread.call(said("refund 7"))
    run = thread.run
    page.goto(f"/runs/{run.id}/")
    expect(page.get_by_text("happens for real in that fork")).to_be_visible()
    pages.press(page, "Approve in a fork")
    page.wait_for_url(lambda url: run.id not in url)
    fork = pages.opened_run(page, desk.product).wait("finished")
    assert [it["name"] for it in fork.calls() if it["kind"] == "tool"] == ["refund"] and len(run.questions()) == 1
    result = thread.call(resume={"decisions": [{"type": "approve"}]})
    assert fork.output["messages"][-1]["content"] == result["messages"][-1]


def test_a_run_at_a_static_breakpoint_is_resumed_in_a_fork_also_from_its_file(desk, owner):
    product, thread = desk.product, desk.thread("stopper")
    thread.call(NOTHING)
    run = thread.run.wait("paused")
    file = owner.get(f"/runs/{run.id}/export/?format=forkpoint").content
    fork = in_a_fork(run, "resume").wait("finished")
    assert fork.output == (result := thread.call(None)) and fork.steps() == ["remember"]
    for it in (fork, run):
        product.ask("DELETE", it.path, expect=204)
    loaded = Run(product, product.client.post("/imports?trust=true", content=file).json())
    assert loaded["status"] == "paused" and in_a_fork(loaded, "resume").wait("finished").output == result


def test_each_turn_has_what_the_program_found_in_its_store_from_its_start(desk):
    thread = desk.thread("keeper")
    first = thread.call({"notes": ["motto"]}, store={"motto": "old"})
    second = thread.call({"notes": ["motto"]}, store={"motto": "new"})
    run = thread.run
    starts = [run.before("remember", turn) for turn in (0, 1)]
    stores = [desk.product.items(f"{run.path}/checkpoints/{number}/store") for number in starts]
    assert [{it["key"]: it["value"] for it in items} for items in stores] == [
        {"motto": {"said": "old"}},
        {"motto": {"said": "new"}, "last": {"notes": 1}},
    ]
    assert [run.fork(number).wait("finished").output for number in starts] == [first, second]


def test_a_fork_says_at_the_step_that_it_looked_for_an_item_which_the_program_never_read(desk):
    thread = desk.thread("keeper")
    thread.call({"notes": ["motto"]}, store={"motto": "old", "unread": "there"})
    at = thread.run.before("recall")
    same, other = (thread.run.fork(at, replace("/notes/0", key)) for key in ("motto", "unread"))
    assert not same.wait("finished").logs("note")
    assert "The step found nothing at desk/unread. A fork has only" in other.wait("failed").logs("note")


def test_a_run_streams_live_and_is_cut_short_when_its_program_is_killed(desk, page, tmp_path):
    product, gate = desk.product, tmp_path / "gate"
    doomed = FrontDesk(product)
    try:
        thread = doomed.thread("chat")
        thread.begin(said(f"wait@{gate}"))
        run = thread.run
        page.goto(f"/recordings/{run.id}/")
        expect(page.locator(".stream")).to_have_text("You said:")
        assert run.read()["status"] == "running" and run["status_detail"] is None
        ((folder,),) = product.sql("select sender from runs_recording where id = %s", run.id)
    finally:
        doomed.close()
    expect(page.locator("#status")).to_have_text("cut short")
    assert "was killed" in run.read()["recorded"]["cut_short"]
    assert [it["status"] for it in run.calls()] == ["stopped"]
    until(lambda: not Path(folder).exists(), "the dead process's folder to go")
    gate.touch()
    pages.press(page, "Resume in a fork")
    page.wait_for_url(lambda url: run.id not in url)
    fork = pages.opened_run(page, product).wait("finished")
    assert fork.output["messages"][-1]["content"] == f"You said: wait@{gate}"
