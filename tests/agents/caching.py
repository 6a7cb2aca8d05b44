"""Graphs with caches. `cache` in the settings is a file that outlasts the process."""

import operator
import uuid
from pathlib import Path
from typing import Annotated, TypedDict

from fakes import Chat
from langchain_core.caches import BaseCache
from langchain_core.globals import set_llm_cache
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.cache.sqlite import SqliteCache
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.types import CachePolicy, Send


class Order(TypedDict):
    sku: str
    price: int


class Orders(Order):
    seen: Annotated[list, operator.add]


@tool
def quote(sku: str) -> int:
    """Buys a quote."""
    print(f"ran quote {sku}")
    return len(sku)


def pricing(checkpointer=None):
    ask = ("ask", lambda state: {"price": quote.invoke(state["sku"])})
    double = ("double", lambda state: {"price": state["price"] * 2})
    return StateGraph(Order).add_sequence([ask, double]).add_edge(START, "ask").compile(checkpointer)


def twice(settings, checkpointer=None):
    """Meets a cached subgraph twice."""
    cache = SqliteCache(path=settings["cache"])

    def keep(state):
        if settings.get("clears"):
            cache.clear()
        return {"seen": [state["price"]]}

    async def keep_later(state):
        return keep(state)

    builder = StateGraph(Orders).add_node("keep", keep_later if settings.get("is_async") else keep)
    builder.add_node("pricing", pricing(checkpointer), cache_policy=CachePolicy(key_func=lambda state: state["sku"]))
    builder.add_conditional_edges("keep", lambda state: "pricing" if len(state["seen"]) < 2 else END)
    return builder.add_edge(START, "pricing").add_edge("pricing", "keep").compile(checkpointer, cache=cache)


def nested(settings):
    return StateGraph(Orders).add_node("inner", twice(settings)).add_edge(START, "inner")


def unrecorded(settings):
    inner = twice(settings, checkpointer=False)
    return StateGraph(Orders).add_node("inner", lambda state: inner.invoke(state)).add_edge(START, "inner")


def sent(settings):
    """Two tasks with one key in one step, and a third in the next."""
    inner, policy = pricing(), CachePolicy(key_func=lambda state: state["sku"])
    builder = StateGraph(Orders).add_node(
        "pricing", lambda order: {"seen": [inner.invoke(order)["price"]]}, cache_policy=policy
    )
    builder.add_node("again", lambda state: {}).add_edge("pricing", "again")
    builder.add_conditional_edges("again", lambda state: "pricing" if len(state["seen"]) < 3 else END)
    builder.add_conditional_edges(START, lambda state: [Send("pricing", {"sku": state["sku"]})] * 2)
    return builder.compile(cache=SqliteCache(path=settings["cache"]))


def tasks(settings):
    @task(cache_policy=CachePolicy())
    def price(sku):
        return pricing().invoke({"sku": sku})["price"]

    @entrypoint(cache=SqliteCache(path=settings["cache"]))
    def order(given):
        return {"seen": [price(given["sku"]).result(), price(given["sku"]).result()]}

    return order


class FileCache(BaseCache):
    """Has room for one reply."""

    def __init__(self, path):
        self._path = Path(path)

    def lookup(self, prompt, llm_string):
        return [ChatGeneration(message=AIMessage(self._path.read_text()))] if self._path.exists() else None

    def update(self, prompt, llm_string, return_val):
        self._path.write_text(return_val[0].text)

    def clear(self, **options):
        self._path.unlink()


class Fickle(Chat):
    def _generate(self, messages, stop=None, run_manager=None, **options):
        print("ran model")
        usage = {"input_tokens": 5, "output_tokens": 1, "total_tokens": 6}
        return ChatResult(generations=[ChatGeneration(message=AIMessage(uuid.uuid4().hex, usage_metadata=usage))])


def models(settings):
    cache = FileCache(settings["cache"])
    model = Fickle() if settings["is_global"] else Fickle(cache=cache)
    set_llm_cache(cache if settings["is_global"] else None)

    async def second(state):
        return {"seen": [(await model.ainvoke("hi")).text]}

    first = ("first", lambda state: {"seen": [model.invoke("hi").text]})
    return StateGraph(Orders).add_sequence([first, second]).add_edge(START, "first")
