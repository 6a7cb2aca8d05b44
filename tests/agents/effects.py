"""Agents of both styles whose tools log their side effects, for the tests of recovery."""

import operator
import os
import time
from typing import Annotated, TypedDict

import smolagents
from agent_shapes import Lines
from fakes import wait_for
from langchain_core import tools
from langgraph.graph import END, START, StateGraph

ROUNDS = 3


def act(label):
    """A label is a path. The call lasts while LABEL.stay exists, and logs to LABEL."""
    log(label, f"began {os.getpid()}")
    time.sleep(0.05)
    while os.path.exists(f"{label}.stay"):
        time.sleep(0.01)
    log(label, "ended")
    return os.path.basename(label)


def log(label, line):
    with open(label, "a") as file:
        file.write(f"{line}\n")


def work(label: str) -> str:
    """Has a side effect.

    Args:
        label: Names this call.
    """
    return act(label)


def pay(label: str) -> str:
    """Has a side effect that a person should approve.

    Args:
        label: Names this call.
    """
    return act(label)


class State(TypedDict, total=False):
    folder: str
    round: int
    got: Annotated[list, operator.add]


def graph(config):
    """Each round has two calls in a node, then a held call beside one in a subgraph."""
    working, paying = tools.tool(work), tools.tool(pay)

    def label(state, name):
        return {"label": f"{state['folder']}/{name}{state.get('round', 0)}"}

    def first(state):
        log(f"{state['folder']}.starts", state.get("round", 0))
        return {"got": [working.invoke(label(state, "a")), working.invoke(label(state, "b"))]}

    def held(state):
        try:
            return {"got": [paying.invoke(label(state, "pay"))]}
        except PermissionError:
            return {"got": ["refused"]}

    inner = StateGraph(State).add_node("call", lambda state: {"got": [working.invoke(label(state, "c"))]})
    subgraph = inner.add_edge(START, "call").compile()
    builder = StateGraph(State).add_node(first).add_node(held)
    builder.add_node("nested", lambda state: {"got": subgraph.invoke({**state, "got": []})["got"]})
    builder.add_node("count", lambda state: {"round": state.get("round", 0) + 1})
    builder.add_edge(START, "first").add_edge("first", "held").add_edge("first", "nested")
    builder.add_edge(["held", "nested"], "count")
    builder.add_conditional_edges("count", lambda state: "first" if state["round"] < ROUNDS else END)
    return builder.compile(interrupt_before=config["configurable"].get("interrupt_before"))


def coder(config):
    """The same calls, from generated code."""
    block = """
for name in 'ab':
    got.append(work(f'{folder}/{{name}}{round}'))
try:
    got.append(pay('{folder}/pay{round}'))
except Exception:
    got.append('refused')
got.append(work('{folder}/c{round}'))
"""
    folder = config["configurable"].get("folder")
    blocks = [block.format(folder=folder, round=round) for round in range(ROUNDS)]
    model = Lines(["got = []", *blocks, "final_answer({'got': got})"])
    return smolagents.CodeAgent([smolagents.tool(work), smolagents.tool(pay)], model)


def greedy(config):
    """Takes `megabytes`, pays, then waits for the file `gate`."""

    def take(state):
        taken = b"x" * (config["configurable"].get("megabytes", 0) << 20)
        tools.tool(pay).invoke({"label": f"{state['folder']}/pay"})
        wait_for(config["configurable"].get("gate"))
        return {"round": len(taken)}

    return StateGraph(State).add_node(take).add_edge(START, "take").compile()
