"""Generated graphs. A graph is a row of parts, and each part adds its nodes and returns its first and last."""

import asyncio
import operator
import random
import time
from pathlib import Path
from typing import Annotated, TypedDict

from langchain_core.runnables import RunnableLambda
from langgraph.cache.memory import InMemoryCache
from langgraph.channels import DeltaChannel, UntrackedValue
from langgraph.config import get_store
from langgraph.func import task
from langgraph.graph import START, StateGraph
from langgraph.runtime import get_runtime
from langgraph.types import CachePolicy, Command, Overwrite, RetryPolicy, Send, interrupt

from generated import agents
from generated.world import Model, World, short


def extended(held, batches):
    return [*held, *(item for batch in batches for item in batch)]


class State(TypedDict, total=False):
    trail: Annotated[list, operator.add]
    deltas: Annotated[list, DeltaChannel(extended, snapshot_frequency=2)]
    longest: Annotated[str, lambda old, new: max(old, new, key=len)]
    turns: Annotated[int, operator.add]
    scratch: Annotated[str, UntrackedValue(str, guard=False)]


class PatientCache(InMemoryCache):
    """LangGraph fills its cache in the background, so a node may or may not find its last result. This one waits."""

    def __init__(self, world):
        super().__init__()
        self.world, self.asked = world, set()

    def waits(self, keys):
        deadline, again = time.monotonic() + 1, {it for it in self.asked & set(keys) if it[0][-1] in self.world.turned}
        self.asked |= set(keys)
        while time.monotonic() < deadline and len(super().get(again)) < len(again):
            yield 0.005

    def get(self, keys):
        for seconds in self.waits(keys):
            time.sleep(seconds)
        return super().get(keys)

    async def aget(self, keys):
        for seconds in self.waits(keys):
            await asyncio.sleep(seconds)
        return super().get(keys)


def seen(state):
    return short(sorted(state.items()))


def work(world, depth):
    """The body of one node, as a generator for `World.function`."""
    kinds = ["plain", "tool", "tool", "model", "interrupt", "store", "task"]
    kind = world.chance.choice(kinds + ["subgraph", "graph_in_tool", "agent"] * (depth < 2))
    name, act, key = world.name(kind), world.acting(), world.chance.choice(["deltas", "longest", "scratch", None])
    is_deep = kind == "agent" and world.chance.random() < 0.15
    inner = None
    if kind in ("subgraph", "graph_in_tool"):
        inner = graph(world, depth + 1, may_go_unrecorded=True)
    elif kind == "agent":
        inner = (agents.deep_agent if is_deep else agents.agent)(world, depth + 1)
    if kind == "graph_in_tool":
        as_chat = RunnableLambda(lambda it: {"trail": it["messages"]}) | inner
        inner = agents.delegating(world, as_chat | (lambda it: {"messages": [_Said(seen(it))]}))

    def acted(label):
        return (yield act, label)

    def steps(state):
        label = f"{name} {seen(state)}"
        if kind == "tool":
            label = yield act, label
        elif kind == "model":
            label = (yield Model(world=world, model_name=name), label).text
        elif kind == "interrupt":
            label = yield act, interrupt(f"{name}?") + (yield act, name)
        elif kind == "store":
            get_store().put((world.folder.name, label), "key", {"label": label})
            label = yield act, get_store().get((world.folder.name, label), "key").value["label"]
        elif kind == "task":
            label = yield _Tasks(task(world.function(acted))), label
        elif kind == "subgraph":
            label = seen((yield inner, {"trail": [label]}))
        elif kind == "graph_in_tool":
            label = yield inner, label
        elif kind == "agent":
            label = (yield inner, {"messages": [label]})["messages"][-1].text
        return {"trail": [label], **({key: [label] if key == "deltas" else label} if key else {})}

    return steps


class _Said:
    def __init__(self, text):
        self.text = text


class _Tasks:
    """Runs a `@task` twice, side by side."""

    def __init__(self, call):
        self.call = call

    def invoke(self, label):
        return short([it.result() for it in [self.call(f"{label} a"), self.call(f"{label} b")]])

    async def ainvoke(self, label):
        return short(await asyncio.gather(self.call(f"{label} a"), self.call(f"{label} b")))


def node(world, builder, depth, stem="node", around=lambda steps: steps, **options):
    name = world.name(stem)
    builder.add_node(name, world.function(around(work(world, depth))), **options)
    return name


