"""What a step that runs again is told about the calls that it had made."""

import uuid

import pytest

from forkpoint.recording import volatile_values
from forkpoint.replay.journal import Journal
from tests.support.recorded_runs import RecordedRun, prompt, task, tool


class Rerun:
    def __init__(self, run, follows_an_answer=False):
        self.run, self.journal = run, Journal(run.reader, run.record)
        run.session.activity.start_over()
        self.journal.read(follows_an_answer)

    def ask(self, request, node="node", is_exact=False):
        """The id of the call that answers it, or else the ids of those that it may repeat."""
        key, _ = self.run.identify(request, node)
        found = self.journal.take(task(node), key, request.content, is_exact)
        return found.id if found else [it.id for it in self.journal.doubts(task(node), key, is_exact)]


@pytest.fixture
def run():
    return RecordedRun()


def cut_short(run, request, seconds=None):
    run.writer.change(call := run.call(request, None), status="stopped", result=None, seconds=seconds)
    return call


def test_finished_and_failed_calls_answer_their_own_task_in_order(run):
    first, second = run.call(tool("pay"), "paid"), run.call(tool("pay"), OSError("down"))
    rerun = Rerun(run)
    assert rerun.ask(tool("pay"), "another node") == []
    assert [rerun.ask(tool("pay")) for _ in range(3)] == [first, second, []]


def test_only_a_tool_call_that_a_crash_cut_short_is_in_doubt(run):
    crashed = cut_short(run, tool("pay"))
    cut_short(run, tool("ask"), seconds=0.1)  # its own process stopped it, as an interrupt does
    cut_short(run, prompt("Hello"))
    rerun = Rerun(run)
    assert [rerun.ask(it) for it in (tool("pay"), tool("ask"), prompt("Hello"))] == [[crashed], [], []]


def test_a_call_that_differs_by_a_new_uuid_is_the_same_unless_it_came_from_the_state(run):
    call = run.call(tool("pay", key=str(uuid.uuid4())), "paid")
    volatile_values.note_drawn(drawn := uuid.uuid4())
    assert Rerun(run).ask(tool("pay", key=str(drawn))) == call
    assert Rerun(run).ask(tool("pay", key=str(drawn)), is_exact=True) == []


def test_other_arguments_are_in_doubt_after_a_crash_but_not_after_an_answer(run):
    call = run.call(tool("pay", amount=1), "paid")
    assert Rerun(run).ask(tool("pay", amount=2)) == [call]
    assert Rerun(run, follows_an_answer=True).ask(tool("pay", amount=2)) == []


def test_a_fork_is_answered_only_by_the_calls_that_it_inherited(run):
    before, _ = run.call(tool("pay", amount=1), "paid"), run.call(tool("mail"), "sent")
    rerun = Rerun(run.fork(journal=[before]))
    assert [rerun.ask(it) for it in (tool("pay", amount=1), tool("mail"))] == [before, []]
