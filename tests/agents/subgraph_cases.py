"""Graphs whose subgraphs make a fork hard: calls, effects and siblings around them."""

import os
import uuid
from typing import Any

from fakes import wait_for
from graph_shapes import Merged, chain, stamp, step
from langchain_core.runnables.config import ContextThreadPoolExecutor
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt


def slow_beside_a_subgraph(settings):
    def slow(state, store):
        wait_for(settings["gate"])
        store.put(("slow", settings["gate"][-8:].replace(".", "")), "done", {"ok": True})
        return step("slow", True)[1](state)

    def count(state, store):
        return {"trail": [len(store.search(("slow", settings["gate"][-8:].replace(".", ""))))]}

    builder = StateGraph(Merged).add_node("inner", chain("b", "c")).add_node(slow).add_node(count)
    return builder.add_edge(START, "inner").add_edge(START, "slow").add_edge(["inner", "slow"], "count")


def wavering(settings):
    inner = chain("b", "c")
    return chain(("maybe", lambda state: {} if os.path.exists(settings["skip"]) else inner.invoke(state)))


def unrepeatable_call(settings):
    inner = chain("b", "c")
    return chain(("around", lambda state: inner.invoke({"trail": [stamp.invoke(uuid.uuid4().hex)]})))


def effects_before_a_subgraph(settings):
    inner, shelf = chain("b", "c"), (settings["shelf"],)

    @tool
    def pay(cart: Any) -> str:
        """Changes its argument, then times out."""
        print("ran pay")
        cart.append("tax")
        raise TimeoutError("no answer from the bank")

    def around(state, store):
        count = store.get(shelf, "count")
        store.put(shelf, "count", {"n": (count.value["n"] if count else 0) + 1})
        store.put(shelf, uuid.uuid4().hex, {})
        cart = ["lamp"]
        try:
            pay.invoke({"cart": cart})
        except TimeoutError as error:
            cart.append(str(error))
        trail = inner.invoke(state)["trail"]
        return {"trail": [*trail, *cart, store.get(shelf, "count").value["n"], len(store.search(shelf))]}

    return chain(("around", around))


def writes_in_two_subgraphs(settings):
    def write(state, store):
        shelf, word = (settings["shelf"],), f"call {len(state['trail'])}"
        before = len(store.search(shelf))
        store.put(shelf, word, {"said": stamp.invoke(word)})
        return {"trail": [*state["trail"], before]}

    inner = chain(("write", write))
    return chain(("both", lambda state: inner.invoke(inner.invoke(state))))


def threads_in_turn(settings):
    """Two threads call one subgraph, one after the other, in the order that the settings give."""
    inner = chain("b", "c")

    def spread(state):
        with ContextThreadPoolExecutor(1) as pool:
            ends = {name: pool.submit(inner.invoke, {"trail": [name]}) for name in settings["order"]}
        return {"trail": [*ends["x"].result()["trail"], *ends["y"].result()["trail"]]}

    return chain(("spread", spread))


def asking_beside_a_subgraph(settings):
    asks = ("ask", lambda state: {"trail": [interrupt("may I?")]})
    builder = StateGraph(Merged).add_node("inner", chain("b", "c")).add_edge(START, "inner").add_edge(START, "asks")
    return builder.add_node("asks", chain("first", asks, "last") if settings["nested"] else asks[1])
