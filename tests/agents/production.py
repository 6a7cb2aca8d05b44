"""Agents whose threads are written by stock savers, and imported."""

import dataclasses
import datetime
import decimal
import enum
import os
import pathlib
import uuid
from typing import Any, Literal, NamedTuple, TypedDict

import graph_shapes
from graph_shapes import Chat, Merged, chain, step
from langchain_core.tools import tool
from langgraph.func import task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt
from pydantic import BaseModel


def touch(path):
    pathlib.Path(path).touch()


class Toucher:
    def __init__(self, path):
        touch(path)


@dataclasses.dataclass
class Checked:
    path: str

    def __post_init__(self):
        touch(self.path)


class Colour(enum.Enum):
    RED = "red"


class Point(NamedTuple):
    x: int
    y: int


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    colour: Colour = Colour.RED


class Owner(BaseModel):
    pets: list[Cat | Dog]
    best: dict[str, Dog | None]
    pair: tuple[int, int]


class Holding(TypedDict):
    held: Any
    seen: str


def assortment():
    return [
        Owner(pets=[Cat(), Dog()], best={"a": Dog(), "b": None}, pair=(1, 2)),
        Point(1, 2),
        {3},
        {4: b"\0"},
        datetime.datetime(2024, 1, 2, tzinfo=datetime.UTC),
        datetime.date(2024, 1, 2),
        decimal.Decimal("1.10"),
        uuid.UUID(int=5),
        pathlib.Path("/a/b"),
    ]


def holding():
    return chain(("look", lambda state: {"seen": repr(state["held"])}), state=Holding)


def failing():
    def flaky(state):
        if "IN_PRODUCTION" in os.environ:
            raise ValueError("out of stock")
        return {"trail": ["flaky"]}

    builder = StateGraph(Merged).add_node(*step("done", True)).add_node("flaky", flaky)
    return builder.add_edge(START, "done").add_edge(START, "flaky")


def asking_in_a_tool():
    @tool
    def refund(amount: int) -> str:
        """Asks first."""
        return f"refunded {amount}: {interrupt('refund?')}"

    model = Chat(calls=[("refund", {"amount": 5})])
    builder = StateGraph(MessagesState).add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    builder.add_node("tools", ToolNode([refund])).add_edge(START, "model").add_edge("tools", "model")
    return builder.add_conditional_edges("model", tools_condition)


def asking_in_a_task():
    @task
    def ask():
        return interrupt("go on?")

    return chain(("around", lambda state: {"trail": [*state["trail"], ask().result()]}))


def make(config):
    name = config["configurable"].get("shape", "linear")
    if path := config["configurable"].get("environment_to"):
        pathlib.Path(path).write_text(repr(dict(os.environ)))
    return (graph_shapes.SHAPES.get(name) or globals()[name])()
