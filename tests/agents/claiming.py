"""A graph whose state has what screens have been wrong about."""

import datetime
import enum
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypedDict

from langgraph.graph import START, StateGraph


class Colour(enum.Enum):
    RED = "red"


@dataclass
class SlackMessage:
    id: str
    content: str
    timing: int = 0


class State(TypedDict, total=False):
    own: Any
    price: Decimal
    colour: Colour
    day: datetime.date
    rows: list[Any]


def shop(settings):
    def price(state):
        print("ÉCOLE Straße ΟΔΟΣ 100%")
        return {"price": Decimal("120.50"), "colour": Colour.RED, "day": datetime.date(2025, 5, 1)}

    def ship(state):
        return {}

    return StateGraph(State).add_sequence([price, ship]).add_edge(START, "price").compile()
