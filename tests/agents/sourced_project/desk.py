"""A graph with a prompt file, a lazy import, a key in its source, and a step that can kill its process."""

import os
import signal
from pathlib import Path
from typing import TypedDict

from langgraph.graph import END, START, StateGraph

PROMPT = (Path(__file__).parent / "prompts/system.md").read_text().strip()
SHOP_API_KEY = "zq81-kept-in-the-source"


class State(TypedDict, total=False):
    amount: int
    kills_once: str
    said: str
    price: float


def greet(state):
    return {"said": f"{PROMPT} Hello {len(SHOP_API_KEY)}"}


def share(total, amount):
    return total / amount


def price(state):
    if (marker := state.get("kills_once")) and not os.path.exists(marker):
        os.mkdir(marker)
        os.kill(os.getpid(), signal.SIGKILL)
    from helpers import rates

    return {"price": share(10 * rates.RATE, state["amount"])}


def route(state):
    return "price" if "amount" in state else END


builder = StateGraph(State).add_node(greet).add_node(price).add_edge(START, "greet")
graph = builder.add_conditional_edges("greet", route, ["price", END]).compile()

if __name__ == "__main__":
    import forkpoint

    forkpoint.record()
    graph.invoke({"amount": 4})
