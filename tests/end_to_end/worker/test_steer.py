"""Pause, step, resume, cancel, breakpoints, another turn, and questions."""

import re

import psutil
import pytest

from tests.support.product import is_gone, replace, until


def head(run):
    return run.checkpoints()[-1]


def test_pause_waits_for_the_step_in_progress(product, tmp_path):
    run = product.start("counter", {"to": 2, "gates": str(tmp_path)})
    until(lambda: "counting 1" in run.logs())
    assert run.do("pause").read()["status"] == "running"
    (tmp_path / "1").touch()
    assert run.wait("paused").state(head(run)["number"])["n"] == 1
    (tmp_path / "2").touch()
    assert run.do("resume").wait("finished").logs() == "counting 1\ncounting 2\n"


@pytest.mark.parametrize(
    ("agent", "shape"), [("graph", "nested_twice"), ("graph", "asynchronous"), ("smol", "managed")]
)
def test_each_step_adds_one_checkpoint(product, agent, shape):
    given = {"trail": []} if agent == "graph" else {"task": "Work."}
    whole = product.finished(agent, given, config={"shape": shape})
    run = product.start(agent, given, config={"shape": shape}, paused=True)
    for number in range(head(whole)["number"]):
        assert head(run.wait("paused"))["number"] == number
        run.do("step")
    assert (run.wait("finished").output, run.steps(), run.logs()) == (whole.output, whole.steps(), whole.logs())


@pytest.mark.parametrize("shape", ["gathered", "sends_to_subgraphs", "threads_in_any_order"])
def test_parallel_branches_all_pause_and_all_go_on(product, shape):
    whole = product.finished("graph", {"trail": []}, config={"shape": shape})
    run, steps = product.start("graph", {"trail": []}, config={"shape": shape}, paused=True), 0
    while run.rest()["status"] == "paused":
        steps += bool(run.do("step"))
    assert run.output == whole.output and steps > 3


def test_a_breakpoint_stops_before_its_node_at_any_depth(product):
    run = product.start("graph", {"trail": []}, config={"shape": "nested_twice"}, breakpoints=["c"]).wait("paused")
    assert (head(run)["scope"], head(run)["next"]) == (["outer", "inner"], ["c"])
    product.ask("PUT", f"{run.path}/breakpoints", {"breakpoints": ["e"]})
    assert head(run.do("resume").wait("paused"))["next"] == ["e"]
    assert run.do("resume").wait("finished").output == {"trail": list("abcde")}


def test_a_static_breakpoint_pauses_once_and_an_edit_there_stops_at_the_next(case):
    run = case("static_breakpoints", {"trail": []}).wait("paused")
    fork = run.fork(head(run)["number"], replace("/trail", ["edited"])).wait("paused")
    assert (head(run)["next"], head(fork)["next"]) == (["b"], ["c"])
    assert head(run.do("step").wait("paused"))["next"] == ["c"]
    assert run.do("step").wait("finished").output == {"trail": list("abc")}


def test_cancel_ends_a_stuck_step_and_all_that_it_started(case, tmp_path):
    run = case("stuck", {"value": str(tmp_path / "go")})
    processes = [
        psutil.Process(int(pid)) for pid in until(lambda: re.search(r"pids (\d+) (\d+)\.", run.logs())).groups()
    ]
    (tmp_path / "go").touch()
    until(lambda: processes[0].cpu_times().user > 0.5, "the step to spin")
    assert run.do("cancel").read()["status"] == "cancelled"
    until(lambda: all(map(is_gone, processes)))
    assert run.read()["status"] == "cancelled"


def test_a_finished_graph_takes_another_turn(product):
    run = product.finished("chat", {"messages": ["one"]})
    run.do("continue", {"input": {"messages": ["two"]}}).wait("finished")
    assert [message["content"] for message in run.output["messages"]] == [
        "one",
        "You said: one",
        "two",
        "You said: one | two",
    ]

    turn = run.before("__start__", 1)
    assert len(run.state(turn)["messages"]) == 2 and len(run.state(turn)["__start__"]["messages"]) == 1
    fork = run.fork(turn, replace("/__start__/messages/0", "three")).wait("finished")
    assert fork.output["messages"][-1]["content"] == "You said: one | three"


@pytest.mark.parametrize("answer", ["yes", None, {}, False, {"nested": [1, "\0"]}])
def test_an_interrupt_waits_for_any_json_answer(case, answer):
    run = case("asking", {"value": "May I?"}).wait("waiting")
    assert [(it["kind"], it["value"], it["origin"]) for it in run.questions()] == [
        ("question", {"question": "May I?"}, "original")
    ]
    assert run.answer(answer).wait("finished").output["seen"] == [answer]


def test_a_call_made_before_an_interrupt_is_not_made_again(case):
    run = case("asking").wait("waiting").answer("yes").wait("finished")
    assert run.logs().count("ran stamp") == 1
    assert [call["source"] for call in run.calls()] == ["live", "recorded"]


def test_parallel_questions_are_each_answered(case):
    run = case("asking_twice_at_once", {"trail": []}).wait("waiting")
    first, second = (question["value"] for question in run.questions())
    assert run.answer("one").read()["status"] == "waiting"
    assert set(run.answer("two").wait("finished").output["trail"]) == {f"{first} one", f"{second} two"}


def test_a_fork_of_an_answered_question_asks_again(case):
    run = case("asking").wait("waiting").answer("yes").wait("finished")
    fork = run.fork(run.before("ask")).wait("waiting")
    assert fork.questions()[0]["origin"] == "fork"
    assert (fork.answer("no").wait("finished").output["seen"], run.read().output["seen"]) == (["no"], ["yes"])


def test_an_answer_is_checked_against_its_schema_and_taken_once(case, product):
    run = case("asking", schema={"type": "integer"}).wait("waiting")
    path = f"/approvals/{run.questions()[0]['id']}"
    assert "is not of type 'integer'" in product.ask("POST", path, {"decision": "respond", "value": "x"}, 422)["detail"]
    product.ask("POST", path, {"decision": "respond", "value": 3})
    assert "has been answered" in product.ask("POST", path, {"decision": "respond", "value": 4}, 409)["detail"]
    assert run.wait("finished").output["seen"] == [3]


def test_cancelling_withdraws_a_question(case):
    assert case("asking").wait("waiting").do("cancel").questions() == []


@pytest.mark.parametrize("verb", ["pause", "step", "resume", "cancel"])
def test_an_ended_run_cannot_be_steered(product, verb):
    assert "This run is finished" in product.finished("counter").do(verb, expect=409)
