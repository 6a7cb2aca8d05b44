"""One node that loops, and appends a message of 1 KB at each step."""

import os
import time
from typing import Annotated, Any, TypedDict

from langchain_core.messages import AIMessage, AnyMessage
from langgraph.graph import END, START, StateGraph, add_messages


class State(TypedDict, total=False):
    messages: Annotated[list[AnyMessage], add_messages]
    done: int
    steps: int
    delay: float


def append(state: State) -> dict[str, Any]:
    if delay := state.get("delay"):
        time.sleep(delay)
    return {"messages": [AIMessage(os.urandom(512).hex())], "done": state["done"] + 1}


builder = StateGraph(State).add_node(append).add_edge(START, "append")
graph = builder.add_conditional_edges(
    "append", lambda state: "append" if state["done"] < state["steps"] else END
).compile()
