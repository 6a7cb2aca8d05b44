"""A run that is paused or waiting loses its process, and goes on in a new one."""

import re
import tempfile
from pathlib import Path

import psutil

from tests.support.product import AGENTS, Product, until
from tests.support.samples import HOLD_REFUND, ran

LOOP = "done = []\nfor name in 'abc':\n    done.append(stamp(name))\nfinal_answer(done)"


def test_a_held_call_in_a_loop_survives_restarts_and_nothing_is_made_twice(tmp_path):
    options = {"data": tmp_path / "data", "env": {"FORKPOINT_KEEP_PAUSED": "0.01"}}
    targets = f"{AGENTS}/agent_shapes.py:make", "--approve=stamp", "--approve=stmap"
    with Product(*targets, **options) as product:
        run = product.start("make", {"task": "Work."}, config={"code": [LOOP]}, approve={"tools": []})
        (asked,) = run.wait("waiting").decide("approve").wait("waiting").questions()
        assert asked["value"] == {"text": "b"}
        assert len(run["warnings"]) == 1 and "Did you mean 'stamp'" in run["warnings"][0]
        until(lambda: "'stmap'" in product.printed, "the warning in the log")
    with Product(targets[0], **options) as run.product:
        assert run.wait("waiting").questions() == [asked]
        run.decide("edit", value={"text": "B"}).wait("waiting").decide("approve")
        assert run.wait("finished").output == ["stamped a", "stamped B", "stamped c"]
        assert ran(run) == ["stamp a", "stamp B", "stamp c"]
        assert run.fork(0, approve={"tools": []}).wait("waiting").questions()[0]["value"] == {"text": "a"}


def test_what_was_approved_runs_once_though_each_wait_drops_the_process(tmp_path):
    with Product(
        f"{AGENTS}/graph_cases.py:make", data=tmp_path / "data", env={"FORKPOINT_KEEP_PAUSED": "0.001"}
    ) as product:
        run = product.start("make", config={"case": "asking.without_checkpoints"}, **HOLD_REFUND).wait("waiting")
        assert ran(run.decide("approve").wait("finished")) == ["stamp first", "refund 120.0 [1042]"]

        run, shown = product.start("make", config={"case": "asking.new_each_time"}, approve={"tools": ["stamp"]}), []
        for _ in "ab":
            shown.append(f"stamp {run.wait('waiting').questions()[0]['value']['text']}")
            run.decide("approve")
        assert ran(run.wait("finished")) == shown and len(set(shown)) == 2


def test_runs_go_on_exactly_when_no_process_was_kept_for_them(tmp_path):
    shapes = [("graph", name) for name in ("called_twice", "remaining_steps", "subgraph_with_memory")] + [
        ("smol", "managed")
    ]
    with Product(AGENTS, "--workers=1", data=tmp_path / "data", env={"FORKPOINT_KEEP_PAUSED": "0.000001"}) as product:
        for agent, shape in shapes:
            given = {"trail": []} if agent == "graph" else {"task": "Work."}
            run = product.start(agent, given, config={"shape": shape}, paused=True).wait("paused")
            whole = product.finished(agent, given, config={"shape": shape})  # the paused run holds no slot
            while run.rest()["status"] == "paused":
                run.do("step")
            assert (run.output, run.steps()) == (whole.output, whole.steps())
            assert re.findall("ran .*", run.logs()) == re.findall("ran .*", whole.logs())
        asking = product.start("case", config={"case": "asking"}).wait("waiting")
        assert asking.answer("late").wait("finished").output["seen"] == ["late"]


WRITE = "import os; print(os.getpid()); os.spawnlp(os.P_WAIT, 'mktemp', 'mktemp', '-p', folder)"
IN_A_TOOL = f"""
from langchain_core.tools import tool
@tool
def outer():
    "Writes, and files a ticket."
    {WRITE}
    return file_ticket.invoke("broken")
outer.invoke({{}})
"""


def test_a_write_before_a_long_wait_is_repeated_only_with_permission_or_after_an_interrupt(tmp_path, shop):
    with Product(
        f"{AGENTS}/graph_cases.py:make", data=tmp_path / "data", env={"FORKPOINT_KEEP_PAUSED": "0.000001"}
    ) as product:

        def waiting(code):
            folder = Path(tempfile.mkdtemp(dir=tmp_path))
            settings = {"case": "world.script", "url": shop.url, "steps": 1, "folder": str(folder)}
            run = product.start("make", {"code": [code]}, config=settings, approve={"tools": ["file_ticket"]})
            until(lambda: not psutil.pid_exists(int(run.wait("waiting").logs().split()[0])), "the process to go")
            return run, lambda: len(list(folder.iterdir()))

        for code in (f"{WRITE}; file_ticket.invoke('broken')", IN_A_TOOL):
            run, writes = waiting(code)
            (asked,) = run.decide("approve").wait("waiting").questions()
            assert asked["kind"] == "in_doubt" and writes() == 1 and shop.take() == []
            assert run.decide("approve").wait("finished") and writes() == 2 and len(shop.take()) == 1

        run, writes = waiting(f"{WRITE}; interrupt('Sure?')")
        assert run.answer("yes").wait("finished") and writes() == 2  # as in LangGraph
