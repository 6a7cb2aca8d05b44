"""Programs whose recorder is in trouble, or must let go of what it holds."""

import asyncio
import gc
import itertools
import os
import resource
import signal
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import agent_shapes
from fakes import Chat
from langchain_core.tools import tool

from recorded_programs.parts import Log, chain, echo, record, spooled, talk, wait_until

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
        said = state["messages"][-1].content.encode()
        wait_until(lambda: said in spooled().rpartition(b"\nend {}\n")[0])  # in a batch that is whole
        os.kill(os.getpid(), signal.SIGKILL)

    record()
    chain(talk, die).invoke({"messages": ["hi"]})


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