def single(world, builder, depth):
    return (node(world, builder, depth),) * 2


def branches(world, builder, depth):
    """Two of unequal length, which meet at a barrier or at a deferred node."""
    first, is_deferred = plain(world, builder, "branches"), world.chance.random() < 0.5
    near, far, end = node(world, builder, depth), plain(world, builder, "far"), node(world, builder, 2)
    join = plain(world, builder, "defer" if is_deferred else "barrier", defer=is_deferred)
    builder.add_edge(first, near).add_edge(first, far).add_edge(far, end)
    for start in (near, end) if is_deferred else ([near, end],):
        builder.add_edge(start, join)
    return first, join


def sends(world, builder, depth):
    first, each, last = plain(world, builder, "send"), node(world, builder, depth), plain(world, builder, "gather")
    builder.add_conditional_edges(first, lambda state: [Send(each, {"trail": [seen(state), it]}) for it in "ab"])
    builder.add_edge(each, last)
    return first, last


def command(world, builder, depth):
    last, is_send = plain(world, builder, "target"), world.chance.random() < 0.3

    def around(steps):
        def commanding(state):
            return Command(update=(yield from steps(state)), goto=Send(last, {"trail": ["sent"]}) if is_send else last)

        return commanding

    return node(world, builder, depth, "command", around), last


def loop(world, builder, depth):
    """A cached body is answered from its cache the second time round."""
    cached = (
        {"cache_policy": CachePolicy(key_func=lambda state: state["trail"][0])} if world.chance.random() < 0.6 else {}
    )
    body, turn = node(world, builder, depth, "cache" if cached else "loop", **cached), world.name("turn")
    builder.add_node(turn, lambda state: world.turned.add(body) or {"turns": 1}).add_edge(body, turn)
    last = plain(world, builder, "after")
    builder.add_conditional_edges(turn, lambda state: body if state["turns"] % 2 else last)
    return body, last


def failing(attempts):
    def around(steps):
        def fail(state):
            update = yield from steps(state)
            if get_runtime().execution_info.node_attempt <= attempts:
                raise ConnectionError("The line is down.")
            return update

        return fail

    return around


def retry(world, builder, depth):
    policy = RetryPolicy(initial_interval=0.001, jitter=False)
    return (node(world, builder, depth, "retry", failing(1), retry_policy=policy),) * 2


def error_handler(world, builder, depth):
    last, act = plain(world, builder, "recovered"), world.acting()

    def handle(state):
        return Command(update={"trail": [(yield act, f"undo {last}")]}, goto=last)

    return node(world, builder, depth, "error_handler", failing(9), error_handler=world.function(handle)), last


def overwrite(world, builder, depth):
    builder.add_node(name := world.name("overwrite"), lambda state: {"trail": Overwrite([seen(state)])})
    return name, name


def nested(world, builder, depth):
    if depth >= 2:
        return single(world, builder, depth)
    builder.add_node(name := world.name("nested"), graph(world, depth + 1))
    return name, name


def plain(world, builder, stem, **options):
    name = world.name(stem)
    builder.add_node(name, lambda state: {"trail": [f"{name} {seen(state)}"]}, **options)
    return name


PARTS = (single, single, single, branches, sends, command, loop, retry, error_handler, overwrite, nested)


def graph(world, depth, may_go_unrecorded=False):
    builder, end = StateGraph(State), START
    for _ in range(world.chance.choice([1, 1, 2]) if depth == 0 else 1):
        first, last = world.chance.choice(PARTS)(world, builder, depth)
        builder.add_edge(end, first)
        end = last
    may_ask = {"interrupt", "agent"} & world.features  # which needs checkpoints
    is_unrecorded = may_go_unrecorded and not may_ask and world.chance.random() < 0.3
    return builder.compile(checkpointer=False if is_unrecorded else None, cache=PatientCache(world))


def compose(seed, folder):
    """The agent, its input and its world."""
    chance = random.Random(seed)
    world = World(Path(folder), chance, chance.random() < 0.5)
    world.features.add("async" if world.is_async else "sync")
    if (choice := chance.random()) < 0.6:
        return graph(world, 0), {"trail": ["start"]}, world
    made = (agents.deep_agent if choice > 0.92 else agents.agent)(world, 0)
    return made, {"messages": [{"role": "user", "content": "Go."}]}, world


def make(settings):
    return compose(settings["seed"], settings["folder"])[0]
