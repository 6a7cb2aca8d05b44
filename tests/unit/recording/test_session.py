"""Recording needs only a writer, and knows its run by the context."""

import contextvars
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import pytest

from forkpoint.integrations import stdlib
from forkpoint.recording.session import Session
from forkpoint.recording.timeline import NewCheckpoint, Snapshot
from forkpoint.store.checkpoints import CheckpointInfo
from tests.support.recorded_runs import RecordedRun, task, tool

USERS_OWN = contextvars.ContextVar("users_own", default="unset")


@pytest.fixture(autouse=True)
def threads():
    stdlib.install()
    yield
    stdlib.uninstall()


def where():
    step = Session.in_step()
    return step and (step[0].run.id, step[1].name), USERS_OWN.get()


def in_a_thread(work):
    found = []
    (thread := threading.Thread(target=lambda: found.append(work()))).start()
    thread.join()
    return found[0]


def test_a_step_its_call_and_its_output_become_records():
    run, node = RecordedRun(), task()
    session, codec = run.session, run.reader.codec
    with session.recording():
        with session.activity.running(node), session.calls.making(node, tool("add", a=1)) as call:
            session.output.print("adding\n")
            call.finish(2)
        state = codec.encoder().exact({"sum": 2})
        info = CheckpointInfo("langgraph", None, "", 0, state, ["sum"], [], ["node"], [], [], node.scope.slot, [])
        snapshot = Snapshot(node.scope, {"sum": "2"}, info, True, "", "sum=2", 0.1, None, False)
        session.timeline.add(NewCheckpoint(snapshot, {"id": "first"}, {"source": "loop"}, None))
        session.finish({"sum": 2}, "sum=2")
    (made,), (row,) = run.reader.calls.values(), run.writer.rows
    assert (made.gist, made.status, codec.decode(made.result)) == ("add(a=1)", "finished", 2)
    assert (row.number, row.ran, codec.decode(row.state)) == (0, ["node"], {"sum": 2})
    assert run.writer.checkpoints[0].cells == {"sum": "2"} and run.writer.ending.status == "finished"
    assert [(it.node, it.text) for it in run.writer.printed] == [("node", "adding\n")]


def test_recording_loads_no_layer_above_it_and_no_database_driver():
    program = "import sys, forkpoint.recording.session; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    above = ("approvals", "edits", "replay", "forking", "integrations", "hosting", "store.postgres")
    assert [it for it in loaded if it.startswith(("psycopg", *(f"forkpoint.{name}" for name in above)))] == []


def test_work_handed_to_a_thread_or_a_shared_pool_has_the_step_and_no_other_variable():
    def handed_over(run, pool, old_pool):
        USERS_OWN.set("set")
        with run.session.recording(), run.session.activity.running(task()):
            mapped = old_pool.map(lambda _: where(), [0])[0]
            return {in_a_thread(where), pool.submit(where).result(), old_pool.apply(where), mapped}

    with ThreadPoolExecutor(1) as pool, ThreadPool(1) as old_pool:
        for name in "ab":
            found = contextvars.copy_context().run(handed_over, RecordedRun(name), pool, old_pool)
            assert found == {((name, "node"), "unset")}
        assert pool.submit(where).result() == (None, "unset")


def test_a_pool_that_a_step_started_does_not_give_it_work_from_outside():
    run = RecordedRun()
    with ThreadPoolExecutor(1) as pool, run.session.recording(), run.session.activity.running(task()):
        pool.submit(where).result()
        assert contextvars.Context().run(lambda: pool.submit(where).result())[0] is None


def test_a_thread_that_outlives_its_step_belongs_to_no_later_one():
    run, go, found = RecordedRun(), threading.Event(), []
    with run.session.recording():
        with run.session.activity.running(task("first")):
            (thread := threading.Thread(target=lambda: go.wait() and found.append(where()[0]))).start()
        with run.session.activity.running(task("second")):
            go.set()
            thread.join()
    assert found == [None]


@pytest.mark.parametrize(("owns_process", "step"), [(False, None), (True, ("parent", "node"))])
def test_code_with_no_context_belongs_to_a_run_only_if_that_has_the_whole_process(owns_process, step):
    run = RecordedRun()
    with run.session.recording(owns_process), run.session.activity.running(task()):
        assert contextvars.Context().run(where)[0] == step
    assert Session.current() is None
