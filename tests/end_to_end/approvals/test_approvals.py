"""Holding an agent for a person, and what each decision makes it do."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support.product import replace, until
from tests.support.samples import HELLO, HOLD_REFUND, agent, ran, said

REFUND = ("refund", {"amount": 120, "orders": [1042]})
DECISIONS = [
    ("approve", {}, "ran refund 120.0 [1042]\n", "refunded 120"),
    ("edit", {"value": {"amount": 40, "orders": [1, 2]}}, "ran refund 40.0 [1, 2]\n", "refunded 40"),
    ("reject", {"reason": "Too much."}, "", "Too much."),
    ("respond", {"value": "paid by hand"}, "", "paid by hand"),
]


@pytest.mark.parametrize(("decision", "body", "effect", "result"), DECISIONS, ids=[it[0] for it in DECISIONS])
@pytest.mark.parametrize("how", ["sync", "async", "batched", "per_call"])
def test_each_decision_on_a_tool_call_is_what_happens(case, how, decision, body, effect, result):
    if how in ("sync", "async"):
        run = case("asking.tools", HELLO, HOLD_REFUND, **{how: True})
    else:
        run = case("asking.middleware", HELLO, mode=how)
    (asked,) = run.wait("waiting").questions()
    assert (asked["kind"], asked["tool"], asked["value"], ran(run)) == ("tool", *REFUND, [])
    assert result in said(run.decide(decision, **body))
    assert run.logs() == effect


def test_a_batch_is_decided_call_by_call_and_only_as_the_graph_allows(case):
    run = case("asking.middleware", HELLO, mode="batched", calls=[REFUND, ("stamp", {"text": "x"})]).wait("waiting")
    assert [it["allows"] for it in run.questions()] == [["approve", "edit", "reject", "respond"], ["approve", "reject"]]
    assert "does not take edit" in run.decide("edit", 1, value={"text": "y"}, expect=422)
    assert run.decide("approve", 1).read()["status"] == "waiting"
    assert "No." in said(run.decide("reject", reason="No."))
    assert ran(run) == ["stamp x"]


def test_agent_inbox_requests_get_answers_in_their_own_shape(case):
    bare, listed = case("asking.inbox", count=0), case("asking.inbox", count=3)
    assert bare.wait("waiting").questions()[0]["description"] == "Check it."
    assert json.loads(bare.decide("approve").wait("finished").output["trail"][0]) == [{"type": "accept", "args": None}]
    listed.wait("waiting").decide("edit", value={"to": "b"}).decide("reject").decide("respond", value="later")
    assert json.loads(listed.wait("finished").output["trail"][0]) == [
        {"type": "edit", "args": {"action": "send", "args": {"to": "b"}}},
        {"type": "ignore", "args": None},
        {"type": "response", "args": "later"},
    ]


@pytest.mark.parametrize("how", ["sync", "async"])
def test_parallel_tools_that_each_interrupt_are_decided_on_their_own(case, how):
    calls = [("confirm", {"what": "left"}), ("stamp", {"text": "x"}), ("confirm", {"what": "right"})]
    run = case("asking.tools", HELLO, calls=calls, **{how: True}).wait("waiting")
    assert sorted(it["value"] for it in run.questions()) == ["left?", "right?"]
    for nth in (1, 0):
        run.answer(run.questions()[nth]["value"].upper(), nth)
    assert said(run).endswith("left LEFT? | stamped x | right RIGHT?")
    assert sorted(ran(run)) == ["confirm left", "confirm right", "stamp x"]


def test_one_of_two_held_calls_runs_while_the_other_waits(case):
    run = case("asking.tools", HELLO, HOLD_REFUND, calls=[REFUND, ("refund", {"amount": 5, "orders": []})])
    amounts = [it["value"]["amount"] for it in run.wait("waiting").questions()]
    run.decide("approve", amounts.index(5)).wait("waiting")
    assert ran(run) == ["refund 5.0 []"] and [it["value"]["amount"] for it in run.questions()] == [120]
    assert "rejected" in said(run.decide("reject")) and len(ran(run)) == 1


def test_a_run_is_not_waiting_while_a_slow_call_is_on_its_way(case):
    run = case("asking.bulky_side_by_side", options={"approve": {"tools": ["ship"]}}).wait("waiting")
    assert [it["value"]["to"] for it in run.questions()] == ["near", "far"]
    assert ran(run.decide("approve", 1).wait("waiting")) == ["ship far"]
    assert run.decide("approve").wait("finished").output == {"trail": ["near", "far"]}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"decision": "edit", "value": {"amount": "lots", "orders": [1042]}}, "amount does not fit refund"),
        ({"decision": "edit", "value": {"name": "wipe", "args": {}}}, "cannot change which tool"),
        ({"decision": "edit"}, "needs a value"),
        ({"decision": "approve", "value": {"amount": 1}}, "takes no value"),
        ({"decision": "aprove"}, "Did you mean 'approve'"),
    ],
)
def test_a_wrong_decision_is_refused_and_the_approval_stays_open(case, body, message):
    run = case("asking.tools", HELLO, HOLD_REFUND).wait("waiting")
    assert message in run.decide(**body, expect=422)
    assert len(run.questions()) == 1 and run.product.items(f"/audit?run={run.id}") == []
    run.do("cancel")


def test_a_node_is_held_at_any_depth(case):
    def held():
        return case("asking.nodes", {"trail": []}, {"approve": {"nodes": ["pay"]}}).wait("waiting")

    run = held()
    assert [(it["kind"], it["tool"], it["value"]) for it in run.questions()] == [("node", "pay", {"trail": ["a"]})]
    assert ran(run) == ["a"]
    assert run.decide("edit", value={"trail": ["x"]}).wait("finished").output == {"trail": ["x", "pay", "c", "d"]}
    run = held().decide("respond", value={"trail": ["instead"]}).wait("finished")
    assert run.output == {"trail": ["instead", "c", "d"]} and "pay" not in ran(run)
    run = held().decide("reject", reason="Not today.").wait("failed")
    assert "Not today." in run["error"] and ran(run) == ["a"]


def test_code_is_held_before_it_runs(product):
    run = agent(product, {"code": True}, code=["stamp('one')", "stamp('two')", "final_answer(x)"]).wait("waiting")
    assert [(it["kind"], it["value"]) for it in run.questions()] == [("code", "stamp('one')")]
    run.decide("reject", reason="Not that.").wait("waiting").decide("edit", value="x = stamp('mine')")
    assert run.wait("waiting").decide("approve").wait("finished").output == "stamped mine"
    memory = run.state(run.before("finish"))["memory"]
    assert ran(run) == ["stamp mine"] and "Not that." in json.dumps(memory[1])
    assert memory[2]["code_action"] == "x = stamp('mine')" and "two" not in memory[2]["model_output"]


def test_an_edited_plan_is_what_the_model_reads(product):
    run = agent(product, {"plan": True}, shape="planning").wait("waiting")
    assert run.questions()[0]["kind"] == "plan"
    assert run.decide("edit", value="EDITED").wait("finished").output == "EDITED"


def test_a_tool_calling_agent_and_a_managed_agent_are_held_too(product):
    run = agent(product, {"tools": ["stamp"]}, shape="tool_calls").wait("waiting")
    run.decide("edit", value={"text": "A"}).wait("waiting").decide("reject").wait("waiting").decide("approve")
    assert run.wait("finished").output == "done" and ran(run) == ["stamp A", "stamp c"]
    run = agent(product, {"tools": ["junior"]}, shape="managed").wait("waiting")
    assert run.questions()[0]["value"] == {"task": "first"} and run["warnings"] == []
    assert run.decide("respond", value="by hand").wait("finished").output == ["stamped before", "by hand"]


@pytest.mark.parametrize(
    "call", ["stamp.forward('x')", "list(map(stamp, 'x'))", "f = stamp\nf({'text': 'x'})", "stamp.__wrapped__('x')"]
)
def test_generated_code_has_no_other_way_to_a_held_tool(product, call):
    run = agent(product, {"tools": ["stamp"]}, code=[call, "final_answer(1)"]).rest()
    assert ran(run) == [] and (run["status"] == "finished" or run.questions()[0]["value"] == {"text": "x"})


def test_arguments_that_change_while_they_wait_are_asked_about_again(case, tmp_path):
    run = case("asking.changed_meanwhile", {}, HOLD_REFUND, gate=str(tmp_path / "go"))
    assert until(run.questions)[0]["value"]["orders"] == [1]
    (tmp_path / "go").touch()
    (again,) = run.wait("waiting").decide("approve").wait("waiting").questions()
    assert again["value"]["orders"] == [1, 2] and "changed" in again["description"] and ran(run) == []
    assert ran(run.decide("approve").wait("finished")) == ["refund 1.0 [1, 2]"]


def test_an_answer_never_goes_to_another_question(case):
    run, asked = case("asking.shrinking"), []
    while run.rest()["status"] == "waiting":
        asked.append(run.questions()[0]["value"])
        run.answer(asked[-1] != "Delete c?")
    assert asked == ["Delete a?", "Delete b?", "Delete c?"] and run.output == {"trail": ["c"]}


def test_rejecting_a_node_withdraws_the_approval_beside_it(case):
    run = case("asking.side_by_side", {}, {"approve": {"nodes": ["left", "right"]}}).wait("waiting")
    assert len(run.questions()) == 2
    assert run.decide("reject").wait("failed").questions() == [] and ran(run) == []


def test_an_edited_date_must_be_one(case):
    run = case("asking.dated", {}, {"approve": {"tools": ["book"]}}).wait("waiting")
    assert "is not a 'date'" in run.decide("edit", value={"day": "3 March"}, expect=422)
    assert run.decide("edit", value={"day": "2030-03-03"}).wait("finished").output == {
        "trail": ["datetime.date(2030, 3, 3)"]
    }


def test_a_fork_inside_a_held_node_shows_the_input_that_it_really_had(case):
    run = case("asking.nodes", {"trail": []}, {"approve": {"nodes": ["inner"]}}).wait("waiting")
    run.decide("edit", value={"trail": ["x"]}).wait("finished")
    fork = run.fork(run.before("c")).wait("waiting")
    assert [(it["value"], it["allows"]) for it in fork.questions()] == [({"trail": ["x"]}, ["approve", "reject"])]
    assert fork.decide("approve").wait("finished").output == run.output and ran(fork) == ["c", "d"]


def test_a_fork_asks_again_and_each_run_has_its_own_answer(case):
    run = case("asking.tools", HELLO, HOLD_REFUND).wait("waiting")
    approval, number = run.questions()[0], run.before("tools")
    edited = run.fork(number, replace("/messages/1/tool_calls/0/args/amount", 7)).wait("waiting")
    assert "refunded 120" in said(run.decide("approve"))
    assert [(it["origin"], it["value"]["amount"]) for it in edited.questions()] == [("fork", 7)]
    again = run.fork(approval["checkpoint"]).wait("waiting")
    assert "No." in said(again.decide("reject", reason="No."))
    assert ran(again) == ran(edited) == [] and edited.do("cancel").questions() == []
    assert "waiting" in run.fork(number).wait("waiting").do("resume", expect=409)


def test_a_name_that_matches_nothing_is_flagged(case):
    approve = {"tools": ["refnud", "stamp", "model"], "nodes": ["tool"]}
    warnings = case("asking.tools", HELLO, {"approve": approve}).wait("finished")["warnings"]
    assert len(warnings) == 3
    assert "Did you mean 'refund'" in warnings[0] and "There is a node" in warnings[1] and "'tools'" in warnings[2]


def test_of_people_who_decide_at_once_one_wins_and_the_others_are_told(case, product):
    run = case("asking.tools", HELLO, HOLD_REFUND).wait("waiting")
    path = f"/approvals/{run.questions()[0]['id']}"
    bodies = [{"decision": "edit", "value": {"amount": amount, "orders": []}} for amount in range(6)]
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda body: product.send("POST", path, body), bodies))
    (winner,) = [at for at, answer in enumerate(answers) if answer.status_code == 200]
    assert all("owner chose to edit" in answer.text for answer in answers if answer.status_code != 200)
    assert ran(run.wait("finished")) == [f"refund {winner}.0 []"]


def test_the_audit_trail_outlives_the_run_and_cannot_be_changed(case, product):
    run = case("asking.tools", HELLO, HOLD_REFUND).wait("waiting")
    run.decide("edit", value={"amount": 40, "orders": [1042]}, reason="They paid 40.").wait("finished")
    product.ask("DELETE", run.path, expect=204)
    (line,) = map(json.loads, product.send("GET", f"/audit/export?run={run.id}").text.splitlines())
    assert [line] == product.items(f"/audit?run={run.id}") and line["asked_at"] <= line["decided_at"]
    assert [line[key] for key in ("decided_by", "tool", "value", "decision", "answer", "reason")] == [
        "owner",
        *REFUND,
        "edit",
        {"amount": 40, "orders": [1042]},
        "They paid 40.",
    ]
    for change in ("update runs_decision set who = 'x'", "delete from runs_decision", "truncate runs_decision"):
        with pytest.raises(psycopg.Error, match="cannot be changed"):
            product.sql(change)


def test_an_approval_that_expires_is_rejected(case, product):
    run = case("asking.tools", HELLO, {"approve": {"tools": ["refund"], "expires": 0.2}})
    until(lambda: run.read()["status"] == "finished", "the expiry")
    (approval,) = product.items(f"/approvals?run={run.id}")
    assert "Nobody decided in time" in said(run) and ran(run) == [] and approval["decided_by"] == "forkpoint"
    assert "expired" in product.ask("POST", f"/approvals/{approval['id']}", {"decision": "approve"}, 409)["detail"]


def test_requests_with_one_key_start_one_run(product):
    body = {"agent": "chat", "input": HELLO, "key": uuid.uuid4().hex}
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: product.send("POST", "/runs", body), range(4)))
    assert sorted(answer.status_code for answer in answers) == [200, 200, 200, 201]
    assert len({answer.json()["id"] for answer in answers}) == 1
