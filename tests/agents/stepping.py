"""Graphs for the timeline and the fork panel: middleware, loops, and work that is sent out."""

from typing import Annotated, NotRequired

from fakes import Chat
from graph_shapes import Merged, chain
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Send


@tool
def search(query: str) -> str:
    """Finds nothing."""
    return "nothing"


def guarded(settings):
    from langchain.agents import AgentState, create_agent
    from langchain.agents import middleware as stock
    from langchain.agents.middleware.types import PrivateStateAttr

    class Scored(AgentState):
        risk: NotRequired[Annotated[int, PrivateStateAttr]]

    @stock.before_agent(state_schema=Scored)
    def score(state, runtime):
        return {"risk": 7}

    @stock.after_agent
    def report(state, runtime):
        print("done")

    limits = [stock.ModelCallLimitMiddleware(run_limit=9), stock.ToolCallLimitMiddleware(run_limit=9)]
    return create_agent(Chat(calls=[("search", {"query": "A17"})]), [search], middleware=[score, *limits, report])


def searching(settings):
    def ask(query):
        return lambda state: {"trail": [search.invoke({"query": query})]}

    return chain(*((f"try{at}", ask(query)) for at, query in enumerate("aabaa")))


def priced(settings):
    class Priced(Merged):
        rate: int

    def work(job):
        Chat(model_name=job["model"]).invoke(job["model"])
        return {"trail": [f"at {job['rate']}"]}

    def send(state):
        return [Send("work", {"model": model, "rate": state["rate"]}) for model in ("gpt-4o", "home-made")]

    builder = StateGraph(Priced).add_node(work)
    if settings.get("by_command"):
        return builder.add_node("boss", lambda state: Command(goto=send(state))).add_edge(START, "boss")
    return builder.add_conditional_edges(START, send)
