"""It hides a field of its config and one of its context."""

import os

from common import record, say
from langgraph.graph import START, StateGraph
from typing_extensions import TypedDict

os.environ["FORKPOINT_HIDE"] = "user_id,phone"
record()


class State(TypedDict):
    text: str


def greet(state, config, runtime):
    return {"text": f"{config['configurable']['user_id'].split('@')[1]} {runtime.context['phone'].split('-')[0]}"}


graph = StateGraph(State).add_node(greet).add_edge(START, "greet").compile()
config = {"configurable": {"user_id": "ann@example.org", "thread_id": "ann@example.org"}}
say(graph.invoke({"text": ""}, config, context={"phone": "555-0199"}))
