"""Agents that keep state outside their graph's. In each, all of that reaches the output."""

import collections
import dataclasses
import itertools
import operator
import os
import random
import sqlite3
import threading
from typing import Annotated, TypedDict

import order_book
from fakes import Chat, wait_for
from graph_shapes import Merged, chain
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import BaseTool, tool
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph, add_messages
from langgraph.prebuilt import ToolNode
from langgraph.types import Send, interrupt
from order_book import ORDERS

COUNTER = 0
LOG = []
IDS, DICE = itertools.count(100), random.Random(1)
RECENT = collections.deque(maxlen=2)
CURRENT = None
USER = "nobody"
KEYS = {}
_connection, _is_ready = None, False


def note(name):
    global COUNTER
    COUNTER += 1
    LOG.append(name)
    return f"{name} {COUNTER}"


def noting(name):
    return name, lambda state: {"trail": [note(name)]}


def report(state):
    return {"trail": [f"{COUNTER} {LOG} {order_book.ORDERS}"]}


def tally(state):
    return {"trail": [f"{COUNTER} {sorted(LOG)}"]}


def merged(*nodes):
    return chain(*nodes, state=Merged)


@tool
def refund(order: int) -> str:
    """Refunds an order."""
    ORDERS[order]["status"] = "refunded"
    return note(f"refund {order}")


@tool
def status(order: int) -> str:
    """Looks an order up."""
    return ORDERS[order]["status"]


@tool
def whoami() -> str:
    """Names the user."""
    return USER


@dataclasses.dataclass
class Till:
    total: float = 0
    lock: object = dataclasses.field(default_factory=threading.Lock)
    opened = 0


TILL = Till()


def module_variables(settings):
    def work(state):
        global CURRENT
        CURRENT = CURRENT or ORDERS[7]
        CURRENT["notes"].append(next(IDS))
        RECENT.append(DICE.randrange(1000))
        with TILL.lock:
            TILL.total += 2.5
            Till.opened += 1
        return {"trail": [note("work"), f"{list(RECENT)} {TILL.total} {Till.opened} {CURRENT is ORDERS[7]}"]}

    return merged(("a", work), ("b", work), ("c", work), ("report", report))


def closures(settings):
    def counting(by):
        count, seen = 0, {}

        def node(state, earlier=[]):  # noqa: B006
            nonlocal count
            count += by
            seen[count] = len(earlier)
            earlier.append(by)
            return {"trail": [f"{count} {seen}"]}

        return node

    ones, tens = counting(1), counting(10)
    return merged(("a", ones), ("b", tens), ("c", ones), ("d", tens))


class Cart(BaseTool):
    name: str = "cart"
    description: str = "Adds an item."
    items: list = []
    _calls: int = 0

    def _run(self, item: str) -> str:
        self._calls += 1
        self.items.append(item)
        return f"{self._calls} {self.items}"


def tools(settings):
    cart = Cart()

    def shop(item, order):
        return item, lambda state: {"trail": [cart.invoke(item), note(item), refund.invoke({"order": order})]}

    def pay(state):
        return {"trail": [f"{cart.items} {cart._calls}", status.invoke({"order": 7})]}

    return merged(shop("tea", 1042), shop("jam", 7), ("pay", pay), ("report", report))


def tools_at_once(settings):
    calls = [("refund", {"order": 1042}), ("refund", {"order": 7})]
    node = ToolNode([refund, status])

    def act(state):
        node.invoke({"messages": [Chat(calls=calls).invoke("Go.")]})
        return {"trail": ["acted"]}

    return merged(("act", act), ("again", act), ("tally", tally))


class Scripted(BaseChatModel):
    at: int = 0

    @property
    def _llm_type(self):
        return "scripted"

    def _generate(self, messages, stop=None, run_manager=None, **options):
        self.at += 1
        return ChatResult(generations=[ChatGeneration(message=AIMessage(f"line {self.at}"))])


def scripted_model(settings):
    model = Scripted()
    return merged(*((name, lambda state: {"trail": [model.invoke("Go.").content]}) for name in "abc"))


def around_subgraphs(settings):
    inner = merged(noting("x"), noting("y"))

    def outer(state):
        trail = [note("before"), refund.invoke({"order": 7}), *inner.invoke({"trail": []})["trail"], note("between")]
        return {"trail": [*trail, *inner.invoke({"trail": ["again"]})["trail"], note("after")]}

    return merged(noting("a"), ("outer", outer), ("report", report))


def branches(settings):
    inner = merged(noting("x"), noting("y"), noting("z"))

    def branch(name):
        note(name)
        inner.invoke({"trail": [name]})

    builder = StateGraph(Merged).add_node(branch).add_node(tally).add_edge("branch", "tally")
    return builder.add_conditional_edges(START, lambda state: [Send("branch", it) for it in "pq"]).compile()


def tasks(settings):
    inner = merged(noting("x"), noting("y"))

    @task
    def work(name):
        return note(name)

    @entrypoint()
    def main(state):
        trail = [note("first"), work("one").result(), note("second"), *inner.invoke(state)["trail"]]
        return {"trail": [*trail, work("two").result(), *report(state)["trail"]]}

    return main


