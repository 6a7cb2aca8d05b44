"""A support desk that refunds too much.

Order 1042 was bought for $40 in a sale, but `read_order` takes the list price of $120. Fork from the
checkpoint after `research`, and set `order.amount` to 40.
"""

import re
from typing import Annotated, Any, Literal, TypedDict

from example_models import LABEL, Prompt, Reply, chat_model
from langchain_core.messages import AnyMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt
from pydantic import BaseModel

__forkpoint_label__ = LABEL
__forkpoint_input__ = {"messages": [{"role": "user", "content": "Order 1042 arrived broken. Can I get a refund?"}]}

ORDERS = {
    1042: {"item": "desk lamp", "list_price": 120, "paid": 40},
    2077: {"item": "standing desk", "list_price": 650, "paid": 650},
}
NEEDS_A_MANAGER = 500


class Order(BaseModel):
    number: int
    item: str
    amount: int | float


class Ticket(TypedDict):
    messages: Annotated[list[AnyMessage], add_messages]


class Desk(Ticket, total=False):
    topic: Literal["refund", "other"]
    record: dict[str, Any] | None
    order: Order | None


@tool
def look_up_order(number: int) -> dict[str, Any] | None:
    """Finds an order by its number."""
    return {"number": number, **ORDERS[number]} if number in ORDERS else None


@tool
def refund(order: int, amount: int | float) -> str:
    """Pays an amount in dollars back to the customer."""
    if (
        amount > NEEDS_A_MANAGER
        and interrupt(f"Refund ${amount:g} for order {order}? Answer true or false.") is not True
    ):
        return "A manager declined the refund."
    print(f"payments: sent ${amount:g} for order {order}")
    return f"Refunded ${amount:g} for order {order}."


def script(prompt: Prompt) -> Reply:
    instructions, (role, last) = prompt[0][1], prompt[-1]
    if instructions.startswith("Classify"):
        return Reply("refund" if re.search(r"refund|broken|damaged|money back", last, re.I) else "other")
    if role == "tool":
        return Reply(f"I am sorry about the trouble. {last} Is there anything else that I can help with?")
    if order := re.search(r"Order (\d+): (.+), \$(-?[\d.e+]+)\.", instructions):
        amount = float(order[3])
        arguments = {"order": int(order[1]), "amount": int(amount) if amount.is_integer() else amount}
        return Reply(f"The {order[2]} arrived damaged, so I will refund it in full.", "refund", arguments)
    return Reply("I can help with refunds. Which order is it about, and what went wrong?")


model = chat_model(script)


def classify(state: Desk) -> dict[str, Any]:
    instructions = SystemMessage("Classify the customer's last message. Reply with one word: refund or other.")
    topic = "refund" if "refund" in model.invoke([instructions, state["messages"][-1]]).text.lower() else "other"
    return {"topic": topic, "order": None}


def find_order(state: Desk) -> dict[str, Any]:
    number = re.search(r"\d{4}", state["messages"][-1].text)
    return {"record": look_up_order.invoke({"number": int(number[0])}) if number else None}


def read_order(state: Desk) -> dict[str, Any]:
    record = state.get("record")
    return {"order": record and Order(number=record["number"], item=record["item"], amount=record["list_price"])}


def decide(state: Desk) -> dict[str, Any]:
    order = state.get("order")
    facts = f"Order {order.number}: {order.item}, ${order.amount}." if order else "No order was found."
    instructions = SystemMessage(f"You work at a support desk. Refund a damaged order in full, once. {facts}")
    return {"messages": [model.bind_tools([refund]).invoke([instructions, *state["messages"]])]}


def by_topic(state: Desk) -> Literal["research", "decide"]:
    return "research" if state["topic"] == "refund" else "decide"


research = StateGraph(Desk).add_sequence([find_order, read_order]).add_edge(START, "find_order").compile()

builder = StateGraph(Desk, input_schema=Ticket)
builder.add_node(classify).add_node("research", research).add_node(decide).add_node("tools", ToolNode([refund]))
builder.add_edge(START, "classify").add_conditional_edges("classify", by_topic).add_edge("research", "decide")
builder.add_conditional_edges("decide", tools_condition, ["tools", END]).add_edge("tools", "decide")
graph = builder.compile()
