"""Module-level variables, closures and a tool's attributes are in each new process what they were in the run."""

import importlib
import json
import os
import re
import signal
import sys

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from tests.support import run_files
from tests.support.fork_contract import live_tools, to_the_end
from tests.support.product import API_KEY, ROOT, Product, replace, until

START = {"trail": []}
CASES = ["module_variables", "closures", "tools", "tools_at_once", "scripted_model", "around_subgraphs", "branches"]
CASES += ["tasks", "asking", "late_import", "lazy_connection", "large", "code_agent"]


def bare(name, *turns):
    """The last output of the library alone, with the modules as a new process has them."""
    for module in ("outside_state", "order_book", "late_book"):
        sys.modules.pop(module, None)
    agent = getattr(importlib.import_module("outside_state"), name)({})
    if name == "code_agent":
        return agent.run("Work.")
    agent, config = agent.copy({"checkpointer": InMemorySaver()}), {"thread_id": "1"}
    for turn in turns or [START]:
        output = agent.invoke(turn, config)
        while asked := output.get("__interrupt__"):
            output = agent.invoke(Command(resume=f"answer to {asked[0].value}"), config)
    return output


def start(product, name, given=START, options=None, **settings):
    if name == "code_agent":
        return product.start("smol", {"task": "Work."}, config={"case": "outside_state.code_agent"})
    return product.start("case", given, config={"case": f"outside_state.{name}", **settings}, **(options or {}))


@pytest.mark.parametrize("name", CASES)
def test_an_unedited_fork_of_any_checkpoint_ends_as_the_bare_run_and_reuses_its_calls(product, name):
    expected, run = bare(name), to_the_end(start(product, name))
    assert (run.output, run["warnings"]) == (expected, [])
    for row in run.checkpoints():
        fork = to_the_end(run.fork(row["number"]))
        assert (fork.output, fork["warnings"], live_tools(fork)) == (expected, [], {}), row
    assert to_the_end(fork.fork(row["number"] - 1)).output == expected


@pytest.mark.parametrize("name", ["tools", "around_subgraphs", "code_agent", "passed_token"])
def test_so_does_a_fork_of_a_fork_whose_calls_are_live_and_a_replay_from_a_file(product, name, tmp_path):
    run = start(product, name).wait("finished")
    fork = run.fork(0).wait("finished")
    assert fork.fork(len(run.checkpoints()) - 4, tools="live").wait("finished").output == bare(name)
    (path := tmp_path / "run.forkpoint").write_bytes(run_files.exported(run))
    verdict, report = run_files.outcome(path, ROOT, trust=True)
    assert verdict == "PASSED", report


def test_two_references_to_one_object_in_the_state_stay_one_unless_an_edit_parts_them(product):
    expected, run = json.loads(json.dumps(bare("shared_objects"))), start(product, "shared_objects").wait("finished")
    assert [run.fork(number).wait("finished").output for number in (2, 3, 4)] == [expected] * 3
    edited = run.fork(2, replace("/current/sold", 100)).wait("finished").output
    assert (edited["current"]["sold"], edited["items"][3]["sold"], len(edited["items"])) == (102, 0, 7)


def test_two_references_to_one_message_stay_one_unless_an_edit_parts_them(product):
    expected, run = bare("shared_messages")["trail"], start(product, "shared_messages").wait("finished")
    assert [run.fork(run.before(it)).wait("finished").output["trail"] for it in ("mark", "again")] == [expected] * 2
    edited = run.fork(run.before("again"), replace("/last/content", "new")).wait("finished")
    assert edited.output["trail"] == ["a", "b", "c??", "d!", "b", "c??", "d!", "new!"]


def test_a_later_turn_goes_on_from_the_last(product):
    run = start(product, "module_variables").wait("finished").do("continue", {"input": START}).wait("finished")
    assert run.output == bare("module_variables", START, START)


def test_a_recorded_result_is_not_reused_when_a_variable_that_the_tool_names_differs(product):
    given = {"user": "ann", "orders": [7], **START}
    run = start(product, "reading", given).wait("finished")
    for edit, name in (replace("/user", "bob"), "outside_state.USER"), (replace("/orders", []), "outside_state.ORDERS"):
        fork = run.fork(1, edit).wait("waiting")
        assert name in fork.questions()[0]["description"]
        assert fork.decide("approve").wait("finished").output == bare(
            "reading", {**given, edit["path"][1:]: edit["value"]}
        )


def test_what_cannot_be_saved_is_named_and_a_secret_is_masked(product):
    run = start(product, "lazy_connection").wait("finished")
    assert run.preview(1)["lost"] == []
    assert run.preview(2)["lost"] == [
        {"path": "outside_state._connection", "type": "Connection"},
        {"path": "outside_state._is_ready", "type": "bool"},
    ]
    run = start(product, "secret").wait("finished")
    assert run.fork(2).wait("finished").output == {"trail": [str([API_KEY[::-1], "correct-horse-battery"[::-1]])]}
    stored = json.dumps(run.stored()).encode() + run_files.exported(run)
    assert API_KEY.encode() not in stored and b"correct-horse" not in stored


def test_a_run_that_changes_no_variable_stores_none(product):
    run = product.finished("smol", {"task": "Work."}, config={"shape": "code"})
    assert "__variables__" not in json.dumps(run.stored())


def test_after_a_crash_no_change_is_missing_or_made_twice(product, tmp_path):
    run = start(product, "crashing", gate=str(tmp_path / "gate"), finished=str(tmp_path / "finished"))
    query = "select 1 from checkpoint_writes where thread_id = %s and task_path like '%%quick'"
    until(lambda: product.sql(query, run.id), "the quick node to finish")
    (tmp_path / "finished").touch()
    os.kill(int(until(lambda: re.search(r"process (\d+)", run.logs()))[1]), signal.SIGKILL)
    until(lambda: run.logs().count("process") == 2, "a new process")
    (tmp_path / "gate").touch()
    assert run.wait("finished").output == bare("crashing")


SHOP = """
from langgraph.graph import START, StateGraph
LIMIT, SOLD, STOCK = {limit}, 0, {{"tea": 5, "jam": {limit}}}
def sell(state):
    global SOLD
    SOLD += 1
    STOCK["tea"] -= 1
    return {{"seen": [LIMIT, SOLD, STOCK]}}
shop = StateGraph(dict).add_sequence([("a", sell), ("b", sell)]).add_edge(START, "a").compile()
"""


def test_with_no_process_kept_and_with_edited_source(tmp_path):
    (source := tmp_path / "shop.py").write_text(SHOP.format(limit=10))
    targets = f"{source}:shop", ROOT / "tests/agents"
    with Product(*targets, data=tmp_path / "data", env={"FORKPOINT_KEEP_PAUSED": "0.000001"}) as product:
        assert to_the_end(start(product, "asking")).output == bare("asking")
        run = start(product, "around_subgraphs", options={"paused": True})
        while run.rest()["status"] == "paused":
            run.do("step")
        assert run.output == bare("around_subgraphs")

        run = product.finished("shop")
        source.write_text(SHOP.format(limit=200))
        assert run.fork(2).wait("finished").output == {"seen": [200, 2, {"tea": 3, "jam": 200}]}
