"""Graphs whose nodes run again after an answer."""

import datetime
import os
import random
import secrets
import string
import time
import uuid
from pathlib import Path
from typing import Annotated, TypedDict

from graph_shapes import Merged, chain
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.channels import UntrackedValue
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt
from reading import Script, asking_for

FRESH = {
    "uuid": lambda: str(uuid.uuid4()),
    "short uuid": lambda: f"REQ-{uuid.uuid4().hex[:8]}",
    "upper case": lambda: str(uuid.uuid4())[:4].upper(),
    "token": lambda: secrets.token_hex(8),
    "link": lambda: f"https://shop.example/confirm/{secrets.token_urlsafe(16)}",
    "bytes": lambda: os.urandom(6).hex(),
    "number": lambda: random.randint(1000, 9999),
    "fraction": lambda: random.random(),
    "letters": lambda: "".join(random.choices(string.ascii_uppercase, k=6)),
    "now": lambda: datetime.datetime.now().isoformat(),
    "epoch": lambda: time.time(),
    "clock": lambda: datetime.datetime.now().strftime("%H:%M:%S"),
    "stamp": lambda: datetime.datetime.now().strftime("order-%Y%m%d-%H%M%S"),
    "expiry": lambda: (datetime.datetime.now() + datetime.timedelta(hours=1)).isoformat(),
    "message": lambda: AIMessage("May I?", id=str(uuid.uuid4())),
}


class Noted(TypedDict, total=False):
    trail: list
    note: Annotated[str, UntrackedValue(str)]


def fresh(settings):
    """Its question has every kind of fresh value, and a price from outside."""

    def question():
        return {"price": int(Path(settings["price"]).read_text()), **{name: make() for name, make in FRESH.items()}}

    @tool
    def ship() -> str:
        """Asks from a thread of its own."""
        return interrupt(question())

    if settings["within"] == "tool":
        steps = [("ask", asking_for(("ship", {}))), ("tools", ToolNode([ship]))]
        return StateGraph(MessagesState).add_sequence(steps).add_edge(START, "ask")
    return chain(("ask", lambda state: {"messages": [AIMessage(interrupt(question()))]}), state=MessagesState)


def limited(settings):
    """In bare LangChain, an interrupt starts the count of the run's model calls anew."""
    from asking import confirm
    from langchain.agents import create_agent
    from langchain.agents.middleware import ModelCallLimitMiddleware

    model = Script(rounds=[[("confirm", {"what": what})] for what in "ab"])
    return create_agent(model, [confirm], middleware=[ModelCallLimitMiddleware(run_limit=2)])


def asks_twice(settings):
    """A node calls one subgraph twice. An interrupt empties `note`, so the first call then has the second's input."""

    inner = chain(("ask", lambda state: {"trail": [*state["trail"], interrupt("Sure?")]}))

    def twice(state):
        return {"trail": [inner.invoke({"trail": [state.get("note", "gone")]})["trail"] for _ in "ab"]}

    return chain(("note", lambda state: {"note": "noted"}), ("twice", twice), state=Noted)


def notes_beside(settings):
    """Two branches ask. After the answers, one writes an untracked value."""
    inner = chain(("ask", lambda state: {"trail": [interrupt("Sure?")]}), "end")

    def note(state):
        return {"note": inner.invoke({"trail": []})["trail"][0]}

    builder = (
        StateGraph(Noted)
        .add_node(note)
        .add_node("other", lambda state: {"trail": inner.invoke({"trail": []})["trail"]})
    )
    builder.add_node("last", lambda state: {"trail": [state.get("note", "gone")]}).add_edge(["note", "other"], "last")
    return builder.add_edge(START, "note").add_edge(START, "other")


def confirms_beside(settings):
    from asking import confirm

    def branch(name):
        inner = chain("first", ("ask", lambda state: {"trail": [confirm.invoke(name)]}))
        return lambda state: {"trail": inner.invoke({"trail": []})["trail"]}

    builder = StateGraph(Merged).add_node("left", branch("left")).add_node("right", branch("right"))
    return builder.add_edge(START, "left").add_edge(START, "right")


def bookings(settings):
    def book(item: str) -> str:
        """Asks, then books."""
        said = interrupt({"book": item})
        print(f"ran book {item} {said}")
        return f"{item}={said}"

    async def book_later(item: str) -> str:
        """Asks, then books."""
        return book(item)

    ask = asking_for(*(("book", {"item": item}) for item in ("taxi", "hotel", "taxi")))
    tools = ToolNode([tool("book")(book_later if settings["is_async"] else book)])
    return StateGraph(MessagesState).add_sequence([("ask", ask), ("tools", tools)]).add_edge(START, "ask")
