"""Agents of every shape, and the ways in which a call goes on and ends."""

import asyncio
import contextvars
import itertools
import multiprocessing
import random
import re
from concurrent.futures import ThreadPoolExecutor

import agent_shapes
import graph_shapes
from fakes import Chat
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_store
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from langgraph.types import interrupt as ask
from shapes_program import run_graph

from recorded_programs.parts import Log, chain, echo, record, talk, thread


def steady(value):
    """Without what differs between two bare runs."""
    return re.sub(r"[0-9a-f]{8}-[0-9a-f-]{27}|\b[0-9a-f]{32}\b|0x[0-9a-f]+|\d+\.\d+(e-\d+)?", "ID", repr(value))


class Watched(InMemorySaver):
    def __init__(self):
        super().__init__()
        self.got = []

    def put(self, config, checkpoint, metadata, versions):
        self.got.append(steady([metadata["step"], sorted(versions), sorted(checkpoint["channel_values"].items())]))
        return super().put(config, checkpoint, metadata, versions)

    def put_writes(self, config, writes, *rest):
        self.got.append(steady([name for name, _ in writes]))
        return super().put_writes(config, writes, *rest)

    def get_tuple(self, config):
        self.got.append("read")
        return super().get_tuple(config)


def graphs():
    record()
    seen = {}
    for shape, durability in itertools.product(sorted({*graph_shapes.SHAPES} - graph_shapes.PARALLEL), (None, "exit")):
        random.seed(1)
        saver = Watched() if durability else None
        try:
            output = steady(run_graph(shape, saver, durability=durability))
        except Exception as error:
            output = type(error).__name__
        seen[f"{shape} {durability}"] = [
            output,
            saver and sorted(saver.got),
            shape.startswith("agent_") or random.random(),
        ]
    return seen


def agents():
    record()
    seen = {}
    for shape in sorted({*agent_shapes.SHAPES} - agent_shapes.PARALLEL):
        random.seed(1)
        agent = agent_shapes.SHAPES[shape]()
        seen[shape] = [steady(agent.run("Work.")), [type(it).__name__ for it in agent.memory.steps], random.random()]
    agent, events = agent_shapes.coder("x = 1", "final_answer(x)", stream_outputs=True), []
    for event in agent.run("Work.", stream=True):
        events.append([type(event).__name__, len(agent.memory.steps), agent.step_number])
    return {**seen, "events": events}


def agent_turns():
    record()
    agent = agent_shapes.coder("final_answer(1)")
    return [agent.run("one"), agent.run("two", reset=False), agent.run("three")]


def turns():
    record()
    graph = chain(talk, checkpointer=InMemorySaver())
    graph.invoke({"messages": ["one"]}, {**thread("1"), "tags": ["shop"], "metadata": {"tenant": "acme"}})
    graph.invoke({"messages": ["two"]}, thread("1"))
    graph.update_state(thread("1"), {"messages": ["by hand"]})
    graph.invoke({"messages": ["three"]}, thread("1"))
    chain(talk, checkpointer=InMemorySaver()).invoke({"messages": ["afresh"]}, thread("1"))


def endings():
    def fails(state):
        raise ValueError("no stock")

    def asks(state):
        return {"messages": [ask("Sure?")]}

    record()
    try:
        chain(talk, fails).invoke({"messages": ["failed"]})
    except ValueError as error:
        raised = repr(error)
    for _ in chain(talk, asks).stream({"messages": ["cancelled"]}):
        break
    chain(talk, asks, checkpointer=InMemorySaver(), interrupt_before=["asks"]).invoke(
        {"messages": ["paused"]}, thread(1)
    )
    graph = chain(asks, checkpointer=InMemorySaver())
    graph.invoke({"messages": ["waiting"]}, thread(1))
    graph.invoke(Command(resume="yes"), thread(1))
    held = [HumanInTheLoopMiddleware({"echo": True})]
    agent = create_agent(Chat(calls=[("echo", {"text": "a"})]), [echo], middleware=held, checkpointer=InMemorySaver())
    agent.invoke({"messages": ["held"]}, thread(1))
    edit = {"type": "edit", "edited_action": {"name": "echo", "args": {"text": "b"}}}
    agent.invoke(Command(resume={"decisions": [edit]}), thread(1))
    return raised


def store():
    def remember(state):
        found = get_store().get(("users",), "ann").value
        get_store().put(("users",), "bob", {"likes": found["likes"]})
        return {"log": [it.key for it in get_store().search(("users",))]}

    record()
    own = InMemoryStore()
    own.put(("users",), "ann", {"likes": "tea"})
    own.put(("unread",), "cy", {"likes": "gin"})
    return [chain(remember, state=Log, store=own).invoke({"log": []}), [[it.key, it.value] for it in own.search(())]]


def at_once():
    async def talk_later(state):
        await asyncio.sleep(random.random() / 50)
        return {"messages": [await Chat().ainvoke(await echo.ainvoke(state["messages"][-1].content))]}

    async def serve(graph):
        await asyncio.gather(*(graph.ainvoke({"messages": [f"<{at}>"]}) for at in range(100)))

    record()
    asyncio.run(serve(chain(talk_later)))
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(chain(talk).invoke, [{"messages": [f"<{at}>"]} for at in range(100, 140)]))
    streams = [chain(talk).stream({"messages": [f"<{at}>"]}, stream_mode="values") for at in (140, 141)]
    for _ in zip(*streams, strict=True):
        print("between two events")
        echo.invoke("outside")


def forking():
    def child(text):
        contextvars.Context().run(chain(talk).invoke, {"messages": [text]})  # not as a subgraph

    def spawn(state):
        process = multiprocessing.get_context("fork").Process(target=child, args=["child of a step"])
        process.start()
        process.join()
        return {"messages": [f"exit {process.exitcode}"]}

    record()
    return chain(spawn, talk).invoke({"messages": ["parent"]})["messages"][-1].content
