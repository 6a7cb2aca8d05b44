"""An answer reaches the question that it was given for, when the node runs again."""

import time

import pytest
import questions
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from tests.support.commands import replay
from tests.support.product import replace, until
from tests.support.samples import HELLO, ran, said


@pytest.mark.parametrize("within", ["node", "tool"])
def test_a_fresh_id_or_the_time_makes_no_other_question_but_another_price_does(case, tmp_path, within):
    (price := tmp_path / "price").write_text("1200")
    same, other = (case("questions.fresh", HELLO, price=str(price), within=within).wait("waiting") for _ in "ab")
    asked_at = int(time.time())
    until(lambda: int(time.time()) > asked_at, "the clock to show another second")
    assert said(same.answer("yes")) == "yes"
    price.write_text("3400")
    assert other.answer("yes").wait("waiting").questions()[0]["value"]["price"] == 3400
    assert said(other.answer("no")) == "no"


def test_a_question_inside_a_reused_tool_interrupts_the_graph_as_it_did(case, product):
    run = case("questions.limited", HELLO).wait("waiting").answer("yes").wait("waiting").answer("yes")
    assert said(run) == "a yes | b yes"
    fork = run.fork(0).wait("waiting").answer("yes").wait("waiting").answer("yes")
    assert (said(fork), ran(fork)) == (said(run), [])
    assert replay(run, product.data, fork.id)[0] == 0


def test_calls_of_one_subgraph_keep_their_order_when_an_answer_changes_their_input(case):
    plain, config = questions.asks_twice({}).copy({"checkpointer": InMemorySaver()}), {"thread_id": "1"}
    outputs = [plain.invoke(entry, config) for entry in ({"trail": []}, Command(resume="a"), Command(resume="b"))]
    run = case("questions.asks_twice", {"trail": []}).wait("waiting").answer("a").wait("waiting").answer("b")
    assert run.wait("finished").output == outputs[-1] == {"trail": [["noted", "a"], ["gone", "b"]]}
    first, second = (row["number"] for row in run.checkpoints() if row["ran"] == ["ask"])
    assert run.fork(first).wait("waiting").answer("b").wait("finished").output == run.output
    assert run.fork(second).wait("finished").output == run.output


def test_an_untracked_value_written_after_an_answer_stays_with_the_branch_that_a_fork_keeps(case):
    run = case("questions.notes_beside", {"trail": []}).wait("waiting").answer("yes").answer("yes").wait("finished")
    last = [row["number"] for row in run.checkpoints() if row["scope"] == ["other"]][-1]
    assert run.fork(last).wait("finished").output == run.output == {"trail": ["yes"], "note": "yes"}


def test_a_tool_in_a_branch_beside_the_fork_point_asks_its_question_again(case):
    run = case("questions.confirms_beside", {"trail": []}).wait("waiting").answer("yes").answer("yes").wait("finished")
    fork = run.fork(run.before("ask", 1)).wait("waiting")
    assert sorted(it["value"] for it in fork.questions()) == ["left?", "right?"]
    assert fork.answer("yes").answer("yes").wait("finished").output == run.output and "confirm" not in str(ran(fork))


def answered(run):
    while run.rest()["status"] == "waiting":
        asked = run.questions()[0]
        run.decide("approve") if asked["kind"] == "unrecorded" else run.answer(f"ok {asked['value']['book']}")
    return run.wait("finished")


@pytest.mark.parametrize("mode", ["guarded", "reuse"])
@pytest.mark.parametrize("is_async", [False, True])
def test_tools_keep_their_recorded_results_when_one_beside_them_interrupts(case, is_async, mode):
    run = answered(case("questions.bookings", HELLO, is_async=is_async))
    assert sorted(ran(run)) == ["book hotel ok hotel", "book taxi ok taxi", "book taxi ok taxi"]
    fork = answered(run.fork(run.before("tools"), replace("/messages/1/tool_calls/1/args/item", "boat"), tools=mode))
    assert ran(fork) == ["book boat ok boat"]
    assert [it["content"] for it in fork.output["messages"][2:]] == ["taxi=ok taxi", "boat=ok boat", "taxi=ok taxi"]
