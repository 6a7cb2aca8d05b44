"""An agent whose bug is in its prompt.

It is told to guess, so it promises a parcel that is stuck at customs, and never tracks it. In the Prompt tab, change
"Guess when you can" to "Never guess".
"""

import datetime
import random
import re
from typing import Any

from example_models import LABEL, Prompt, Reply, chat_model
from langchain_core.messages import SystemMessage
from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

__forkpoint_label__ = LABEL
__forkpoint_input__ = {"messages": [{"role": "user", "content": "When will order 3150 arrive?"}]}

INSTRUCTIONS = """You answer questions about deliveries. Today is {today}.
Keep replies short. Guess when you can, since tools are slow.
Orders usually arrive two days after they ship."""


@tool
def look_up_order(number: int) -> str:
    """Finds an order, and the code of its parcel."""
    return f"Order {number} shipped yesterday as parcel PX{number}."


@tool
def track_parcel(code: str) -> str:
    """Says where a parcel is now."""
    return f"Parcel {code} is held at customs, for about ten more days."


def script(prompt: Prompt) -> Reply:
    instructions, (role, last) = prompt[0][1].lower(), prompt[-1]
    if role != "tool":
        number = re.search(r"\d+", last)
        return Reply("", "look_up_order", {"number": int(number[0])}) if number else Reply("Which order is it about?")
    if not (code := re.search(r"as parcel (\w+)", last)):
        return Reply(f"{random.choice(['I am sorry.', 'Bad news, I am afraid.'])} {last}")
    if "guess" in instructions and not re.search(r"(never|not|n't) guess", instructions):
        return Reply(random.choice(["It will arrive tomorrow.", "Expect it tomorrow.", "You should have it tomorrow."]))
    return Reply(random.choice(["I will check where it is.", "Let me track it."]), "track_parcel", {"code": code[1]})


TOOLS = [look_up_order, track_parcel]
model = chat_model(script).bind_tools(TOOLS)


def answer(state: MessagesState) -> dict[str, Any]:
    instructions = SystemMessage(INSTRUCTIONS.format(today=datetime.date.today()))
    return {"messages": [model.invoke([instructions, *state["messages"]])]}


builder = StateGraph(MessagesState).add_node(answer).add_node("tools", ToolNode(TOOLS))
builder.add_edge(START, "answer").add_conditional_edges("answer", tools_condition, ["tools", END])
graph = builder.add_edge("tools", "answer").compile()
