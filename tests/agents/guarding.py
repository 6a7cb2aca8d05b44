"""Graphs whose forks make calls that are not in the recording."""

from graph_shapes import Merged, chain
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from langgraph.types import RetryPolicy


def refunds(settings):
    """The trail has the reasons. The tool's name keeps what is allowed in one test out of the others."""

    @tool(settings["tool"])
    def refund(order: int, reason: str) -> str:
        """Pays money back."""
        print(f"ran refund {order} {reason}")
        return f"refunded {order} for {reason}"

    def pay(state):
        try:
            return {"trail": [refund.invoke({"order": at, "reason": it}) for at, it in enumerate(state["trail"])]}
        except PermissionError as error:
            return {"trail": [str(error)]}

    return chain(("pay", pay))


def flaky(settings):
    tries = []

    @tool
    def charge() -> str:
        """Fails at first."""
        print("ran charge")
        tries.append(1)
        if len(tries) < 2:
            raise ConnectionError("timed out")
        return "charged"

    retry = RetryPolicy(initial_interval=0.001, jitter=False)
    node = StateGraph(Merged).add_node("pay", lambda state: {"trail": [charge.invoke({})]}, retry_policy=retry)
    return node.add_edge(START, "pay")
