from fakes import Chat
from langchain.agents import create_agent
from langchain.agents.middleware import before_model
from langchain_core.tools import tool


@tool
def refund(order: int) -> str:
    """Refunds an order."""
    return f"<b>Refunded</b> {order}"


@before_model
def count(state, runtime):
    print(len(state["messages"]))


agent = create_agent(
    Chat(model_name="small-1", calls=[("refund", {"order": 7})]),
    [refund],
    system_prompt="You work at a counter. " "Never say sorry.",
    middleware=[count],
)  # fmt: skip
