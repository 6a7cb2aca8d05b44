"""Graphs that ask a person, or that have something worth holding."""

import asyncio
import datetime
import json
import time
import uuid

from fakes import Chat, wait_for
from graph_shapes import Merged, Trail, chain, stamp, step
from langchain_core.runnables.config import ContextThreadPoolExecutor
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt


@tool
def refund(amount: float, orders: list[int], note: str = "") -> str:
    """Pays money back."""
    print(f"ran refund {amount!r} {orders!r}")
    return f"refunded {amount:g}"


@tool
def confirm(what: str) -> str:
    """Asks before it acts."""
    answer = interrupt(f"{what}?")
    print(f"ran confirm {what}")
    return f"{what} {answer}"


@tool("confirm")
async def confirm_later(what: str) -> str:
    """Asks before it acts."""
    await asyncio.sleep(0)
    return confirm.func(what)


@tool("refund")
async def refund_later(amount: float, orders: list[int], note: str = "") -> str:
    """Pays money back."""
    return refund.func(amount, orders)


def _calls(settings):
    return settings.get("calls", [("refund", {"amount": 120, "orders": [1042]})])


def tools(settings):
    model, toolbox = (
        Chat(calls=_calls(settings)),
        [refund_later, confirm_later] if "async" in settings else [refund, confirm],
    )
    builder = StateGraph(MessagesState).add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    builder.add_node("tools", ToolNode([*toolbox, stamp])).add_edge(START, "model").add_edge("tools", "model")
    return builder.add_conditional_edges("model", tools_condition)


def middleware(settings):
    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware

    asked = {"refund": True, "stamp": {"allowed_decisions": ["approve", "reject"]}}
    review = HumanInTheLoopMiddleware(asked, interrupt_mode=settings["mode"])
    return create_agent(Chat(calls=_calls(settings)), [refund, stamp], middleware=[review])


def inbox(settings):
    flags = dict.fromkeys(("allow_accept", "allow_edit", "allow_ignore", "allow_respond"), True)
    request = {"action_request": {"action": "send", "args": {"to": "a"}}, "config": flags, "description": "Check it."}
    payload = [request] * settings["count"] if settings["count"] else request
    return chain(("ask", lambda state: {"trail": [json.dumps(interrupt(payload))]}))


def nodes(settings):
    return chain("a", ("inner", chain("pay", "c")), "d", state=Trail)


def without_checkpoints(settings):
    calls = [("stamp", {"text": "first"}), *_calls(settings)]
    inner = tools({"calls": calls}).compile(checkpointer=False)
    return chain(("outer", lambda state: {"trail": [inner.invoke({"messages": ["hi"]})["messages"][-1].text]}))


def new_each_time(settings):
    def pay(state):
        return {"trail": [stamp.invoke(f"{uuid.uuid4()} at {datetime.datetime.now().isoformat()}") for _ in "ab"]}

    return chain(("pay", pay))


def changed_meanwhile(settings):
    orders = [1]

    def meddle(state):
        wait_for(settings["gate"])
        orders.append(2)

    builder = StateGraph(Merged).add_node(meddle).add_edge(START, "meddle").add_edge(START, "pay")
    return builder.add_node("pay", lambda state: {"trail": [refund.invoke({"amount": 1, "orders": orders})]})


class Bulky:
    """Slow to read, as any argument is on a busy machine."""

    def __repr__(self):
        time.sleep(0.3)
        return "Bulky()"


def bulky_side_by_side(settings):
    @tool
    def ship(to: str, parcel: object) -> str:
        """Sends a parcel."""
        print(f"ran ship {to}")
        return to

    def both(state):
        with ContextThreadPoolExecutor(2) as pool:
            return {
                "trail": list(pool.map(ship.invoke, [{"to": "near", "parcel": 1}, {"to": "far", "parcel": Bulky()}]))
            }

    return chain(("both", both))


def shrinking(settings):
    left = ["a", "b", "c"]

    def delete(state):
        for name in list(left):
            if interrupt(f"Delete {name}?"):
                left.remove(name)
        return {"trail": left}

    return chain(("delete", delete))


def side_by_side(settings):
    builder = StateGraph(Merged).add_node(*step("left", True)).add_node(*step("right", True))
    return builder.add_edge(START, "left").add_edge(START, "right")


def dated(settings):
    @tool
    def book(day: datetime.date) -> str:
        """Books a day."""
        return repr(day)

    return chain(("book", lambda state: {"trail": [book.invoke({"day": "2030-01-01"})]}))
