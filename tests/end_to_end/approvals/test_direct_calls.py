"""A call of a tool's own function is a call of the tool. The right results come from running the agent bare."""

from pathlib import Path

import direct_calling
import pytest

from tests.support import run_files
from tests.support.product import ROOT, replace
from tests.support.samples import HOLD_REFUND, STRICT, ran

FROM_0_2_0 = Path(__file__).with_name("direct-call-0.2.0.forkpoint")


def bare(way, amount):
    return direct_calling.make({"way": way}).invoke({"amount": amount})["paid"]


def paid(run):
    return run.wait("finished").output["paid"]


def tools_called(run):
    return [(it["name"], it["source"]) for it in run.calls() if it["kind"] == "tool"]


@pytest.fixture
def paying(case):
    return lambda way, amount=5, options=None: case("direct_calling.make", {"amount": amount}, options, way=way)


@pytest.mark.parametrize("way", [*direct_calling.DIRECTLY, *direct_calling.AS_A_TOOL])
def test_it_is_held_and_recorded_once_and_a_fork_reuses_it(paying, way):
    run = paying(way, options=HOLD_REFUND).wait("waiting")
    (asked,) = run.questions()
    assert (asked["kind"], asked["tool"], asked["value"], ran(run)) == ("tool", "refund", {"amount": 5}, [])
    assert paid(run.decide("approve")) == bare(way, 5)
    assert tools_called(run) == [("refund", "live")] and ran(run) == ["refund 5 ann"]
    fork = run.fork(0).wait("waiting").decide("approve")
    assert paid(fork) == paid(run) and tools_called(fork) == [("refund", "recorded")] and ran(fork) == []


@pytest.mark.parametrize("way", ["func", "coroutine", "stock _run", "forward"])
def test_an_edit_is_what_runs(paying, way):
    run = paying(way, options=HOLD_REFUND).wait("waiting")
    assert paid(run.decide("edit", value={"amount": 2})) == bare(way, 2)


def test_a_rejection_raises_and_a_typed_result_is_returned(paying):
    rejected = paying("func", options=HOLD_REFUND).wait("waiting").decide("reject")
    answered = paying("coroutine", options=HOLD_REFUND).wait("waiting").answer("by hand")
    assert "PermissionError" in paid(rejected) and paid(answered) == "by hand" and ran(rejected) == ran(answered) == []


def test_its_error_reaches_the_caller_and_is_replayed(paying):
    run = paying("func", -1)
    assert paid(run) == bare("func", -1) == paid(replay := run.fork(0, **STRICT)) and ran(replay) == []


def test_a_fork_asks_before_a_new_one(paying):
    run = paying("func").wait("finished")
    fork = run.fork(run.before("pay"), replace("/amount", 6)).wait("waiting")
    assert [it["kind"] for it in fork.questions()] == ["unrecorded"] and ran(fork) == []


def test_it_is_held_inside_another_tool(paying):
    run = paying("inside a tool", options=HOLD_REFUND).wait("waiting").decide("approve")
    assert paid(run) == bare("inside a tool", 5) and tools_called(run) == [("settle", "live"), ("refund", "live")]


def test_of_the_state_and_the_config_only_what_it_read_counts(case):
    run = case("direct_calling.with_state", {"amount": 5, "user": "bob", "note": ""}, times=2)
    assert paid(run) == "paid 10 to bob"
    same = run.fork(run.before("pay"), replace("/note", "unread"))
    assert paid(same) == paid(run) and ran(same) == []
    other = run.fork(run.before("pay"), replace("/user", "cy")).wait("waiting")
    assert "state.user" in other.questions()[0]["description"]
    assert paid(other.decide("approve")) == "paid 10 to cy"


def test_a_file_replays_it_without_running_it(paying, tmp_path):
    (path := tmp_path / "new.forkpoint").write_bytes(run_files.exported(paying("func").wait("finished")))
    verdict, report = run_files.outcome(path, ROOT, trust=True)
    assert verdict == "PASSED" and path.read_text().startswith('forkpoint {"version":4,'), report


def test_a_test_from_before_it_was_a_call_still_passes():
    verdict, report = run_files.outcome(FROM_0_2_0, ROOT)
    assert verdict == "PASSED", report


def test_such_a_run_forks_as_it_did_unless_the_tool_is_held_or_stubbed(product, tmp_path):
    run = run_files.loaded(product, FROM_0_2_0.read_bytes(), trust=True)
    for options in ({}, STRICT):
        fork = run.fork(0, **options)
        assert paid(fork) == bare("func", 5) == paid(fork.fork(0))
        assert [(it["kind"], it["source"]) for it in fork.calls()] == [("command", "recorded")]
    assert paid(run.fork(0, by_tool={"refund": {"stub": "stubbed"}})) == "stubbed"
    held = run.fork(0, **HOLD_REFUND).wait("waiting")
    assert ran(held) == [] and paid(held.decide("respond", value="by hand")) == "by hand"
    (path := tmp_path / "held.forkpoint").write_bytes(run_files.exported(held))
    verdict, report = run_files.outcome(path, ROOT, trust=True)
    assert verdict == "PASSED", report


def test_a_function_that_generated_code_keeps_is_still_held_in_a_fork(paying):
    run = paying("generated").wait("finished")
    numbers = (row["number"] for row in run.checkpoints())
    fork = run.fork(next(it for it in numbers if "pay" in run.state(it).get("variables", ())), **HOLD_REFUND)
    assert [it["tool"] for it in fork.wait("waiting").questions()] == ["refund"]
    assert paid(fork.decide("approve")) == paid(run) and ran(fork) == []
