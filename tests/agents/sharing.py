"""Repeats what it is given wherever an agent can, and grows its state for `steps` steps."""

import operator
import os
from typing import Annotated, Any, TypedDict

from langchain_core.tools import tool
from langgraph.graph import END, START, StateGraph


class State(TypedDict, total=False):
    text: str
    password: str
    steps: int
    said: Annotated[list, operator.add]
    story: Annotated[str, operator.add]
    odd: Any


@tool
def echo(text: str) -> str:
    """Repeats the text."""
    return text


def grow(state):
    line = f"line {len(state['said'])} " * 20
    return {"said": [{"content": line}], "story": line}


def tell(state, config, runtime):
    known = (
        state.get("password"),
        config["configurable"].get("api_key"),
        runtime.context,
        os.environ["SERVICE_API_KEY"],
    )
    text = f"{state.get('text')} {known}"
    print(text)
    return {"odd": {echo.invoke({"text": text}): 2**53 - 1, "wide": {f"k{n}": n / 2 for n in range(40)}, "none": []}}


def end(state):
    if "text" in state:
        raise ValueError(f"{state['text']} {state['password']}")


builder = StateGraph(State).add_node(grow).add_sequence([tell, end]).add_edge(START, "grow").add_edge("end", END)
builder.add_conditional_edges("grow", lambda state: "grow" if len(state["said"]) < state.get("steps", 1) else "tell")
graph = builder.compile()
