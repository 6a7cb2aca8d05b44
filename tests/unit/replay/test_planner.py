"""Whether a fork's call is answered from the recording, made, or asked about."""

import pytest

from forkpoint.recording.requests import UNKNOWN_CODE
from forkpoint.replay.lineage import Lineage
from forkpoint.replay.planner import NEW, Planner
from forkpoint.replay.recorded_calls import RecordedCalls
from forkpoint.store.run_options import ReplayOptions
from tests.support.recorded_runs import RecordedRun, prompt, task, tool


class Fork:
    def __init__(self, parent, at=0, id="fork", **options):
        self.run = parent.fork(id, at, replay=ReplayOptions(**{"tools": "guarded", **options}))
        reader, record = self.run.reader, self.run.record
        lineage = Lineage(reader, record)
        self.planner = Planner(reader, record, lineage, RecordedCalls(reader, record, lineage))

    def plan(self, request):
        return self.planner.plan(task(), request, *self.run.identify(request), [], False)


def fate(plan):
    if plan.doubt or plan.asks:
        return "asks"
    return "stub" if plan.stub else plan.result if plan.recorded else "live"


@pytest.fixture
def parent():
    run = RecordedRun()
    run.call(tool("refund", order=1), "refunded")
    run.call(prompt("Hello"), "Hi")
    return run


@pytest.mark.parametrize(
    ("mode", "same", "new"),
    [
        ("live", "live", "live"),
        ("reuse", "refunded", "live"),
        ("guarded", "refunded", "asks"),
        ("strict", "refunded", "asks"),
        ("ask", "asks", "asks"),
        ({"stub": "no"}, "stub", "stub"),
    ],
)
def test_each_mode_with_a_recorded_and_a_new_tool_call(parent, mode, same, new):
    fork = Fork(parent, by_tool={"refund": mode})
    assert [fate(fork.plan(tool("refund", order=order))) for order in (2, 1)] == [new, same]


@pytest.mark.parametrize(
    ("mode", "same", "new"), [("live", "live", "live"), ("reuse", "Hi", "live"), ("strict", "Hi", "asks")]
)
def test_each_mode_with_a_recorded_and_a_new_prompt(parent, mode, same, new):
    fork = Fork(parent, models=mode)
    assert [fate(fork.plan(prompt(text))) for text in ("Bye", "Hello")] == [new, same]


def test_a_recorded_call_answers_once_unless_it_is_given_back(parent):
    fork = Fork(parent)
    first = fork.plan(tool("refund", order=1))
    assert fork.plan(tool("refund", order=1)).doubt == NEW
    fork.planner.drop(first)
    assert fate(fork.plan(tool("refund", order=1))) == "refunded"


def test_a_call_from_before_the_fork_point_is_not_used_again(parent):
    parent.writer.head = 5
    parent.call(tool("refund", order=2), "later")
    fork = Fork(parent, at=3)
    assert [fate(fork.plan(tool("refund", order=order))) for order in (1, 2)] == ["asks", "later"]


def test_identical_calls_get_their_results_in_order(parent):
    parent.call(tool("refund", order=1), "again")
    fork = Fork(parent)
    assert [fate(fork.plan(tool("refund", order=1))) for _ in range(3)] == ["refunded", "again", "asks"]


@pytest.mark.parametrize(("code", "words"), [("second", "code has changed"), (f"{UNKNOWN_CODE}1", "cannot see")])
def test_a_changed_tool_asks_and_offers_the_recorded_call(parent, code, words):
    plan = Fork(parent).plan(tool("refund", code, order=1))
    assert words in plan.doubt and plan.nearest == 1 and plan.can_be_allowed


def test_an_allowed_tool_runs_under_guarded_but_never_under_strict(parent):
    parent.reader.allowed.add("refund")
    fates = [fate(Fork(parent, tools=mode).plan(tool("refund", order=2))) for mode in ("guarded", "strict")]
    assert fates == ["live", "asks"]


def test_a_failure_is_given_again_only_if_a_later_try_made_it_good(parent):
    failed = parent.call(tool("send"), OSError("down"))
    assert "failed when it was recorded" in Fork(parent).plan(tool("send")).doubt
    parent.call(tool("send"), "sent")
    fork = Fork(parent)
    assert fork.plan(tool("send")).recorded.id == failed and fate(fork.plan(tool("send"))) == "sent"


def test_a_result_that_was_not_saved_whole_is_not_used(parent):
    parent.call(tool("open"), [(item for item in ())])
    assert "cannot be restored" in Fork(parent).plan(tool("open")).doubt


def test_the_parents_call_comes_before_the_one_that_it_replaced(parent):
    child = parent.fork("child")
    child.call(tool("refund", order=1), "the child's")
    assert fate(Fork(child).plan(tool("refund", order=1))) == "the child's"
