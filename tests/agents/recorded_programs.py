"""Programs that record themselves. `python recorded_programs.py FOLDER NAME...` runs each function in a fork.

One whose name is given with `bare:` before it runs with no Forkpoint. FOLDER/NAME gets its result, what it printed and
its spool.
"""

import asyncio
import contextvars
import gc
import itertools
import json
import multiprocessing
import operator
import os
import random
import re
import resource
import signal
import subprocess
import sys
import threading
import time
import traceback
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypedDict

import agent_shapes
import graph_shapes
from fakes import Chat
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_store
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from langgraph.types import interrupt as ask
from shapes_program import run_graph

import forkpoint

EMAIL, KEY = "ann.lee+shop@example.org", "tenant-key-5f0c9e7b21d44a63"


def record(**options):
    return forkpoint.record(**options)


def chain(*nodes, state=MessagesState, **options):
    builder = StateGraph(state).add_sequence([(it.__name__, it) for it in nodes])
    return builder.add_edge(START, nodes[0].__name__).compile(**options)


def thread(name, **more):
    return {"configurable": {"thread_id": name, **more}}


def steady(value):
    """Without what differs between two bare runs."""
    return re.sub(r"[0-9a-f]{8}-[0-9a-f-]{27}|\b[0-9a-f]{32}\b|0x[0-9a-f]+|\d+\.\d+(e-\d+)?", "ID", repr(value))


def spooled():
    try:
        return b"".join(it.read_bytes() for it in Path(os.environ["FORKPOINT_SPOOL"]).glob("*/*.spool"))
    except FileNotFoundError:  # the recorder has just renamed one
        return b""


def wait_until(is_true):
    while not is_true():
        time.sleep(0.01)


class Log(TypedDict, total=False):
    log: Annotated[list, operator.add]
    customer: dict


@tool
def echo(text: str) -> str:
    """Says it again."""
    print(f"echo {text}")
    return text


def talk(state):
    said = echo.invoke(state["messages"][-1].content)
    return {"messages": [Chat().invoke(said)]}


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


FAULTS = (
    "values.encoder.Encoder.exact",
    "values.encoder.Encoder.field",
    "values.codec.ValueCodec.look",
    "recording.calls.Call.finish",
    "recording.calls.Call.stream",
    "recording.output.OutputRecorder.print",
    "store.spool.writer.SpoolWriter.begin_call",
    "store.spool.writer.SpoolWriter.end_call",
    "store.spool.writer.SpoolWriter.add_row",
)


def faults():
    """Each of those fails in turn, at each of its first uses."""
    done = []

    @tool
    def act(text: str) -> str:
        """Has an effect."""
        done.append(text)
        return subprocess.run(["echo", text], capture_output=True, text=True).stdout

    def work(state):
        print("working")
        return {"log": [act.invoke("a"), Chat().invoke("b").content, *(it.content for it in Chat().stream("c"))]}

    async def work_later(state):
        said = [it.content async for it in Chat().astream("c")]
        return {"log": [await act.ainvoke("a"), (await Chat().ainvoke("b")).content, *said]}

    def failing(plain, count):
        uses = itertools.count()
        return lambda *args, **kwargs: 1 / 0 if next(uses) == count else plain(*args, **kwargs)

    is_recorded, seen = record(), []
    for fault, count in itertools.product(FAULTS, (0, 1, 3)):
        module, kind, name = fault.rsplit(".", 2)
        owner = getattr(sys.modules[f"forkpoint.{module}"], kind) if is_recorded else type(kind, (), {name: None})
        plain = getattr(owner, name)
        for run in (
            lambda: chain(work, state=Log).invoke({"log": []}),
            lambda: asyncio.run(chain(work_later, state=Log).ainvoke({"log": []})),
            lambda: agent_shapes.coder("print(1)", "final_answer(2)").run("Work."),
        ):
            setattr(owner, name, failing(plain, count))
            seen.append([run(), done[:]])
            done.clear()
        setattr(owner, name, plain)
    return seen


def over_the_cap():
    def grow(state):
        wait_until(spooled)
        return {"log": [os.urandom(200_000).hex()]}

    os.environ["FORKPOINT_SPOOL_MB"] = "0.1"
    with record():
        sizes = [len(chain(grow, state=Log).invoke({"log": []})["log"][0])]
    with record():
        chain(talk).invoke({"messages": [os.urandom(200_000).hex()]})
    with record():
        chain(talk).invoke({"messages": ["small"]})
    return sizes


