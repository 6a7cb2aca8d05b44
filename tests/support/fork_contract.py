"""Records and forks the agents in graph_shapes.py and agent_shapes.py."""

import functools
import json
from collections import Counter

import agent_shapes
import graph_shapes

from tests.support.product import add, replace

SHAPES = [("graph", name) for name in graph_shapes.SHAPES] + [("smol", name) for name in agent_shapes.SHAPES]
PARALLEL = graph_shapes.PARALLEL | agent_shapes.PARALLEL
CHATS = ("tool_node", "agent_with_middleware", "subgraph_in_a_tool")


def to_the_end(run, may_act=False):
    while run.rest()["status"] == "waiting":
        asked = run.questions()[0]
        if asked["kind"] == "unrecorded":
            assert may_act or "failed when" in asked["description"], asked
            run.decide("approve" if may_act else "reuse")
        else:
            run.answer(f"answer to {asked['value']}")
    return run.wait("finished")


def without_ids(value):
    if isinstance(value, dict):
        return {key: without_ids(item) for key, item in value.items() if key != "id"}
    return [without_ids(item) for item in value] if isinstance(value, list) else value


def live_tools(run):
    query = "select gist from runs_call where run_id = %s and kind = 'tool' and source = 'live'"
    return Counter(gist for (gist,) in run.product.sql(query, run.id))


def marking(checkpoint):
    """An edit that must reach the output, if there is one."""
    state, following = checkpoint["state"], checkpoint["next"]
    if "trail" in state:
        return add("/trail/-", "EDITED")
    if "messages" in state:
        return replace("/messages/0/content", "EDITED")
    if "__end__" in state:
        return add("/__end__/trail/-", "EDITED")
    if following in (["think"], ["plan"]):
        return replace("/task", "EDITED")
    if following == ["act"]:
        is_code = "code" in state["system_prompt"][:100]
        return replace(
            "/action",
            'final_answer("EDITED")' if is_code else [{"name": "final_answer", "arguments": {"answer": "EDITED"}}],
        )
    if following == ["finish"] and state["memory"][-1]["is_final_answer"]:
        return replace(f"/memory/{len(state['memory']) - 1}/action_output", "EDITED")
    return replace("/task", "EDITED") if following else None


@functools.cache
def recorded(product, agent, shape):
    """Made once for each server, so a test may fork it but must not change it."""
    chat = {"messages": [{"role": "user", "content": "hi"}]}
    given = {"task": "Work."} if agent == "smol" else chat if shape in CHATS else {"trail": ["start"]}
    return to_the_end(product.start(agent, given, config={"shape": shape}))


def is_sampled(number):
    """Every third checkpoint, so that steps which alternate are both among them."""
    return number % 3 == 1


def check(product, agent, shape, is_chosen=lambda number: True):
    check_run(recorded(product, agent, shape), shape, is_chosen)


def check_run(parent, shape, is_chosen):
    """Forks the chosen checkpoints of a run twice: as they are, and with an edit."""
    rows, stored = parent.checkpoints(), parent.stored()
    chosen = [row for row in rows if is_chosen(row["number"])]
    assert chosen

    for row in chosen:
        number, checkpoint = row["number"], parent.checkpoint(row["number"])
        edit = marking(checkpoint)
        same, edited = parent.fork(number), edit and parent.fork(number, edit)
        to_the_end(same)
        left = Counter(
            "/".join([*it["scope"], name]) for it in rows[number + 1 :] for name in it["ran"] if name != "__start__"
        )
        assert same.state(number) == checkpoint["state"], row
        assert without_ids(same.output) == without_ids(parent.output), row
        assert Counter(same.steps()) <= left if shape in PARALLEL else Counter(same.steps()) == left, row
        assert all(call.startswith("delegate") for call in live_tools(same)), row  # entered, for the graph inside
        if edited:
            assert "EDITED" in json.dumps(to_the_end(edited, may_act=True).output), row

    assert parent.stored() == stored
