"""Threads that the stock savers write are imported, inspected and forked."""

import json
import os
from collections import Counter

import graph_shapes
import production
import pytest
from langchain_core.messages import BaseMessage
from langgraph.types import Command

from tests.support.product import add

USUAL = (
    *("delta_channel", "nested_twice", "built_in_the_node", "subgraph_with_memory"),
    *("sends_to_subgraphs", "functional", "subgraph_in_a_tool", "error_handler"),
)
# With IMPORT_EVERYTHING=1, every checkpoint of every shape is forked, from both savers. That takes minutes.
EVERYTHING = "IMPORT_EVERYTHING" in os.environ
# They keep state that no stock saver has.
BEYOND_THE_THREAD = ("with_a_store", "agent_kept_between_nodes", "untracked_channel")
KINDS = ("postgres", "sqlite")
CASES = (
    [(kind, shape) for shape in graph_shapes.SHAPES if shape not in BEYOND_THE_THREAD for kind in KINDS]
    if EVERYTHING
    else [(KINDS[at % 2], shape) for at, shape in enumerate(USUAL)]
)


def plain(value):
    """Messages by what they say, whether live or as the API shows them."""
    if isinstance(value, BaseMessage):
        return [value.type, value.content]
    if isinstance(value, dict):
        return [value["type"], value["content"]] if "$type" in value else {k: plain(v) for k, v in value.items()}
    return [plain(item) for item in value] if isinstance(value, list) else value


def to_the_end(run):
    while run.rest()["status"] == "waiting":
        asked = run.questions()[0]
        run.decide("approve") if asked["kind"] == "unrecorded" else run.answer(f"answer to {asked['value']}")
    return run.wait("finished")


def rows_by_id(run):
    query = "select checkpoint_id, number from runs_checkpoint where run_id = %s"
    return {key: run.checkpoint(number) for key, number in run.product.sql(query, run.id)}


def assert_shows_the_history(thread, runs):
    shown = {key: row for run in runs for key, row in rows_by_id(run).items()}
    for snapshot in thread.history():
        row = shown[snapshot.config["configurable"]["checkpoint_id"]]
        assert row["next"] == list(snapshot.next)
        if snapshot.metadata.get("source") != "input" and thread.shape != "functional":  # we show an input as state
            assert plain({key: row["state"][key] for key in snapshot.values}) == plain(snapshot.values)
    for saved in thread.saver.list(thread.config):
        if saved.config["configurable"]["checkpoint_ns"] and saved.metadata["source"] == "loop":
            assert shown[saved.checkpoint["id"]]["state"]["trail"] == saved.checkpoint["channel_values"]["trail"]


@pytest.mark.parametrize(("kind", "shape"), CASES)
def test_a_thread_shows_its_history_and_its_forks_end_as_it_did(stock, kind, shape):
    thread = stock(shape, kind)
    output = thread.start()
    while "__interrupt__" in output:
        output = thread.invoke(Command(resume=f"answer to {output['__interrupt__'][0].value}"))
    (run,) = thread.imported()
    assert (run["status"], plain(run.output)) == ("finished", plain(output))
    assert_shows_the_history(thread, [run])

    rows = run.checkpoints()
    inner = [row for row in rows if row["scope"] and row["next"]]
    for row in rows if EVERYTHING else [inner[-1] if inner else rows[-2]]:
        fork = to_the_end(run.fork(row["number"]))
        later = rows[row["number"] + 1 :]
        left = Counter("/".join([*it["scope"], name]) for it in later for name in it["ran"] if name != "__start__")
        assert plain(fork.output) == plain(output), row
        ran = Counter(step for step in fork.steps() if step.rpartition("/")[2] not in ("think", "act", "finish"))
        assert ran <= left if shape in graph_shapes.PARALLEL else ran == left, row
        if EVERYTHING and "trail" in run.state(row["number"]):
            assert "EDITED" in json.dumps(to_the_end(run.fork(row["number"], add("/trail/-", "EDITED"))).output), row


def test_branches_become_forks_and_the_newest_is_last(stock):
    thread = stock("nested_twice", "postgres")
    thread.start()
    thread.invoke({"trail": ["again"]})
    point = thread.history()[2]
    travelled = thread.invoke(None, point.config)
    edited = thread.invoke(None, thread.graph.update_state(point.config, {"trail": ["edited"]}))
    original, again, newest = runs = thread.imported()
    assert again["parent"] == newest["parent"] == {"run": original.id, "checkpoint": 2}
    assert (original.output["trail"][0], again.output, newest.output) == ("again", travelled, edited)
    assert newest.state(2) == {"trail": ["edited"]}
    assert_shows_the_history(thread, runs)
    assert newest.fork(newest.before("c")).wait("finished").output == edited
    assert [run.id for run in thread.imported()] == [run.id for run in runs]


def test_an_update_and_steps_that_were_not_saved_have_rows_that_say_so(stock):
    thread = stock("delta_channel")
    thread.graph.invoke({"trail": ["start"]}, thread.config, durability="exit")
    thread.graph.update_state(thread.config, {"trail": ["more"]}, as_node="b")
    (run,) = thread.imported()
    assert [row["ran"] for row in run.checkpoints()][-2:] == [["steps not saved"], ["update_state"]]
    assert_shows_the_history(thread, [run])
    assert run.do("resume").wait("finished").output == thread.invoke()


def test_a_join_that_was_stored_as_due_too_early_is_not_shown_as_run(stock):
    thread = stock("branches_and_join", "postgres")
    thread.start()
    query = "update checkpoint_blobs set blob = %s where thread_id = %s and starts_with(channel, 'join:')"
    query += " and position('left' in blob) > 0"
    thread.saver.conn.execute(query, [thread.saver.serde.dumps_typed({"left", "later"})[1], thread.name])
    (run,) = thread.imported()
    assert run.steps() == ["left", "right", "later", "join"]
    assert "Checkpoint 2 was stored with join to run next" in str(run.stored())


def test_values_keep_their_types(stock):
    thread = stock("holding", "postgres")
    output = thread.invoke({"held": production.assortment()})
    (run,) = thread.imported()
    assert run.fork(1).wait("finished").output["seen"] == output["seen"]


def test_a_thread_from_an_older_langgraph_forks(stock):
    thread = stock("tool_node")
    said = {"lc": 1, "type": "constructor", "id": ["langchain", "schema", "messages", "HumanMessage"]}
    checkpoint = {
        "v": 1,
        "ts": "2024-08-27T20:22:52+00:00",
        "channel_values": {"messages": [{**said, "kwargs": {"content": "old"}}], "start:model": "__start__"},
        "channel_versions": {"messages": "0002.ab", "start:model": "0002.cd", "__start__": "0002."},
        "versions_seen": {"__start__": {"__start__": "0001.ef"}},
        "pending_sends": [],
    }
    row = thread.name, "1ef64b22-315d-6eae-8000-000000000000", json.dumps(checkpoint), '{"source": "loop", "step": 0}'
    with thread.saver.cursor() as cursor:
        cursor.execute("insert into checkpoints values (?, '', ?, null, 'json', ?, ?)", row)
    (run,) = thread.imported()
    fork = run.fork(0, tools="reuse").wait("finished")
    assert fork.output["messages"][-1]["content"] == "You said: old | stamped one"
