"""A program that records itself. Each line of its input is a call to make, and it prints what that returned."""

import json
import operator
import os
import sys
from typing import Annotated, TypedDict

from fakes import Chat
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt


class Notes(TypedDict):
    notes: Annotated[list, operator.add]


def line_of(*nodes, **options):
    builder = StateGraph(Notes).add_sequence(nodes)
    return builder.add_edge(START, nodes[0].__name__).compile(**options)


def greet(state, config):
    return {"notes": [f"hello {config['configurable'].get('user')}"]}


def ask_twice(state):
    return {"notes": [interrupt("first?"), interrupt("second?")]}


def ask_left(state):
    return {"notes": [f"left {interrupt('left?')}"]}


def ask_right(state):
    return {"notes": [f"right {interrupt('right?')}"]}


def remember(state, store):
    store.put(("desk",), "last", {"notes": len(state["notes"])})


def recall(state, store):
    return {"notes": [store.get(("desk",), state["notes"][-1]).value["said"]]}


@tool
def refund(order: int) -> str:
    """Pays an order back."""
    return f"refunded {order}"


memory = InMemoryStore()
greeter = line_of(greet, checkpointer=InMemorySaver())
asker = line_of(greet, ask_twice, checkpointer=InMemorySaver())
stopper = line_of(greet, remember, checkpointer=InMemorySaver(), store=memory, interrupt_before=["remember"])
keeper = line_of(remember, recall, checkpointer=InMemorySaver(), store=memory)
sides = StateGraph(Notes).add_node("left", line_of(ask_left)).add_node("right", line_of(ask_right))
both = sides.add_edge(START, "left").add_edge(START, "right").compile(checkpointer=InMemorySaver())
chat = create_agent(Chat(streaming=True), checkpointer=InMemorySaver())
refunds = create_agent(
    Chat(calls=[("refund", {"order": 7})]),
    [refund],
    middleware=[HumanInTheLoopMiddleware({"refund": True})],
    checkpointer=InMemorySaver(),
)

if __name__ == "__main__":
    import forkpoint

    if os.environ.get("FORKPOINT_SPOOL"):
        forkpoint.record()
    for asked in map(json.loads, sys.stdin):
        for key, said in asked.get("store", {}).items():
            memory.put(("desk",), key, {"said": said})
        given = Command(resume=asked["resume"]) if "resume" in asked else asked["input"]
        result = globals()[asked["graph"]].invoke(given, asked["config"])
        print(json.dumps(result, default=lambda it: getattr(it, "content", None) or it.id), flush=True)
