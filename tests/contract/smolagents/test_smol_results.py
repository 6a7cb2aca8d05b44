"""What smolagents' callbacks, tools and managed agents return is kept as the bare library has it."""

import re

import pytest
import smol_extras

START = {"trail": []}


def test_a_callback_on_the_final_answer_runs_once_and_its_change_is_kept(case):
    run = case("smol_extras.stamped", START).wait("finished")
    assert run.output["trail"] == [smol_extras.stamped_agent().run("Work.")] == ["30 EUR"]
    before, after = (run.fork(run.before("finish") + later).wait("finished") for later in (0, 1))
    assert before.output == after.output == run.output
    assert [it.logs().count("ran callback") for it in (run, before, after)] == [1, 1, 0]


def test_a_picture_that_a_tool_returns_is_recorded_and_reused(case, product):
    run = case("smol_extras.drawing", START).wait("finished")
    assert run.output == smol_extras.drawing({}).invoke(START)
    drawn = next(call for call in run.calls() if call["name"] == "draw")
    assert product.ask("GET", f"{run.path}/calls/{drawn['id']}")["result"]["size"] == [4, 2]

    fork = run.fork(1).wait("finished")
    assert fork.output == run.output and "ran " not in fork.logs()
    read_again = run.fork(1, by_tool={"read": "live"}).wait("finished")
    assert read_again.output == run.output and re.findall(r"ran (\w+)", read_again.logs()) == ["read"]


@pytest.mark.parametrize("threads", [1, 2])
def test_overlapping_calls_of_one_managed_agent_are_named_on_the_run(case, threads):
    warnings = case("smol_extras.scouting", START, threads=threads).wait("finished")["warnings"]
    assert [text.partition(" before")[0] for text in warnings] == ["scout was called again"] * (threads - 1)
