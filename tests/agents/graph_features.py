"""Graphs with error handlers, untracked channels and async-only parts, and graphs whose code changes."""

import asyncio
import operator
import os
import threading
from pathlib import Path
from typing import Annotated, Any, TypedDict

from fakes import Chat
from graph_shapes import Merged, chain, stamp, step
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.channels import LastValueAfterFinish, Topic, UntrackedValue
from langgraph.errors import NodeError
from langgraph.graph import START, StateGraph
from langgraph.types import Command, RetryPolicy, Send, interrupt

TWICE = RetryPolicy(max_attempts=2, initial_interval=0.001, jitter=False)


def charge(state):
    raise ConnectionError(stamp.invoke(f"reserve {state['trail'][0]}"))


def undo(state, error: NodeError):
    print("ran undo")
    return Command(update={"trail": [f"{error.node} {error.error!r}", stamp.invoke("release")]}, goto="sorry")


def handled(settings):
    """`failing` is the kind of node that fails. `beside` adds a subgraph that runs in the same step."""

    async def acharge(state):
        await asyncio.sleep(0)
        charge(state)

    def ask(state, error: NodeError):
        return Command(update={"trail": [error.node, stamp.invoke("release"), interrupt("Tell them?")]}, goto="sorry")

    failing = {"sync": charge, "async": acharge, "subgraph": chain("hold", ("charge", charge))}[settings["failing"]]
    builder = StateGraph(Merged).add_node(*step("sorry", True)).add_node(*step("thanks", True))
    builder.add_node("pay", failing, retry_policy=TWICE, error_handler=ask if settings.get("asks") else undo)
    builder.add_conditional_edges("pay", lambda state: "thanks" if "rich" in state["trail"] else [], ["thanks"])
    if settings.get("beside"):
        builder.add_node("beside", chain("b", "c")).add_edge(START, "beside")
    return builder.add_conditional_edges(
        START, lambda state: [Send("pay", {"trail": [name]}) for name in settings.get("sends", "")] or "pay"
    ).compile()


class Insistent(Chat):
    """Never stops calling its tool."""

    def _generate(self, messages, stop=None, run_manager=None, **options):
        call = {"name": "stamp", "args": {"text": str(len(messages))}, "id": f"call{len(messages)}"}
        return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=[call]))])

    def _should_stream(self, **options):
        return False


def limited(settings):
    from langchain.agents import create_agent
    from langchain.agents.middleware import ModelCallLimitMiddleware, ToolCallLimitMiddleware

    limit = {"model": ModelCallLimitMiddleware, "tool": ToolCallLimitMiddleware}[settings["limit"]]
    return create_agent(Insistent(), [stamp], middleware=[limit(run_limit=2, exit_behavior="end")])


class Scratch(Merged):
    note: Annotated[str, UntrackedValue]
    lock: Annotated[Any, UntrackedValue]


def untracked(settings):
    """`read` says what it finds. `stop` is what happens just before that, and `sent` has it read a Send."""

    def write(state):
        return {
            "note": "kept",
            "lock": threading.Lock() if settings.get("lock") else 1,
            "trail": [str(state.get("note"))],
        }

    def read(state):
        if settings.get("stop") == "interrupt":
            interrupt("Go on?")
        if settings.get("stop") == "crash" and not os.path.exists(settings["file"]):
            Path(settings["file"]).touch()
            os._exit(1)
        return {"trail": [f"{state.get('note')} {'lock' in state}"]}

    builder = StateGraph(Scratch, output_schema=Merged).add_node(write).add_node(read).add_edge(START, "write")
    builder.add_conditional_edges("write", lambda state: Send("read", state) if settings.get("sent") else "read")
    return builder.compile(interrupt_before=["read"] if settings.get("stop") == "breakpoint" else None)


def untracked_around_a_subgraph(settings):
    """`first` is written before the subgraph's step, and `second` beside it."""

    class Notes(Merged):
        first: Annotated[str, UntrackedValue]
        second: Annotated[str, UntrackedValue]

    def inner(state):
        asked = [interrupt("Enter?")] if settings.get("asks") else []
        return {"trail": chain("b", "c").invoke({"trail": asked})["trail"]}

    builder = StateGraph(Notes, output_schema=Merged).add_node("a", lambda state: {"first": "one"}).add_node(inner)
    builder.add_node("z", lambda state: {"trail": [f"{state.get('first')} {state.get('second')}"]})
    builder.add_edge(START, "a").add_edge("a", "inner").add_edge("inner", "z")
    if not settings.get("asks"):
        builder.add_node("beside", lambda state: {"second": "two"}).add_edge("a", "beside")
    return builder.compile()


def changing(settings):
    """Branches of unequal length that meet. The file `code` has the words that say how they do, today."""
    code = Path(settings["code"]).read_text().split()
    kinds = {"reducer": operator.add, "topic": Topic(str), "finish": LastValueAfterFinish}
    kind = next((Annotated[list, kinds[word]] for word in code if word in kinds), Any)
    builder = StateGraph(TypedDict("State", {**Merged.__annotations__, "extra": kind}))
    for name in ("short", "long", "longer", "longest"):
        is_nested = name == "longer" and "nested" in code
        builder.add_node(name, chain("b", "c") if is_nested else step(name, True)[1])
    builder.add_node("join", lambda state: {"trail": ["join"], "extra": ["joined"]}, defer="defer" in code)
    builder.add_edge(START, "short").add_edge(START, "long").add_edge("long", "longer").add_edge("longer", "longest")
    if "barrier" in code:
        builder.add_edge(["short", "longer"], "join")
    else:
        builder.add_edge("short", "join").add_edge("longer", "join")
    return (builder.add_edge("long", "short") if "edge" in code else builder).compile()


def within_an_unrecorded_graph(settings):
    def ask(state):
        return {"trail": [*state["trail"], stamp.invoke("asking"), interrupt("Go on?")]}

    inner = chain("b", "c", checkpointer=True) if settings.get("memory") else chain("b", ("ask", ask))
    return chain(("outer", chain("a", ("inner", inner), checkpointer=False)), "z")


def async_only_subagent(settings):
    """Only a tool of the subagent is async."""
    from deepagents import create_deep_agent
    from langchain_core.tools import tool

    @tool
    async def fetch(text: str) -> str:
        """Waits."""
        return f"fetched {text}"

    helper = {"name": "helper", "description": "Helps.", "system_prompt": "Help.", "tools": [fetch]}
    helper["model"] = Chat(calls=[("fetch", {"text": "it"})])
    boss = Chat(calls=[("stamp", {"text": "once"}), ("task", {"subagent_type": "helper", "description": "Go."})])
    return create_deep_agent(boss, [stamp], subagents=[helper])
