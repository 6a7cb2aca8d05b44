"""Graphs that rely on what LangGraph's server supplies."""

from dataclasses import dataclass
from typing import Any, TypedDict

from langchain_core.tools import tool
from langgraph.config import get_config, get_store
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import get_runtime
from langgraph.store.memory import InMemoryStore


class State(TypedDict, total=False):
    shelf: str
    texts: dict[str, str]
    out: Any


@dataclass
class Context:
    model: str = "default"


def sequence(*nodes, **options):
    return StateGraph(State, **options).add_sequence(nodes).add_edge(START, nodes[0].__name__)


@tool
async def note(shelf: str, key: str, text: str) -> str:
    """Remembers a text."""
    await get_store().aput((shelf,), key, {"text": text})
    return "noted"


async def remember(state):
    for key, text in state["texts"].items():
        await note.ainvoke({"shelf": state["shelf"], "key": key, "text": text})


async def recall(state):
    best = await get_store().asearch((state["shelf"],), query="favourite food", limit=1)
    listed = await get_store().asearch((state["shelf"],))
    return {"out": {"best": [item.value["text"] for item in best], "keys": [item.key for item in listed]}}


def look(state):
    config, runtime = get_config(), get_runtime()
    own = {key: value for key, value in config["configurable"].items() if not key.startswith(("__", "checkpoint_"))}
    context = vars(runtime.context) if isinstance(runtime.context, Context) else runtime.context
    info = getattr(runtime, "server_info", None)
    ids = {"info": info and [info.assistant_id, info.graph_id], "metadata": config["metadata"].get("assistant_id")}
    return {"out": {"context": context, "configurable": own, **ids}}


def reply(state):
    return {"messages": [get_config()["configurable"]["run_id"]]}


memory = sequence(remember, recall).compile()
own_store = sequence(remember, recall).compile(store=InMemoryStore())
settings = sequence(look, context_schema=Context).compile()
untyped = sequence(look).compile()
talk = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply")


def with_default(cfg=None):
    def say(state):
        return {"out": cfg and cfg["configurable"].get("model")}

    return sequence(say)


async def visits(runtime):
    """Counts its own calls in the Store, and a node then overwrites the count."""
    shelf = (get_config()["configurable"].get("shelf", "described"),)
    found = await runtime.store.aget(shelf, "count")
    seen = found.value["n"] if found else 0
    await get_store().aput(shelf, "count", {"n": seen + 1}, index=False)

    def multiply(state):
        runtime.store.put(shelf, "count", {"n": runtime.store.get(shelf, "count").value["n"] * 10}, index=False)

    def report(state):
        return {"out": [seen, get_store().get(shelf, "count").value["n"]]}

    return sequence(multiply, report)


def supplied(checkpointer, store):
    def keep(state):
        store.put((state["shelf"],), "key", {"n": 1}, index=False)

    def read(state):
        return {"out": store.get((state["shelf"],), "key").value["n"]}

    inner = sequence(keep, read).compile(checkpointer=checkpointer, store=store)

    def aside(state):
        return {"out": "aside"}

    other = sequence(aside).compile(checkpointer=checkpointer)

    def call(state):
        return inner.invoke(state)

    def finish(state):
        own, apart = ({"configurable": {"thread_id": it}} for it in (get_config()["configurable"]["thread_id"], "x"))
        other.invoke({}, apart)
        saved = checkpointer.get_tuple(own).checkpoint["channel_values"]["out"]
        return {"out": [state["out"], saved, other.get_state(apart).values["out"]]}

    return sequence(call, finish).compile(checkpointer=checkpointer, store=store)
