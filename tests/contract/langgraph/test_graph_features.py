"""Error handlers, untracked channels and changed graphs. LangGraph alone says what is right."""

import asyncio
from collections import Counter

import graph_features
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from tests.support.fork_contract import live_tools, to_the_end, without_ids
from tests.support.product import add, replace

GIVEN = {"trail": ["start"]}


def bare(name, *inputs, **settings):
    """The output of the last turn, with every question answered and every breakpoint passed."""
    graph = getattr(graph_features, name)(settings).copy({"checkpointer": InMemorySaver()})
    config = {"configurable": {"thread_id": "bare"}}

    def invoke(given):
        is_async = settings.get("failing") == "async"
        return asyncio.run(graph.ainvoke(given, config)) if is_async else graph.invoke(given, config)

    for given in inputs:
        output = invoke(given)
        while (state := graph.get_state(config)).next or state.interrupts:
            answers = {it.id: f"answer to {it.value}" for it in output.get("__interrupt__", ())}
            output = invoke(Command(resume=answers) if answers else None)
    return output


def ended(run):
    while run.rest()["status"] == "paused":
        run.do("resume")
    return to_the_end(run)


def forks_of(run):
    return [(row, ended(run.fork(row["number"]))) for row in run.checkpoints()]


@pytest.mark.parametrize(
    "settings",
    [
        {"failing": "sync"},
        {"failing": "async", "sends": "xy"},
        {"failing": "subgraph"},
        {"failing": "sync", "beside": True},
        {"failing": "sync", "asks": True},
    ],
    ids=str,
)
def test_an_error_handler_runs_as_it_would_and_no_fork_repeats_a_tool(case, settings):
    run = ended(case("graph_features.handled", GIVEN, **settings))
    assert run.output == bare("handled", GIVEN, **settings)
    assert "sorry" in run.output["trail"] and "ConnectionError" in run.logs("traceback")
    for row, fork in forks_of(run):
        assert (fork.output, live_tools(fork)) == (run.output, Counter()), row
        if row["scope"] == ["beside"]:
            assert "ran undo" not in fork.logs(), row


def test_the_edges_of_a_node_that_failed_are_not_routed_again(case):
    run = case("graph_features.handled", GIVEN, failing="sync").wait("finished")
    preview = run.preview(run.before("sorry"), add("/trail/-", "rich"))
    assert (preview["next"], preview["rerouted"]) == (["sorry"], None)


@pytest.mark.parametrize("limit", ["model", "tool"])
def test_a_fork_goes_on_counting_towards_a_run_limit(case, limit):
    given = {"messages": ["Go."]}
    run = case("graph_features.limited", given, limit=limit).wait("finished")
    right = [message.content for message in bare("limited", given, limit=limit)["messages"]]
    assert [message["content"] for message in run.output["messages"]] == right
    for number in (run.before("model", 1), run.before("tools", 1)):
        fork = run.fork(number).wait("finished")
        assert without_ids(fork.output) == without_ids(run.output)
        assert not live_tools(fork) and run.preview(number)["lost"] == []


@pytest.mark.parametrize("sent", [False, True])
@pytest.mark.parametrize("stop", [None, "interrupt", "breakpoint"])
def test_untracked_values_last_just_as_long_as_they_would(case, stop, sent):
    run = ended(case("graph_features.untracked", GIVEN, stop=stop, sent=sent))
    assert run.output == bare("untracked", GIVEN, stop=stop, sent=sent)
    assert run.output["trail"][-1] == ("None False" if stop else "kept True")
    assert ended(run.fork(run.before("read"))).output == run.output


def test_a_later_turn_starts_without_untracked_values(case):
    run = case("graph_features.untracked", GIVEN).wait("finished")
    assert run.do("continue", {"input": GIVEN}).wait("finished").output == bare("untracked", GIVEN, GIVEN)


def test_untracked_values_outlast_a_crash(case, tmp_path):
    run = case("graph_features.untracked", GIVEN, stop="crash", file=str(tmp_path / "crashed")).wait("finished")
    assert (tmp_path / "crashed").exists() and run.output == bare("untracked", GIVEN)


@pytest.mark.parametrize("sent", [False, True])
def test_an_untracked_value_that_cannot_be_saved_is_named_and_left_out(case, sent):
    run = case("graph_features.untracked", GIVEN, lock=True, sent=sent).wait("finished")
    assert run.output["trail"][-1] == "kept True"
    assert run.preview(run.before("read"))["lost"] == [{"path": "/lock", "type": "lock"}]
    assert run.fork(run.before("read")).wait("finished").output["trail"][-1] == "kept False"


@pytest.mark.parametrize(("asks", "last"), [(False, "one two"), (True, "None None")])
def test_a_fork_in_a_subgraph_has_the_untracked_values_that_were_around_it(case, asks, last):
    run = ended(case("graph_features.untracked_around_a_subgraph", GIVEN, asks=asks))
    assert run.output == bare("untracked_around_a_subgraph", GIVEN, asks=asks) and run.output["trail"][-1] == last
    assert ended(run.fork(run.before("c"))).output == run.output


