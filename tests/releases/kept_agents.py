"""The agents whose runs each release keeps. Stored values name these classes, so only add to this file."""

import dataclasses
import datetime
import decimal
import enum
from typing import Annotated, TypedDict

from langchain_core.language_models import FakeListChatModel
from langchain_core.tools import tool
from langgraph.config import get_store
from langgraph.graph import START, StateGraph, add_messages
from langgraph.types import interrupt
from pydantic import BaseModel
from smolagents import ChatMessage, CodeAgent, Model


class Size(enum.Enum):
    LARGE = "large"


class Order(BaseModel):
    amount: decimal.Decimal
    size: Size


@dataclasses.dataclass
class Visit:
    day: datetime.date
    tags: set


class State(TypedDict):
    messages: Annotated[list, add_messages]
    order: Order
    visit: Visit
    numbers: list
    paid: str


@tool
def pay(amount: str) -> str:
    """Pays."""
    print(f"ran pay {amount}")
    return f"paid {amount}"


def read(state):
    get_store().put(("orders",), "last", {"seen": True})
    reply = FakeListChatModel(responses=["Noted."]).invoke(state["messages"])
    visit = Visit(datetime.date(2020, 2, 29), {"a"})
    order = Order(amount="3.10", size=Size.LARGE)
    return {"messages": [reply], "order": order, "visit": visit, "numbers": [*range(70), b"\0"]}


def confirm(state):
    return {"messages": [interrupt("Go on?")]}


def settle(state):
    seen = get_store().get(("orders",), "last").value
    return {"paid": f"{pay.invoke(str(state['order'].amount))} {state['order'].size} {state['visit']} {seen}"}


inner = StateGraph(State).add_sequence([confirm, settle]).add_edge(START, "confirm").compile()
desk = StateGraph(State).add_sequence([read, ("inner", inner)]).add_edge(START, "read").compile()


class Lines(Model):
    def generate(self, messages, **options):
        lines = ["rate = 2\ndef total(n):\n    return n * rate", "1 / 0", "final_answer(total(10))"]
        return ChatMessage("assistant", f"<code>{lines[sum(it.role == 'assistant' for it in messages)]}</code>")


def coder():
    return CodeAgent([], Lines())


class Filing(Model):
    def generate(self, messages, **options):
        lines = [
            "rates = {'EUR': 2}\nopen('n.txt', 'w').write('10')",
            "final_answer(rates['EUR'] * int(open('n.txt').read()))",
        ]
        return ChatMessage("assistant", f"<code>{lines[sum(it.role == 'assistant' for it in messages)]}</code>")


def filer():
    """For the OS sandbox."""
    return CodeAgent([], Filing())