def full_disk():
    record()
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))
    with record():
        said = chain(talk).invoke({"messages": ["lost"]})["messages"][-1].content
    resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    chain(talk).invoke({"messages": ["kept"]})
    return said


def killed():
    def die(state):
        wait_until(lambda: state["messages"][-1].content.encode() in spooled())
        os.kill(os.getpid(), signal.SIGKILL)

    record()
    chain(talk, die).invoke({"messages": ["hi"]})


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


def sampled():
    def delegate(state):
        return {"messages": [str(agent_shapes.coder("final_answer(1)").run("Work."))]}

    graph = chain(talk, checkpointer=InMemorySaver())
    with record(sample=0.5):
        for name, turn in itertools.product(range(40), "ab"):
            graph.invoke({"messages": [turn]}, thread(name))
    with record(sample=0):
        chain(delegate).invoke({"messages": ["none"]})
    graph.invoke({"messages": ["after the block"]}, thread("late"))


def only_failed():
    def check(state):
        assert "bad" not in state["messages"][0].content

    record(only_failed=True)
    chain(talk, check).batch([{"messages": [it]} for it in ("good", "bad", "fine")], return_exceptions=True)


@dataclass
class Visitor:
    phone: str
    api_key: str


def hidden():
    @tool
    def find(name: str) -> str:
        """Finds a customer."""
        return json.dumps({"mail": EMAIL})

    def look_up(state):
        mail = json.loads(find.invoke("ann"))["mail"]
        return {"log": [f"{'found ' * 23}{mail}"]}

    def keep(state):
        return {"customer": {"email": EMAIL, "age": 42, "card": 4111111111111111, "plan": "gold"}}

    def write(state):
        customer = state["customer"]
        print(f"writing to {customer['email'].upper()}, age={customer['age']}")
        get_store().put(("mail",), customer["email"], {"to": customer["email"]})
        subprocess.run(["echo", customer["email"]], capture_output=True)
        said = "".join(it.content for it in Chat().stream(f"Mail {customer['email']}, card {customer['card']}"))
        raise ValueError(f"{said} +1 555 0100")

    record(hide=["/customer/email", "/customer/age", "customer.card", "phone"])
    graph = chain(look_up, keep, write, state=Log, store=InMemoryStore())
    try:
        graph.invoke({"log": []}, context=Visitor("+1 555 0100", KEY))
    except ValueError as error:
        return str(error)


def secrets():
    def use(state, config):
        print(config["configurable"]["api_key"])
        return {"messages": [Chat().invoke(f"Use {config['configurable']['api_key']}")]}

    record()
    chain(use).invoke({"messages": ["hi"]}, {"configurable": {"api_key": KEY}})
    return sys.modules["forkpoint.masking"].SECRETS.knows(KEY)


def lets_go():
    class Heavy:
        pass

    def use(state):
        with ThreadPoolExecutor() as pool:
            return {"log": [pool.submit(echo.invoke, "hi").result(), Chat().invoke("hi").content]}

    gc.disable()
    with record():
        graph, heavy = chain(use, state=Log), Heavy()
        graph.invoke({"log": [heavy]})
    held = [weakref.ref(graph), weakref.ref(heavy)]
    del graph, heavy
    wait_until(lambda: len(sys._current_frames()) == threading.active_count())
    sessions = sum(type(it).__name__ == "GuestSession" for it in gc.get_objects())
    gc.collect()
    return [[it() is None for it in held], sessions]


def run_in_fork(folder, name):
    folder.mkdir()
    if child := os.fork():
        return os.waitpid(child, 0)
    signal.alarm(120)
    os.environ["FORKPOINT_SPOOL"] = str(folder / "spool")
    os.environ.pop("PYTEST_CURRENT_TEST", None)
    for number, stream in enumerate(("stdout", "stderr"), 1):
        os.dup2(os.open(folder / stream, os.O_WRONLY | os.O_CREAT), number)
    if name.startswith("bare:"):
        globals()["record"] = lambda: None
    try:
        (folder / "result").write_text(json.dumps(globals()[name.removeprefix("bare:")]()))
    except BaseException:
        traceback.print_exc()
    sys.stdout.flush()
    return os._exit(0)


if __name__ == "__main__":
    for name in sys.argv[2:]:
        run_in_fork(Path(sys.argv[1], name), name)