@pytest.fixture
def changed(case, tmp_path):
    """Starts a run with the old code, changes the code, and returns the run and the new code's own output."""

    def change(old, new, given=GIVEN, status="finished", **options):
        code = tmp_path / "code"
        code.write_text(old)
        run = case("graph_features.changing", given, options, code=str(code)).wait(status)
        code.write_text(new)
        return run, bare("changing", GIVEN, code=code)

    return change


@pytest.mark.parametrize(
    ("old", "new"), [("", "defer"), ("defer", ""), ("barrier", "barrier defer"), ("barrier defer", "barrier")]
)
def test_a_fork_goes_on_after_defer_was_switched(changed, old, new):
    run, right = changed(old, new)
    for node in ("longer", "longest") if "barrier" in old else ("longer",):
        fork = run.fork(number := run.before(node)).wait("finished")
        assert fork.output == right
        assert fork.checkpoint(number)["next"] == run.preview(number)["next"] == fork.checkpoint(number + 1)["ran"]


@pytest.mark.parametrize(("old", "new"), [("nested", "nested defer"), ("nested defer", "nested")])
def test_a_fork_in_a_subgraph_goes_on_after_defer_was_switched_around_it(changed, old, new):
    run, _ = changed(old, new)
    steps = run.fork(run.before("c")).wait("finished").steps()
    assert steps[-2:] == (["longest", "join"] if "defer" in new else ["join", "longest"])


def test_a_later_turn_says_why_its_state_does_not_fit_a_new_reducer(changed, tmp_path):
    run, _ = changed("barrier", "barrier")
    fork = run.fork(len(run.checkpoints()) - 1, replace("/extra", "text")).wait("finished")
    (tmp_path / "code").write_text("barrier reducer")
    assert "'extra' has changed" in fork.do("continue", {"input": GIVEN}).wait("failed")["error"]


@pytest.mark.parametrize(("old", "new"), [("", "barrier"), ("barrier", "")])
def test_a_fork_is_refused_only_where_a_changed_join_would_lose_count(changed, old, new):
    run, right = changed(old, new)
    reason = run.refusal(run.before("longer"))
    assert "['short', 'longer'] to 'join' has changed" in reason and "before 'short' ran" in reason
    assert run.fork(run.before("short")).wait("finished").output == right
    assert run.fork(len(run.checkpoints()) - 1).wait("finished").output == run.output


@pytest.mark.parametrize("new", ["reducer", "topic"])
def test_a_value_that_a_new_reducer_cannot_take_is_refused_until_it_is_edited(changed, new):
    run, _ = changed("barrier", f"barrier {new}", {**GIVEN, "extra": "text"})
    number = run.before("join")
    assert "'extra' has changed since this checkpoint. It holds a str" in run.refusal(number)
    merged = run.fork(number, replace("/extra", ["text"])).wait("finished").output["extra"]
    assert merged == (["text", "joined"] if new == "reducer" else ["joined"])


def test_a_channel_that_stores_its_value_in_another_form_is_refused(changed):
    run, _ = changed("", "finish", {**GIVEN, "extra": ["a", "b"]})
    assert "was a LastValue and is now a LastValueAfterFinish" in run.refusal(run.before("longer"))


def test_the_preview_names_a_new_edge_from_a_node_that_has_run(changed):
    run, _ = changed("", "edge")
    (note,) = run.preview(run.before("longer"))["warnings"]
    assert "edge from long to short, but long has already run" in note


def test_a_graph_within_an_unrecorded_one_is_unrecorded_and_repeats_no_tool(case):
    run = ended(case("graph_features.within_an_unrecorded_graph", GIVEN))
    assert run.output == {"trail": ["start", "a", "b", "stamped asking", "answer to Go on?", "z"]}
    assert run.steps() == ["outer", "z"] and run.logs().count("ran stamp") == 1
    for row, fork in forks_of(run):
        assert (fork.output, live_tools(fork)) == (run.output, Counter()), row


def test_a_fork_in_a_graph_with_memory_within_an_unrecorded_one_is_refused(case):
    run = case("graph_features.within_an_unrecorded_graph", GIVEN, memory=True).wait("finished")
    assert "checkpointer=False" in run.refusal(run.before("c"))
    assert run.fork(run.before("outer")).wait("finished").output == run.output


def test_an_async_tool_of_a_subagent_runs_no_step_twice(case):
    run = case("graph_features.async_only_subagent", {"messages": ["Go."]}).wait("finished")
    assert "fetched it" in run.output["messages"][-1]["content"]
    assert run.logs().count("ran stamp") == 1 and {call["status"] for call in run.calls()} == {"finished"}
