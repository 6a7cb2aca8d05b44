"""The job in reorder_job.py, as a graph that calls a tool."""

from typing import Any

from example_models import LABEL, Prompt, Reply, chat_model
from langchain_core.messages import SystemMessage
from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from reorder_job import QUESTION, answer_to, item_in, levels

__forkpoint_label__ = LABEL
__forkpoint_input__ = {"messages": [{"role": "user", "content": QUESTION}]}


@tool
def check_stock(item: str) -> dict[str, int]:
    """Returns the target, on_hand and on_order counts of an item: lamp or desk."""
    return levels(item)


def script(prompt: Prompt) -> Reply:
    answer = answer_to(prompt)
    return Reply(answer) if answer else Reply("I will check the stock.", "check_stock", {"item": item_in(prompt)})


model = chat_model(script).bind_tools([check_stock])


def decide(state: MessagesState) -> dict[str, Any]:
    return {"messages": [model.invoke([SystemMessage("You keep a shop's stock at its target."), *state["messages"]])]}


builder = StateGraph(MessagesState).add_node(decide).add_node("tools", ToolNode([check_stock]))
builder.add_edge(START, "decide").add_conditional_edges("decide", tools_condition, ["tools", END])
graph = builder.add_edge("tools", "decide").compile()
