"""A program that runs the shapes that it is given, or all, with its own checkpointer and Store."""

import asyncio
import os
import sys

import graph_shapes
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt

import forkpoint

CHATS = ("tool_node", "agent_with_middleware", "subgraph_in_a_tool")


def build(shape, saver, store):
    graph = graph_shapes.SHAPES[shape]()
    graph = graph.compile() if isinstance(graph, StateGraph) else graph
    return graph.copy({"checkpointer": saver, "store": graph.store or store})


def run_graph(shape, saver, **options):
    graph, config = build(shape, saver, InMemoryStore()), {"configurable": {"thread_id": shape}}
    entry = {"messages": [{"role": "user", "content": "hi"}]} if shape in CHATS else {"trail": ["start"]}
    for _ in range(10):
        is_async = shape in ("asynchronous", "gathered")
        output = (
            asyncio.run(graph.ainvoke(entry, config, **options)) if is_async else graph.invoke(entry, config, **options)
        )
        if not (saver and (asked := output.get("__interrupt__"))):
            return output
        entry = Command(resume=f"answer to {asked[0].value}")
    raise AssertionError("It never stops asking.")


@tool
def write() -> str:
    """Gives another text each time."""
    return os.urandom(4).hex()


def draft(state):
    """The program gets its answer for one text, and keeps another."""
    text = write.invoke({})
    return {"trail": [text, interrupt(text)]}


def main(chosen):
    forkpoint.record()
    for shape in chosen:
        os.environ["PYTEST_CURRENT_TEST"] = f"graph {shape} (call)"
        run_graph(shape, InMemorySaver())
    if not chosen:
        run_all()


def run_all():
    import agent_shapes

    for shape in graph_shapes.SHAPES:
        os.environ["PYTEST_CURRENT_TEST"] = f"graph {shape} (call)"
        run_graph(shape, InMemorySaver(), durability="exit")
    os.environ["PYTEST_CURRENT_TEST"] = "redrafting (call)"
    graph, config = graph_shapes.chain(("draft", draft), checkpointer=InMemorySaver()), {"thread_id": "1"}
    graph.invoke({"trail": []}, config)
    graph.invoke(Command(resume="yes"), config)
    for shape in agent_shapes.SHAPES:
        os.environ["PYTEST_CURRENT_TEST"] = f"smol {shape} (call)"
        agent_shapes.SHAPES[shape]().run("Work.")


if __name__ == "__main__":
    main(sys.argv[1:])
