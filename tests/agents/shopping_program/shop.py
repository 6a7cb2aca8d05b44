"""`shop.py CASE` runs agents that change variables, and prints their answers. With RECORD set, it records itself."""

import asyncio
import json
import operator
import os
import sys
import threading
from typing import Annotated, TypedDict

import forkpoint

if os.environ.get("RECORD"):
    forkpoint.record(hide=os.environ.get("HIDE"))

import stockroom
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

BASKET, NOTES, CATALOGUE = [], {}, {f"item {it}": [it] for it in range(3000)}
PRICES = {f"price {it}": [it] for it in range(3000)}
added = 0
GATES = {}  # by name, for the program to put its requests in order. A fork has none


class State(TypedDict, total=False):
    name: str
    phone: str
    trail: Annotated[list, operator.add]


def chain(*nodes, **options):
    steps = [(f"step{at}", it) for at, it in enumerate(nodes)]
    return StateGraph(State).add_sequence(steps).add_edge(START, "step0").compile(**options)


def say(output):
    print("answer:", json.dumps(output if isinstance(output, str) else output["trail"]), flush=True)


@tool
def sell(name: str) -> str:
    """Sells one."""
    return stockroom.sell(name)


def selling(state):
    return {"trail": [sell.invoke({"name": state["name"]})]}


def reporting(state):
    return {"trail": [stockroom.report(), CATALOGUE["item 7"], PRICES["price 7"]]}


def restocking(state):
    stockroom.STOCK["tea"] += 10
    for _ in range(3):
        sell.invoke({"name": "stock"})
    CATALOGUE["item 7"].append(len(stockroom.CART))
    return {"trail": [stockroom.connection().execute("select price from prices").fetchone()[0]]}


def asking(state):
    return {"trail": [interrupt("More?")]}


def counting(seen):
    count = 0

    async def node(state):
        nonlocal count
        count += 1
        seen.append(state["name"])
        return {"trail": [await sell.ainvoke({"name": state["name"]}), count, list(seen)]}

    return node


def build(seen):
    node = counting(seen)
    return chain(node, node, reporting)


graph = chain(selling, restocking, chain(selling, reporting), reporting)


def prepare():
    stockroom.mode = "open"
    stockroom.STOCK["milk"] = 2
    stockroom.ledger.book(100)
    stockroom.sell("by hand")


def requests():
    prepare()
    for name in ("ann", "bob"):
        say(graph.invoke({"name": name}))
        stockroom.sell("between")


def built():
    prepare()
    seen = []
    agent = build(seen)
    seen.append("main")
    for name in ("ann", "bob"):
        say(asyncio.run(agent.ainvoke({"name": name})))


def inline():
    """A fork calls `compile` again, with the closure and the global as they were when the call began."""
    global late
    late, seen = ["main"], ["main"]

    def node(state):
        late.append(state["name"])
        seen.append(state["name"])
        return {"trail": [str([late, seen])]}

    agent = StateGraph(State).add_sequence([("a", node), ("b", node)]).add_edge(START, "a").compile()
    for name in ("ann", "bob"):
        say(agent.invoke({"name": name}))


def branches():
    def counted(state):
        global added
        added += 1
        return {"trail": []}

    builder = StateGraph(State).add_node("left", counted).add_node("right", chain(selling, selling))
    builder.add_node("last", lambda state: {"trail": [added, stockroom.report()]})
    builder.add_edge(START, "left").add_edge(START, "right").add_edge(["left", "right"], "last")
    agent = builder.compile()
    for name in ("ann", "bob"):
        say(agent.invoke({"name": name}))


def resumed():
    agent = chain(chain(selling, asking, selling, reporting), reporting, checkpointer=InMemorySaver())
    agent.invoke({"name": "ann"}, config := {"configurable": {"thread_id": "1"}})
    stockroom.sell("between")
    say(agent.invoke(Command(resume="yes"), config))


def importing(state):
    import back_office

    back_office.DONE.append(state["name"])
    return {"trail": [list(back_office.DONE)]}


def lazy():
    say(chain(importing, importing, importing).invoke({"name": "ann"}))


def smol():
    import till

    prepare()
    agent = till.build()
    for _ in range(2):
        say(agent.run("Sell."))


def meet(name):
    """Lets the other request go on, and waits for its own turn."""
    if GATES:
        GATES[f"{name} waits"].set()
        GATES[f"{name} may"].wait()


async def meet_later(name):
    if GATES:
        GATES[f"{name} waits"].set()
        await GATES[f"{name} may"].wait()


def put_in(name):
    global added
    BASKET.append(name)
    added += 1
    stockroom.ledger.book(1)


@tool
def add(name: str) -> str:
    """Adds it twice."""
    put_in(name)
    meet(name)
    put_in(name)
    return "Added."


@tool
async def add_later(name: str) -> str:
    """Adds it twice."""
    put_in(name)
    await meet_later(name)
    put_in(name)
    return "Added."


def adding(state):
    return {"trail": [add.invoke({"name": state["name"]})]}


async def adding_later(state):
    return {"trail": [await add_later.ainvoke({"name": state["name"]})]}


def showing(state):
    return {"trail": [list(BASKET), added, stockroom.ledger.total]}


threaded_graph, async_graph = chain(adding, showing), chain(adding_later, showing)


def in_threads(meanwhile):
    GATES.update({f"{name} {it}": threading.Event() for name in ("ann", "bob") for it in ("waits", "may")})
    first = threading.Thread(target=lambda: say(threaded_graph.invoke({"name": "ann"})))
    first.start()
    GATES["ann waits"].wait()
    GATES["bob may"].set()
    while not GATES["ann may"]._cond._waiters:
        first.join(0.001)
    meanwhile()
    GATES["ann may"].set()
    first.join()


def threads():
    in_threads(lambda: say(threaded_graph.invoke({"name": "bob"})))


def outsider():
    in_threads(lambda: put_in("a handler"))


async def in_tasks():
    GATES.update({f"{name} {it}": asyncio.Event() for name in ("ann", "bob") for it in ("waits", "may")})
    first = asyncio.ensure_future(async_graph.ainvoke({"name": "ann"}))
    await GATES["ann waits"].wait()
    GATES["bob may"].set()
    say(await async_graph.ainvoke({"name": "bob"}))
    GATES["ann may"].set()
    say(await first)


def tasks():
    asyncio.run(in_tasks())


def noting(state, config):
    NOTES[state["name"]] = [f"call {state['phone']}", config["configurable"]["api_key"]]
    return {"trail": []}


def private():
    agent = chain(noting, lambda state: {"trail": [[it[1][::-1] for it in NOTES.values()]]})
    for name, phone in ("ann", "555-0101"), ("bob", "555-0202"):
        say(agent.invoke({"name": name, "phone": phone}, {"configurable": {"api_key": f"key-of-{name}-7f3a9c51"}}))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
