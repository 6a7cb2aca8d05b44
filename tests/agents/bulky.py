"""Graphs with large values, chosen by `shape`."""

import operator
import random
from typing import Annotated, Any, TypedDict

from fakes import wait_for
from langchain_core.tools import tool
from langgraph.graph import END, START, StateGraph
from langgraph.types import interrupt


class State(TypedDict, total=False):
    seed: str
    kind: str
    size: int
    gate: str
    texts: Annotated[list, operator.add]
    value: Any
    answer: Any


def make(config):
    return {"hoard": hoard, "huge": huge}[config["configurable"].get("shape", "hoard")]().compile()


def text(seed, size=2000):
    return random.Random(str(seed)).randbytes(size // 2).hex()


def frame(seed, rows):
    import numpy
    import pandas

    return pandas.DataFrame(numpy.random.default_rng(list(seed.encode())).random((rows, 4)))


def hoard():
    """Runs with one seed share every value. It drops its values, waits, and then has the same ones again."""

    def gather(state):
        table = {1: frame(state["seed"], 10_000)} if state.get("kind") == "frame" else None  # pickled, and set apart
        return {
            "texts": [text([state["seed"], len(state["texts"]) + n]) for n in range(20)],
            "value": [table, text(state["seed"], state.get("size", 2000))],
        }

    def drop(state):
        if "gate" in state:
            wait_for(state["gate"])
        return {"value": None}

    def count(state):
        table, words = state["value"]
        return {"answer": [words[-8:], table and float(table[1].to_numpy().sum()), len("".join(state["texts"]))]}

    steps = [gather, drop, ("again", gather), count]
    return StateGraph(State).add_sequence(steps).add_edge(START, "gather").add_edge("count", END)


@tool
def produce(kind: str, size: int) -> Any:
    """Makes a value of about this many bytes, or items."""
    if kind == "frame":
        return frame(kind, size // 32)
    if kind in ("list", "dict"):
        items = [{"n": n, "text": f"item {n} " * 14} for n in range(size)]
        return items if kind == "list" else {f"key {n}": item for n, item in enumerate(items)}
    return text(kind, size) if kind == "text" else random.Random(kind).randbytes(size)


def huge():
    """The value is a tool's result, in the state, changed at its end, asked about, and an error's message."""

    def fill(state):
        return {"value": produce.invoke({"kind": state["kind"], "size": state["size"]})}

    def change(state):
        value = state["value"]
        if isinstance(value, dict):
            return {"value": {**value, "last": 1}}
        return {"value": value[:-1]}

    def ask(state):
        return {"answer": [interrupt({"look": state["value"]}), len(state["value"])]}

    def end(state):
        if state["answer"][0] == "fail":
            fail.invoke({"reason": str(state["value"])[:2_000_000]})

    return StateGraph(State).add_sequence([fill, change, ask, end]).add_edge(START, "fill").add_edge("end", END)


@tool
def fail(reason: str) -> str:
    """Prints the reason, and raises it."""
    print(reason)
    raise ValueError(reason)
