"""Counts to `to`. With `gates`, step N waits until the file `gates/N` exists."""

from typing import TypedDict

from fakes import wait_for
from langgraph.graph import END, START, StateGraph


class Count(TypedDict, total=False):
    n: int
    to: int
    gates: str


def count(state):
    n = state.get("n", 0) + 1
    print(f"counting {n}")
    wait_for(state.get("gates") and f"{state['gates']}/{n}")
    return {"n": n}


builder = StateGraph(Count).add_node(count).add_node("done", lambda state: {}).add_edge(START, "count")
builder.add_conditional_edges(
    "count", lambda state: "count" if state["n"] < state.get("to", 3) else "done", ["count", "done"]
)
graph = builder.add_edge("done", END).compile()
