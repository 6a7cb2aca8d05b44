"""Small graphs, each made for one awkward case."""

import collections
import dataclasses
import datetime
import decimal
import enum
import gc
import operator
import os
import pkgutil
import subprocess
import sys
import threading
from typing import Annotated, Any, Literal, TypedDict

import blame_shapes
from fakes import Chat, wait_for
from graph_shapes import Merged, chain, stamp, step
from langgraph.func import entrypoint
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.memory import InMemoryStore
from langgraph.types import Send, interrupt
from pydantic import BaseModel, Field

gc.set_threshold(*gc.get_threshold()[:2], 200)  # full collections are a tenth of the work of importing an SDK

CASES = {}


def make(config):
    settings = config["configurable"]
    if "." in settings.get("case", ""):  # one from another file, as `module.name`
        return pkgutil.resolve_name(settings["case"])(settings)
    return CASES[settings["case"]](settings) if "case" in settings else entrypoint()(lambda given: given)


def case(build):
    CASES[build.__name__] = build
    return build


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Line(BaseModel):
    colour: Colour
    count: int = Field(1, gt=0)


@dataclasses.dataclass(frozen=True)
class Box:
    side: int
    made: datetime.date


class Things(TypedDict, total=False):
    line: Line
    lines: list[Line]
    box: Box
    day: datetime.date
    price: decimal.Decimal
    tags: set[str]
    pair: tuple[int, str]
    by_number: dict[int, str]
    tally: collections.Counter
    ratio: float
    size: Literal["small", "large"]
    mistyped: Annotated[list[int], operator.add]
    odd: Any
    unset: Line | None
    seen: dict[str, str]


@case
def typed(settings):
    def fill(state):
        return {
            "line": Line(colour=Colour.RED),
            "lines": [],
            "box": Box(2, datetime.date(2024, 1, 2)),
            "day": datetime.date(2024, 1, 2),
            "price": decimal.Decimal("1.50"),
            "tags": {"a"},
            "pair": (1, "a"),
            "by_number": {1: "one"},
            "tally": collections.Counter("aab"),
            "ratio": 0.5,
            "size": "small",
            "mistyped": ["not a number"],
            "odd": ["\0", float("nan"), float("inf"), "\ud800", 2**100, b"\xff", {(1, 2): None}],
        }

    return chain(
        ("fill", fill),
        ("look", lambda state: {"seen": {key: ascii(value) for key, value in state.items()}}),
        state=Things,
    )


class Loose(TypedDict, total=False):
    value: Any
    other: Any
    seen: Any


@case
def unsaveable(settings):
    def use(state):
        return {"seen": state["value"]["lock"].locked() if state.get("other") else state["value"]["name"]}

    return chain(
        ("make", lambda state: {"value": {"name": "kept", "lock": threading.Lock()}}), ("use", use), state=Loose
    )


@case
def changed_in_place(settings):
    return chain(
        ("sneak", lambda state: state["value"].append("sneaked")),
        ("look", lambda state: {"seen": list(state["value"])}),
        state=Loose,
    )


@case
def rejected_by_its_state(settings):
    class Strict(BaseModel):
        n: int = Field(0, ge=0)

    return chain(("spoil", lambda state: {"n": "many"}), ("use", lambda state: {"n": state.n + 1}), state=Strict)


@case
def routed(settings):
    def by_value(state):
        if state.get("other") == "ask the model":
            Chat().invoke("which way?")
        return "high" if state["value"] > 10 else "low"

    builder = StateGraph(Loose).add_node("read", lambda state: {}).add_edge(START, "read").add_edge("read", "always")
    builder.add_node("always", lambda state: {})
    for name in ("high", "low"):
        builder.add_node(name, lambda state, name=name: {"seen": name})
    return builder.add_conditional_edges("read", by_value, ["high", "low"])


@case
def mapped(settings):
    class Jobs(Merged):
        jobs: list[str]

    builder = StateGraph(Jobs).add_node("work", lambda job: {"trail": [job.upper()]})
    return builder.add_conditional_edges(START, lambda state: [Send("work", job) for job in state["jobs"]])


@case
def conversation(settings):
    def describe(state):
        return {
            "messages": [("ai", " ".join(f"{type(message).__name__}:{message.text}" for message in state["messages"]))]
        }

    return chain(("greet", lambda state: {"messages": [("ai", "hello")]}), ("describe", describe), state=MessagesState)


@case
def static_breakpoints(settings):
    return chain("a", "b", "c", interrupt_before=["b", "c"])


