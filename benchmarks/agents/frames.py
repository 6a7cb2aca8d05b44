"""Steps that leave a DataFrame of 200 MB alone: in a graph, and in a CodeAgent."""

from typing import Any, TypedDict

from langgraph.graph import END, START, StateGraph
from smolagents import ChatMessage, CodeAgent, Model

STEPS = 12
MAKE = """import numpy as np, pandas as pd
frame = pd.DataFrame(np.ones((2_000_000, 10)).cumsum(0), columns=list("abcdefghij"))
frame["day"] = pd.date_range("2026-01-01", periods=2_000_000, freq="s")
frame["region"] = ["north", "south", "east", "west"] * 500_000
frame["count"] = range(2_000_000)
frame"""


class State(TypedDict, total=False):
    frame: Any
    done: int


def load(state: State) -> State:
    exec(MAKE, names := {})
    return {"frame": names["frame"], "done": 0}


builder = StateGraph(State).add_node(load).add_node("count", lambda state: {"done": state["done"] + 1})
builder.add_edge(START, "load").add_edge("load", "count")
graph = builder.add_conditional_edges("count", lambda state: "count" if state["done"] < STEPS else END).compile()


class Counting(Model):
    def generate(self, messages: list[Any], **options: Any) -> ChatMessage:
        done = sum(message.role == "assistant" for message in messages)
        code = MAKE if not done else f"n = {done}" if done < STEPS else "final_answer(len(frame))"
        return ChatMessage("assistant", f"Thought: Next.\n<code>\n{code}\n</code>")


agent = CodeAgent([], Counting(), additional_authorized_imports=["numpy", "pandas"], verbosity_level=-1)
