"""Graphs in which it is easy to blame the wrong step."""

import operator
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt


class State(TypedDict, total=False):
    total: int
    left: str
    right: str
    log: Annotated[list, operator.add]
    queue: list


class Total(TypedDict):
    total: int


def chain(schema, **nodes):
    return StateGraph(schema).add_sequence(list(nodes.items())).add_edge(START, next(iter(nodes))).compile()


def side_by_side():
    builder = StateGraph(State)
    builder.add_node("a", lambda state: {"left": "L", "log": ["from a"]})
    builder.add_node("b", lambda state: {"right": "R", "log": ["from b"]})
    builder.add_node("sent", lambda state: {"log": ["from sent"]})
    return builder.add_conditional_edges(START, lambda state: ["a", "b", Send("sent", {})]).compile()


def nested():
    private = chain(Total, scribble=lambda state: {"total": 500})
    shared = chain(State, look=lambda state: {}, double=lambda state: {"total": state["total"] * 2}, rest=lambda _: {})

    def aside(state):
        private.invoke({"total": 0})

    return chain(State, first=lambda state: {"total": 7}, aside=aside, shared=shared, last=lambda state: {})


def moving():
    return chain(
        State,
        fill=lambda state: {"queue": ["x", {"id": 1, "n": 0}]},
        push=lambda state: {"queue": [*state["queue"], "y"]},
        shift=lambda state: {"queue": [{"id": 1, "n": 1}, "y"]},
        again=lambda state: {"queue": [*state["queue"], "y"]},
    )


def asking():
    return chain(State, ask=lambda state: {"total": interrupt("How many?")}, last=lambda state: {})