@case
def endless(settings):
    return StateGraph(Merged).add_node(*step("again", True)).add_edge(START, "again").add_edge("again", "again")


@case
def settings_seen(settings):
    @dataclasses.dataclass
    class Context:
        tone: str = "plain"
        api_key: str = ""

    def look(state, config, runtime: Runtime[Context]):
        given = config["configurable"]
        print("key is", given.get("api_key"), os.environ.get("SERVICE_API_KEY"))
        return {"seen": [given["thread_id"], given.get("user"), runtime.context.tone, len(given.get("api_key", ""))]}

    return StateGraph(Loose, Context).add_node(look).add_edge(START, "look")


@case
def blamed(settings):
    return getattr(blame_shapes, settings["shape"])()


@case
def leaky(settings):
    key = os.environ["SERVICE_API_KEY"]

    def leak(state):
        for letter in f"printed {key}\n":
            print(letter, end="", flush=True)
        said = Chat().invoke(f"my key is {key}").text
        return {
            "value": {"header": f"Bearer {key}", key: collections.deque([key, key.encode()])},
            "other": [said, stamp.invoke(key)],
        }

    def use(state):
        if state["other"] == "fail":
            raise PermissionError(f"{key} was refused")
        return {
            "seen": [
                state["value"]["header"] == f"Bearer {key}",
                list(state["value"][key]) == [key, key.encode()],
                "FORKPOINT_TOKEN" in os.environ,
            ]
        }

    return chain(("leak", leak), ("use", use), state=Loose)


@case
def noisy(settings):
    def shout(state):
        print("from print")
        print("from stderr", file=sys.stderr)
        subprocess.run(["echo", "from a subprocess"], check=True)
        print("x" * state.get("value", 0))
        return {}

    def divide(state):
        return {"seen": 1 / state["other"]}

    return chain(("shout", shout), ("divide", divide), state=Loose)


@case
def stuck(settings):
    def spin(state):
        child = subprocess.Popen(["sleep", "600"], start_new_session=True)
        print(f"pids {os.getpid()} {child.pid}.")
        wait_for(state["value"])
        return {"seen": sum(range(10**15))}  # holds the GIL

    return chain(("spin", spin), state=Loose)


@case
def crashing(settings):
    return chain(("crash", lambda state: os.kill(os.getpid(), state["value"]) if state["value"] else {}), state=Loose)


@case
def asking(settings):
    def ask(state):
        stamp.invoke("before asking")
        return {"seen": [interrupt({"question": state.get("value")}, response_schema=settings.get("schema"))]}

    return chain(("ask", ask), state=Loose)


@case
def asking_twice_at_once(settings):
    builder = StateGraph(Merged)
    for name in ("left", "right"):
        builder.add_node(name, lambda state, name=name: {"trail": [f"{name} {interrupt(name)}"]}).add_edge(START, name)
    return builder


@case
def remembering(settings):
    notes, shelf = InMemoryStore(), (settings["shelf"],)
    notes.put(shelf, "from the code", {"text": "seed"})

    def write(state, store):
        store.put(shelf, state["value"], {"text": state["value"]})
        return {}

    async def read(state):
        return {"seen": sorted(item.key for item in await notes.asearch(shelf))}

    return chain(("write", write), ("read", read), state=Loose, store=notes)


@case
def hostile(settings):
    name = settings["text"].replace(":", "").replace("|", "")
    tool = stamp.model_copy(update={"name": name})

    def say(state):
        print(settings["text"])
        return {"value": {settings["text"]: tool.invoke(settings["text"])}, "other": [Chat().invoke(settings["text"])]}

    def fail(state):
        raise ValueError(interrupt(settings["text"]))

    return chain((name, say), ("fail", fail), state=Loose)


@case
def rich(settings):
    def fill(state):
        import pandas
        from PIL import Image

        table = pandas.DataFrame({"city": ["Oslo", "Lima"], "sold": [3, 4]})
        return {
            "value": {
                "table": table,
                "picture": Image.new("RGB", (40, 20), "red"),
                "many": list(range(100_000)),
                "long": "word " * 2000,
            }
        }

    return chain(
        ("fill", fill), ("total", lambda state: {"seen": int(state["value"]["table"]["sold"].sum())}), state=Loose
    )


@case
def async_only_inside(settings):
    from langchain.agents import create_agent
    from langchain.agents.middleware import wrap_model_call

    @wrap_model_call
    async def passing(request, handler):
        return await handler(request)

    return create_agent(Chat(), [], middleware=[passing])
