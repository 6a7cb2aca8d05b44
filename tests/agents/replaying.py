"""Graphs whose calls are worth replaying."""

import datetime
import decimal
import os
import socket
import uuid
from typing import Annotated

from fakes import Chat
from graph_shapes import Merged, chain, jitter, stamp
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.config import get_store
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode
from langgraph.types import Command, Send


@tool
def roll() -> str:
    """Never the same twice."""
    print("ran roll")
    return os.urandom(8).hex()


@tool(response_format="content_and_artifact")
def quote() -> tuple[str, dict]:
    """Has an artifact, and writes to the Store."""
    print("ran quote")
    get_store().put(("quotes",), os.environ["QUOTE_KEY"], {"price": 3})
    return "quoted", {"price": decimal.Decimal("3.10")}


@tool
def hand_over(state: Annotated[dict, InjectedState], call: Annotated[str, InjectedToolCallId]) -> Command:
    """Returns the whole conversation."""
    print("ran hand_over")
    return Command(update={"messages": [*state["messages"], ToolMessage("handed", tool_call_id=call)]}, goto="last")


def new_ids(settings):
    """Its tool calls have other ids in every run, as a real model's do."""
    os.environ["QUOTE_KEY"] = settings["item"]

    def ask(state):
        return {
            "messages": [AIMessage("", tool_calls=[{"name": settings["tool"], "args": {}, "id": uuid.uuid4().hex}])]
        }

    def last(state):
        found = get_store().get(("quotes",), settings["item"])
        return {"messages": [AIMessage(f"{state['messages'][-1].artifact!r} {found and found.value}")]}

    builder = StateGraph(MessagesState).add_sequence([ask, ("tools", ToolNode([quote, hand_over])), last])
    return builder.add_edge(START, "ask")


def rolls(settings):
    return chain(*((name, lambda state: {"trail": [*state["trail"], roll.invoke({})]}) for name in "abc"))


def stamps(settings):
    def send(state):
        try:
            return {"trail": [*state["trail"], stamp.invoke("first"), mail.invoke(state["trail"][0])]}
        except ValueError as error:
            return {"trail": [str(error)]}

    @tool
    def mail(to: str) -> str:
        """Has a side effect, or fails."""
        print(f"ran mail {to}")
        if to == "nobody":
            raise ValueError("no such address")
        return f"mailed {to}"

    return chain("a", ("send", send), "z")


def models(settings):
    def streamed(state):
        return {"trail": [*state["trail"], "".join(chunk.text for chunk in Chat().stream(state["trail"][0]))]}

    async def awaited(state):
        prompt = f"{datetime.datetime.now().isoformat()} {uuid.uuid4()}"
        return {"trail": [*state["trail"], (await Chat().ainvoke(prompt)).text]}

    async def astreamed(state):
        return {"trail": [*state["trail"], "".join([chunk.text async for chunk in Chat().astream("three")])]}

    return chain(("streamed", streamed), ("awaited", awaited), ("astreamed", astreamed))


def online(settings):
    def fetch(state):
        try:
            socket.create_connection(("127.0.0.1", settings["port"])).close()
        except Exception:
            return {"trail": ["offline"]}
        get_store().put(("fetched",), str(settings["port"]), {"is": True})
        return {"trail": [*state["trail"], "fetched"]}

    def last(state):
        return {"trail": [*state["trail"], str(get_store().get(("fetched",), str(settings["port"])).value)]}

    return chain("a", ("fetch", fetch), ("last", last))


def delegating(settings):
    inner = chain(*((name, lambda state: {"trail": [*state["trail"], roll.invoke({})]}) for name in "ab"))

    @tool
    def delegate() -> list:
        """Runs a graph."""
        return inner.invoke({"trail": []})["trail"]

    return chain(("outer", lambda state: {"trail": [*delegate.invoke({}), roll.invoke({})]}))


def balances(settings):
    bank = settings["bank"]

    @tool
    def balance(config: RunnableConfig) -> str:
        """Reads the config."""
        return config["configurable"]["user"]

    @tool
    def branch() -> str:
        """Reads what it closes over."""
        return bank

    return chain(("ask", lambda state: {"trail": [branch.invoke({}), balance.invoke({})]}))


def reminders(settings):
    """The trail has a number of hours."""

    def remind(state):
        due = datetime.datetime.now() + datetime.timedelta(hours=state["trail"][0])
        return {"trail": [*state["trail"], stamp.invoke(f"{state['trail'][1]} {due}")]}

    return chain(("draw", lambda state: {"trail": [*state["trail"], str(uuid.uuid4())]}), ("remind", remind))


def racing(settings):
    def work(name):
        jitter()
        return {"trail": [f"{name} {roll.invoke({})} {next(Chat().stream('left early')).text}"]}

    builder = StateGraph(Merged).add_node(work)
    return builder.add_conditional_edges(START, lambda state: [Send("work", name) for name in "wxyz"])
