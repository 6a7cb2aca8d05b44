from types import SimpleNamespace

from langgraph.graph import START, StateGraph
from langgraph.managed import RemainingSteps
from typing_extensions import TypedDict

from forkpoint.hosting.loading import agent_description


class State(TypedDict):
    question: str
    remaining_steps: RemainingSteps


def test_a_value_that_langgraph_manages_is_no_input():
    graph = StateGraph(State).add_node("idle", lambda state: {}).add_edge(START, "idle").compile()
    schema = agent_description._description(SimpleNamespace(subject=graph, kind="langgraph"), None, None)["input"]
    assert list(schema["properties"]) == schema["required"] == ["question"]