def asking(settings):
    """LangGraph runs the code before an interrupt twice, and so it counts twice."""
    inner = merged(noting("x"), noting("y"))

    def ask(state):
        note("before")
        interrupt("Go on?")
        inner.invoke(state)

    return merged(noting("a"), ("ask", ask), ("tally", tally))


def late_import(settings):
    def visit(state):
        import late_book

        late_book.VISITS.append(len(state["trail"]))
        return {"trail": [f"{late_book.VISITS} {order_book.LATER}"]}

    return merged(("a", visit), noting("b"), ("c", visit))


def lazy_connection(settings):
    def query(state):
        global _connection, _is_ready
        if not _is_ready:
            _connection, _is_ready = sqlite3.connect(":memory:", check_same_thread=False), True
        return {"trail": [note(str(_connection.execute("select 1").fetchone()))]}

    return merged(("a", query), ("b", query))


def large(settings):
    import numpy

    rows, weights = [{"id": at, "sold": 0} for at in range(20_000)], numpy.zeros(100_000)

    def sell(state):
        rows[12_345]["sold"] += 1
        weights[5] += 1
        return {"trail": [f"{rows[12_345]} {weights.sum()}"]}

    return merged(("a", sell), noting("b"), ("c", sell))


def code_agent(settings):
    from agent_shapes import Lines
    from smolagents import CodeAgent, Tool

    class Basket(Tool):
        name, description, output_type = "basket", "Adds an item.", "string"
        inputs = {"item": {"type": "string", "description": "What to add."}}

        def setup(self):
            self.items, self.calls, self.is_initialized = [], 0, True

        def forward(self, item):
            self.calls += 1
            self.items.append(item)
            return f"{self.calls} {self.items} {note(item)}"

    return CodeAgent(
        [Basket()], Lines(["basket('tea')", "basket('jam')\nbasket('egg')", "final_answer(basket('ham'))"])
    )


class Request(TypedDict):
    user: str
    orders: list[int]
    trail: Annotated[list[str], operator.add]


def reading(settings):
    def sign_in(state):
        global USER
        USER = state["user"]
        return {"trail": [whoami.invoke({}), *(refund.invoke({"order": it}) for it in state["orders"])]}

    return chain(("sign_in", sign_in), ("look", lambda state: {"trail": [status.invoke({"order": 7})]}), state=Request)


class Shelf(TypedDict, total=False):
    trail: list
    items: list
    same: list
    current: dict
    pair: tuple


def shared_objects(settings):
    """Not outside the state, but not in its cells either: which of its parts are one object."""

    def stock(state):
        items = [{"sold": 0, "tags": []} for _ in range(5)]
        return {"items": items, "same": items, "current": items[3], "pair": (items[0]["tags"], "x")}

    def sell(state):
        state["current"]["sold"] += 1
        state["same"].append({"sold": 0})
        state["pair"][0].append("seen")

    def mark(item):
        item["sold"] += 10

    builder = StateGraph(Shelf).add_sequence([stock, sell, ("again", sell)]).add_node(mark).add_edge(START, "stock")
    return builder.add_conditional_edges("again", lambda state: [Send("mark", state["items"][1])]).compile()


class Talk(TypedDict, total=False):
    trail: list
    messages: Annotated[list, add_messages]
    recent: list
    last: AIMessage


def shared_messages(settings):
    def talk(state):
        said = [AIMessage(it, id=it) for it in "abcd"]
        return {"messages": said, "recent": said[1:], "last": said[3]}

    def mark(state):
        state["last"].content += "!"
        state["recent"][1].content += "?"

    def read(state):
        return {"trail": [it.content for it in (*state["messages"], *state["recent"], state["last"])]}

    return StateGraph(Talk).add_sequence([talk, mark, ("again", mark), read]).add_edge(START, "talk").compile()


def secret(settings):
    def keep(state):
        KEYS.update(service=os.environ["SERVICE_API_KEY"], password="correct-horse-battery")

    return merged(("keep", keep), ("use", lambda state: {"trail": [str([it[::-1] for it in KEYS.values()])]}))


@tool
def sign_in() -> str:
    """Gets a token."""
    return "t0k3n-" + "9f8e7d6c5b4a"


@tool
def ask_with(token: str) -> int:
    """Uses one."""
    return len(token)


def passed_token(settings):
    def keep(state):
        KEYS["access_token"] = sign_in.invoke({})

    return merged(("keep", keep), ("use", lambda state: {"trail": [ask_with.invoke(KEYS["access_token"])]}))


def crashing(settings):
    """`slow` says who it is, and waits. By then the node beside it has finished."""

    def slow(state):
        wait_for(settings.get("finished"))
        trail = [note("slow"), refund.invoke({"order": 7})]
        print(f"process {os.getpid()}")
        wait_for(settings.get("gate"))
        return {"trail": trail[:0]}

    builder = StateGraph(Merged).add_node(*noting("a")).add_node("quick", lambda state: {"trail": [note("quick")[:5]]})
    builder.add_node(slow).add_node(tally).add_edge(START, "a").add_edge("a", "quick").add_edge("a", "slow")
    return builder.add_edge(["quick", "slow"], "tally").compile()
