"""Graphs that do something else if they get "false" in place of false, or [1, 200] in place of [1200]."""

from typing import Literal

from fakes import Chat
from graph_shapes import chain
from langchain_core.tools import tool
from langgraph.types import interrupt
from pydantic import BaseModel, Field


class Address(BaseModel):
    street: str
    floor: int | None = Field(None, ge=0)


class Parcel(BaseModel):
    contents: str
    weight: float = Field(le=30, description="In kilograms.")


@tool
def ship(
    orders: list[int],
    to: Address,
    parcels: list[Parcel],
    note: str = "",
    speed: Literal["slow", "fast"] = "slow",
    bill_to: Address | None = None,
) -> str:
    """Sends parcels."""
    return repr([orders, to, parcels, note, bill_to])


@tool
def query(sql: str) -> str:
    """Runs SQL."""
    return "done"


def deleting(settings):
    return chain(("ask", lambda state: {"trail": ["deleted" if interrupt("Delete the account?") else "kept"]}))


def asking(settings):
    def ask(state):
        return {"trail": [interrupt(settings["question"], response_schema=settings.get("schema"))]}

    return chain(("ask", ask))


def reviewed(settings):
    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware

    review = HumanInTheLoopMiddleware({"ship": True, "query": True}, interrupt_mode=settings.get("mode", "batched"))
    return create_agent(Chat(calls=settings["calls"]), [ship, query], middleware=[review])


ODD = {
    "amount": 120.0,
    "tiny": 1e-320,
    "zero": -0.0,
    "big": 2**70 + 1,
    "none": None,
    "empty": "",
    "lines": "\n a\r\nb\rc\n",
    "windows": "a\r\nb",
    "spaces": "  x ",
    "word": "false",
    "digits": "007",
    "nul": "a\0\ud800",
    "flag": False,
    "list": [1, 1.0, True, "1", None, "", [], {}, [" a"]],
    "": {"a.b": {"items": 1}, "$ref": "x"},
    "many": list(range(2000)),
}


def odd(settings):
    """Asks about a call that has no schema, and gives what it was told to run."""
    request = {"action_request": {"action": "odd", "args": ODD}, "config": {"allow_edit": True}}
    return chain(("ask", lambda state: {"trail": [ascii(interrupt(request)[0]["args"]["args"])]}))
