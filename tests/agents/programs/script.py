"""It has no guard, and its state and context are classes of `__main__`."""

from dataclasses import dataclass

from common import effect, record, say
from langgraph.graph import START, StateGraph
from pydantic import BaseModel

record()


class Order(BaseModel):
    number: int


class State(BaseModel):
    order: Order
    text: str = ""


@dataclass
class Context:
    user: str
    since: set


def greet(state, runtime):
    return {"text": f"Hello {runtime.context.user} {sorted(runtime.context.since)}"}


builder = StateGraph(State, context_schema=Context)
builder.add_sequence([greet, ("sign", lambda state: {"text": f"{state.text}, {signature(state.order)}"})])
builder.add_edge(START, "greet")
graph = builder.compile()
effect("script")


def signature(order):
    return f"order {order.number}"


say(graph.invoke({"order": Order(number=3)}, context=Context("ann", {2020})))
effect("after")
